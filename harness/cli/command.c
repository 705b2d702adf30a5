/* Option parsing for all commands. */
#include "harness/cli/command.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "harness/cli/manual.h"
#include "support/error.h"

static void add_flag_names(GStrvBuilder *names, const GOptionEntry *entries)
{
    for (; entries && entries->long_name; entries++) {
        g_autofree char *name = g_strconcat("--", entries->long_name, nullptr);
        g_strv_builder_add(names, name);
    }
}

static bool refuse_flag(const Command *command, const char *word, const GOptionEntry *entries,
                        const GOptionEntry *more, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    add_flag_names(builder, entries);
    add_flag_names(builder, more);
    g_strv_builder_add(builder, "--help");
    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_autofree char *flag = g_strndup(word, strcspn(word, "="));
    g_autofree char *hint = error_suggestion(flag, (const char *const *)names);
    return error_set(error, DK_ERROR_INPUT, "%s: unknown option '%s'%s", command->name, flag, hint);
}

static bool takes_value(const GOptionEntry *entries, char letter)
{
    for (; entries && entries->long_name; entries++) {
        if (entries->short_name == letter)
            return entries->arg != G_OPTION_ARG_NONE;
    }
    return false;
}

/* GOption takes "-D X" but not "-DX" or "-j4", which compilers have taught everyone to type. */
static GStrv split_joined_values(char **argv, const GOptionEntry *entries, const GOptionEntry *more)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (; *argv && strcmp(*argv, "--") != 0; argv++) {
        const char *word = *argv;
        if (word[0] == '-' && word[1] && word[2] &&
            (takes_value(entries, word[1]) || takes_value(more, word[1])))
            g_strv_builder_add_many(words, (char[]){'-', word[1], '\0'}, word + 2, nullptr);
        else
            g_strv_builder_add(words, word);
    }
    g_strv_builder_addv(words, (const char **)argv);
    return g_strv_builder_end(words);
}

static GOptionContext *context_new(const Command *command, const GOptionEntry *entries,
                                   const GOptionEntry *more)
{
    g_autofree char *program = g_strconcat("diffkern ", command->name, nullptr);
    g_set_prgname(program);
    GOptionContext *context = g_option_context_new(command->operands);
    g_autofree char *example = g_strconcat("Example:\n", command->example, "\n", nullptr);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, example);
    g_option_context_set_ignore_unknown_options(context, TRUE);
    if (entries)
        g_option_context_add_main_entries(context, entries, nullptr);
    if (more)
        g_option_context_add_main_entries(context, more, nullptr);
    return context;
}

/* False unless `how` is a word of command_describe. */
static bool describe(const Command *command, const char *how, const GOptionEntry *entries,
                     const GOptionEntry *more)
{
    const GOptionEntry none[] = {G_OPTION_ENTRY_NULL};
    g_autofree GOptionEntry *all = command_join_entries(entries ?: none, more ?: none);
    if (g_strcmp0(how, COMMAND_DESCRIBE_MANUAL) == 0) {
        manual_print_command(command, all);
        return true;
    }
    if (g_strcmp0(how, COMMAND_DESCRIBE_FLAGS) != 0)
        return false;
    for (const GOptionEntry *entry = all; entry->long_name; entry++)
        printf("--%s\n", entry->long_name);
    puts("--help");
    return true;
}

void command_describe(const Command *command, const char *how)
{
    g_autoptr(GError) ignored = nullptr;
    command->run((char *[]){(char *)command->name, (char *)how, nullptr}, &ignored);
}

GStrv command_parse(const Command *command, char **argv, const GOptionEntry *entries,
                    const GOptionEntry *more, unsigned least, unsigned most, GError **error)
{
    if (command->summary && describe(command, argv[1], entries, more))
        return nullptr;
    g_autoptr(GOptionContext) context = context_new(command, entries, more);
    g_auto(GStrv) words = split_joined_values(argv, entries, more);
    if (!g_option_context_parse_strv(context, &words, error)) {
        g_prefix_error(error, "%s: ", command->name);
        return nullptr;
    }
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    bool literal = false;
    for (char **word = words + 1; *word; word++) {
        if (!literal && strcmp(*word, "--") == 0) {
            literal = true;
        } else if (!literal && (*word)[0] == '-' && (*word)[1]) {
            refuse_flag(command, *word, entries, more, error);
            return nullptr;
        } else {
            g_strv_builder_add(builder, *word);
        }
    }
    g_auto(GStrv) operands = g_strv_builder_end(builder);
    guint count = g_strv_length(operands);
    if (count >= least && count <= most)
        return g_steal_pointer(&operands);
    error_set(error, DK_ERROR_INPUT,
              "%s: expected %s, found %u operand%s; see 'diffkern %s --help'", command->name,
              most ? command->operands : "no operands", count, count == 1 ? "" : "s",
              command->name);
    return nullptr;
}

GOptionEntry *command_join_entries(const GOptionEntry *first, const GOptionEntry *second)
{
    GArray *all = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    for (; first->long_name; first++)
        g_array_append_vals(all, first, 1);
    for (; second->long_name; second++)
        g_array_append_vals(all, second, 1);
    return (GOptionEntry *)(void *)g_array_free(all, FALSE);
}

bool command_use_colour(int fd)
{
    const char *no_color = g_getenv("NO_COLOR");
    return isatty(fd) && !(no_color && *no_color) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}
