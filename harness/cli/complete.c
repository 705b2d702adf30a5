/* `diffkern complete WORD...`, for the scripts in packaging/: prints what can stand as the last
 * word, one a line. The shell picks those that match, and offers files when none does. */
#include <stdio.h>
#include <string.h>

#include "harness/cli/command.h"
#include "harness/engine/domain.h"
#include "harness/manifest/catalogue.h"

static void offer_all(const char *prefix, const char *const *words)
{
    for (; words && *words; words++)
        printf("%s%s\n", prefix, *words);
}

static void offer_kernels(void)
{
    g_autoptr(GPtrArray) manifests = catalogue_select((const char *[]){".*", nullptr}, nullptr);
    for (guint i = 0; manifests && i < manifests->len; i++) {
        g_autofree char *folder = g_path_get_dirname(manifests->pdata[i]);
        g_autofree char *name = g_path_get_basename(folder);
        puts(name);
    }
}

static void offer_tools(const char *prefix, Axis axis)
{
    g_autoptr(Toolbox) toolbox = toolbox_discover(nullptr);
    if (!toolbox)
        return;
    g_autoptr(GPtrArray) tools = axis == AXIS_FRONTEND
                                     ? toolbox_select_frontends(toolbox, nullptr, nullptr)
                                     : toolbox_select_ptxas(toolbox, nullptr, nullptr);
    for (guint i = 0; i < tools->len; i++)
        printf("%s%s\n", prefix, ((const Tool *)tools->pdata[i])->name);
    if (axis == AXIS_PTXAS)
        offer_all(prefix, (const char *[]){DOMAIN_DRIVER_JIT, "none", nullptr});
}

/* False if `flag` is not one whose values are known. */
static bool offer_values(const char *flag, const char *partial)
{
    if (strcmp(flag, "--matrix") == 0) {
        offer_all("", (const char *[]){"quick", "nightly", nullptr});
        return true;
    }
    const char *comma = strrchr(partial, ',');
    g_autofree char *earlier = g_strndup(partial, comma ? (size_t)(comma + 1 - partial) : 0);
    for (Axis axis = 0; g_str_has_prefix(flag, "--") && (int)axis < AXIS_COUNT; axis++) {
        if (strcmp(flag + 2, axis_table[axis].flag) != 0)
            continue;
        if (axis == AXIS_FRONTEND || axis == AXIS_PTXAS)
            offer_tools(earlier, axis);
        else
            offer_all(earlier, axis_table[axis].choices);
        return true;
    }
    return false;
}

/* The command of this name among `count`; or null, after offering them all if `name` is null. */
static const Command *choose(const Command *const *commands, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (!commands[i] || !commands[i]->summary)
            continue;
        const char *space = strchr(commands[i]->name, ' ');
        const char *word = space ? space + 1 : commands[i]->name;
        if (!name)
            puts(word);
        else if (strcmp(name, word) == 0)
            return commands[i];
    }
    return nullptr;
}

static int run(char **argv, [[maybe_unused]] GError **error)
{
    guint last = g_strv_length(argv) - 1;
    const Command *command = choose(command_table, command_count, last > 1 ? argv[1] : nullptr);
    if (command && command->actions)
        command = choose(command->actions, g_strv_length((char **)command->actions),
                         last > 2 ? argv[2] : nullptr);
    if (!command || offer_values(argv[last - 1], argv[last]))
        return EXIT_CLEAN;
    if (argv[last][0] == '-')
        command_describe(command, COMMAND_DESCRIBE_FLAGS);
    else if (strstr(command->operands, "KERNEL"))
        offer_kernels();
    else if (strstr(command->operands, "@VERSION"))
        offer_all("", tool_kind_names);
    return EXIT_CLEAN;
}

const Command command_complete = {.name = "complete", .run = run};
