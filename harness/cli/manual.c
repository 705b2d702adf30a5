/* `diffkern manual`: the man page, made from the commands' own tables. The build installs it. */
#include "harness/cli/manual.h"

#include <stdio.h>

#include "config.h"

static const char opening[] =
    ".TH DIFFKERN 1 \"\" \"diffkern " DK_VERSION "\"\n"
    ".SH NAME\n"
    "diffkern \\- find miscompiled GPU kernels, and say who is at fault\n"
    ".SH SYNOPSIS\n"
    ".B diffkern\n"
    ".I COMMAND\n"
    ".RI [ OPTION ...]\n"
    ".SH DESCRIPTION\n"
    "diffkern builds a CUDA kernel under many toolchains, runs each build on the GPU and in its\n"
    "own PTX emulator, and checks it against a scalar C reference.\n"
    "It says whether the kernel, the front end or ptxas is at fault.\n"
    "The rest of the manual is installed in\n"
    ".IR share/doc/diffkern .\n"
    ".SH COMMANDS\n";

typedef struct {
    const char *term;
    const char *meaning;
} Definition;

static const Definition statuses[] = {
    {"0", "Nothing was found."},
    {"1", "There are findings."},
    {"2", "Bad usage, manifest or environment."},
    {"3", "Nothing was found, but not everything was checked."},
    {},
};

static const Definition variables[] = {
    {"DIFFKERN_TOOLCHAINS",
     "The only folders and files to search for compilers, separated by "
     "colons. The word 'installed' stands for those of 'diffkern toolchain'."},
    {"DIFFKERN_MEMORY_LIMIT", "The MiB that one compiler may take (default: half of the "
                              "machine's). 0 is no limit."},
    {"DIFFKERN_TRACE", "A file that gets a line for each compiler command."},
    {"CUDA_HOME, CUDA_PATH", "A CUDA toolkit to search."},
    {"CC", "The C compiler for references."},
    {"MAMBA_EXE", "The micromamba that installs toolchains."},
    {"NO_COLOR", "Turns colour off."},
    {},
};

static const Definition files[] = {
    {COMMAND_DEFAULT_DB, "The results, in SQLite. --db names another."},
    {"$XDG_DATA_HOME/diffkern", "Installed toolchains (default: ~/.local/share/diffkern)."},
    {"$XDG_CACHE_HOME/diffkern", "Builds; it is safe to delete (default: ~/.cache/diffkern)."},
    {},
};

/* As one or more lines in which roff takes nothing for a request. */
static void print_text(const char *text)
{
    for (const char *at = text; *at; at++) {
        if (at == text || at[-1] == '\n')
            fputs(*at == '\n' ? ".PP" : "\\&", stdout);
        if (*at == '\\')
            fputs("\\e", stdout);
        else if (*at == '\'')
            fputs("\\(aq", stdout);
        else if (*at == '-')
            fputs("\\-", stdout);
        else
            putchar(*at);
    }
    putchar('\n');
}

static void print_definition(const char *term, const char *meaning)
{
    puts(".TP\n.B");
    print_text(term);
    print_text(meaning);
}

static void print_section(const char *title, const Definition *definitions)
{
    printf(".SH %s\n", title);
    for (; definitions->term; definitions++)
        print_definition(definitions->term, definitions->meaning);
}

static void print_option(const GOptionEntry *entry)
{
    g_autoptr(GString) term = g_string_new("");
    if (entry->short_name)
        g_string_append_printf(term, "-%c, ", entry->short_name);
    g_string_append_printf(term, "--%s", entry->long_name);
    if (entry->arg_description)
        g_string_append_printf(term, " %s", entry->arg_description);
    print_definition(term->str, entry->description);
}

void manual_print_command(const Command *command, const GOptionEntry *entries)
{
    g_autofree char *usage = g_strjoin(" ", "diffkern", command->name, command->operands, nullptr);
    puts(".SS");
    print_text(g_strchomp(usage));
    print_text(command->summary);
    for (; entries->long_name; entries++)
        print_option(entries);
    puts(".PP\nExample:\n.PP\n.nf");
    print_text(command->example);
    puts(".fi");
}

static int run(char **argv, GError **error)
{
    g_auto(GStrv) operands = command_parse(&command_manual, argv, nullptr, nullptr, 0, 0, error);
    if (!operands)
        return EXIT_ERROR;
    fputs(opening, stdout);
    for (size_t i = 0; i < command_count; i++) {
        const Command *command = command_table[i];
        if (!command->summary)
            continue;
        command_describe(command, COMMAND_DESCRIBE_MANUAL);
        for (const Command *const *action = command->actions; action && *action; action++)
            command_describe(*action, COMMAND_DESCRIBE_MANUAL);
    }
    print_section("EXIT STATUS", statuses);
    print_section("ENVIRONMENT", variables);
    print_section("FILES", files);
    return EXIT_CLEAN;
}

const Command command_manual = {.name = "manual", .operands = "", .example = "", .run = run};
