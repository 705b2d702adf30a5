/* `diffkern toolchain`: list, install, add, remove and lock. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "harness/cli/command.h"
#include "harness/doctor/inventory.h"
#include "support/error.h"
#include "support/interrupt.h"
#include "toolchains/lock.h"

#define DEFAULT_LOCK_FILE "diffkern.lock"

static const Command action_list, action_install, action_add, action_remove, action_lock;

static int status_of(bool succeeded)
{
    return succeeded ? EXIT_CLEAN : EXIT_ERROR;
}

static void show_progress(const char *line, bool passing)
{
    if (command_use_colour(STDERR_FILENO))
        fprintf(stderr, "\r\033[K%s%s", line, passing ? "" : "\n");
    else if (!passing)
        fprintf(stderr, "%s\n", line);
}

static void end_installer(Installer *installer)
{
    installer_free(installer);
    show_progress("", true);
}

static json_t *available_json(Installer *installer, GError **error)
{
    json_auto_t *available = json_object();
    for (int kind = 0; kind < TOOL_KIND_COUNT; kind++) {
        const GPtrArray *versions = installer_available(installer, (ToolKind)kind, error);
        if (!versions)
            return nullptr;
        json_t *list = json_array();
        for (guint i = 0; i < versions->len; i++)
            json_array_append_new(list, json_string(versions->pdata[i]));
        json_object_set_new(available, tool_kind_names[kind], list);
    }
    return json_incref(available);
}

static void print_available(json_t *available)
{
    const char *kind;
    json_t *versions;
    json_object_foreach(available, kind, versions)
    {
        int column = printf("%-9s", kind);
        for (size_t i = 0; i < json_array_size(versions); i++) {
            if (column > 70)
                column = printf("\n%-9s", "");
            column += printf(" %s", json_string_value(json_array_get(versions, i)));
        }
        putchar('\n');
    }
}

static bool list_available(bool as_json, GError **error)
{
    interrupt_install();
    Installer *installer = installer_new(show_progress);
    json_auto_t *available = available_json(installer, error);
    end_installer(installer);
    if (available && as_json)
        inventory_print_json(json_pack("{sO}", "available", available));
    else if (available)
        print_available(available);
    return available != nullptr;
}

static int run_list(char **argv, GError **error)
{
    gboolean available = FALSE;
    gboolean as_json = FALSE;
    const GOptionEntry entries[] = {
        {"available", 0, 0, G_OPTION_ARG_NONE, &available, "List what can be installed", nullptr},
        {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print JSON", nullptr},
        {},
    };
    g_auto(GStrv) operands = command_parse(&action_list, argv, entries, nullptr, 0, 0, error);
    if (!operands)
        return EXIT_ERROR;
    if (available)
        return status_of(list_available(as_json, error));
    g_autoptr(Toolbox) toolbox = toolbox_discover(error);
    if (!toolbox)
        return EXIT_ERROR;
    if (as_json)
        inventory_print_json(json_pack("{so}", "toolchains", inventory_tools_json(toolbox)));
    else
        inventory_print_tools(toolbox);
    return EXIT_CLEAN;
}

/* A lone libLLVM cannot stand in for a clang, nor headers without libdevice for a toolkit. */
static bool has_whole_tool(const Toolbox *toolbox, ToolSpec spec)
{
    g_autoptr(GPtrArray) tools = toolbox_select(toolbox, spec);
    for (guint i = 0; i < tools->len; i++) {
        const Tool *tool = tools->pdata[i];
        if ((spec.kind != TOOL_LLVM || tool->clang) && (spec.kind != TOOL_CUDA || tool->libdevice))
            return true;
    }
    return false;
}

static bool names_lock_file(const char *operand)
{
    if (tool_spec_parse(operand, &(ToolSpec){}, nullptr))
        return false;
    return g_file_test(operand, G_FILE_TEST_IS_REGULAR) || strchr(operand, '/') ||
           g_str_has_suffix(operand, ".lock");
}

/* What to install for these operands, lock files apart. */
static GArray *wanted_specs(char **operands, bool only_missing, GError **error)
{
    g_autoptr(Toolbox) toolbox = toolbox_from_survey(survey_machine(), false, error);
    if (!toolbox)
        return nullptr;
    g_autoptr(GArray) specs = g_array_new(FALSE, FALSE, sizeof(ToolSpec));
    bool needs_kit = false;
    bool has_kit = has_whole_tool(toolbox, (ToolSpec){.kind = TOOL_CUDA});
    for (; *operands; operands++) {
        if (names_lock_file(*operands))
            continue;
        if (g_str_has_suffix(*operands, "@newest") || g_str_has_suffix(*operands, "@latest"))
            *strrchr(*operands, '@') = '\0';
        ToolSpec spec;
        if (!tool_spec_parse(*operands, &spec, error))
            return nullptr;
        needs_kit |= spec.kind == TOOL_LLVM || spec.kind == TOOL_NVRTC;
        has_kit |= spec.kind == TOOL_CUDA;
        if (!only_missing || !has_whole_tool(toolbox, spec))
            g_array_append_val(specs, spec);
    }
    if (needs_kit && !has_kit)
        g_array_append_vals(specs, &(ToolSpec){TOOL_CUDA, INSTALL_DEFAULT_CUDA}, 1);
    return g_steal_pointer(&specs);
}

static bool install_all(Installer *installer, char **operands, const GArray *specs, GError **error)
{
    /* A misspelt version should not come to light after ten minutes of downloads. */
    for (guint i = 0; i < specs->len; i++) {
        if (!installer_check(installer, g_array_index(specs, ToolSpec, i), error))
            return false;
    }
    for (; *operands; operands++) {
        if (names_lock_file(*operands) && !lock_install(*operands, installer, error))
            return false;
    }
    for (guint i = 0; i < specs->len; i++) {
        if (!installer_install(installer, g_array_index(specs, ToolSpec, i), error))
            return false;
    }
    return true;
}

static int run_install(char **argv, GError **error)
{
    gboolean only_missing = FALSE;
    gboolean dry_run = FALSE;
    const GOptionEntry entries[] = {
        {"missing", 0, 0, G_OPTION_ARG_NONE, &only_missing,
         "Skip a toolchain that is anywhere on this machine", nullptr},
        {"dry-run", 0, 0, G_OPTION_ARG_NONE, &dry_run,
         "Only print the named toolchains that would be asked for", nullptr},
        {},
    };
    g_auto(GStrv) operands = command_parse(&action_install, argv, entries, nullptr, 1, ~0u, error);
    interrupt_install();
    g_autoptr(GArray) specs = operands ? wanted_specs(operands, only_missing, error) : nullptr;
    if (!specs)
        return EXIT_ERROR;
    for (guint i = 0; dry_run && i < specs->len; i++) {
        ToolSpec spec = g_array_index(specs, ToolSpec, i);
        g_autofree char *name = g_strjoin("@", tool_kind_names[spec.kind], spec.version, nullptr);
        puts(name);
    }
    if (dry_run)
        return EXIT_CLEAN;
    Installer *installer = installer_new(show_progress);
    bool installed = install_all(installer, operands, specs, error);
    end_installer(installer);
    return status_of(installed);
}

static bool check_holds_tools(const char *path, GError **error)
{
    Survey *survey = survey_new();
    survey_add_path(survey, "added", path);
    g_autoptr(Toolbox) toolbox = toolbox_from_survey(survey, true, error);
    if (!toolbox || toolbox_tools(toolbox)->len)
        return toolbox != nullptr;
    g_autofree char *problem = place_problem(survey->places->pdata[0]);
    if (problem)
        return error_set(error, DK_ERROR_INPUT, "%s", problem);
    g_autoptr(GString) reasons = g_string_new("");
    for (guint i = 0; i < survey->candidates->len; i++) {
        const Candidate *candidate = survey->candidates->pdata[i];
        g_string_append_printf(reasons, "\n  %s was rejected: %s", candidate->path,
                               candidate->rejection);
    }
    return error_set(error, DK_ERROR_INPUT,
                     "%s: found no usable clang, libLLVM, libnvrtc, ptxas, nvdisasm or cuda.h%s",
                     path, reasons->str);
}

/* Prints the names that the tools under `path` have among all the others. */
static bool print_added(const char *path, GError **error)
{
    Survey *own = survey_new();
    survey_add_path(own, "added", path);
    g_autoptr(Toolbox) added = toolbox_from_survey(own, false, error);
    g_autoptr(Toolbox) all = added ? toolbox_from_survey(survey_machine(), false, error) : nullptr;
    for (guint i = 0; all && i < toolbox_tools(added)->len; i++) {
        const Tool *tool = toolbox_tools(added)->pdata[i];
        const Tool *named = toolbox_find_hash(all, tool->kind, tool->hash);
        g_autofree char *label = tool_label(named ? named : tool);
        printf("added %s: %s\n", label, tool->path);
    }
    return all != nullptr;
}

static int run_add(char **argv, GError **error)
{
    g_auto(GStrv) operands = command_parse(&action_add, argv, nullptr, nullptr, 1, ~0u, error);
    for (char **operand = operands; operands && *operand; operand++) {
        g_autofree char *path = g_canonicalize_filename(*operand, nullptr);
        if (!check_holds_tools(path, error) || !places_set_added(path, true, error) ||
            !print_added(path, error))
            return EXIT_ERROR;
    }
    return status_of(operands);
}

static bool forget_path(const char *path, GError **error)
{
    if (!places_set_added(path, false, error))
        return false;
    printf("forgot %s; its files are untouched\n", path);
    return true;
}

static bool delete_folder(const char *folder, GError **error)
{
    if (!install_remove(folder, error))
        return false;
    printf("removed %s\n", strrchr(folder, '/') + 1);
    return true;
}

static bool refuse_several(const char *operand, guint count, GError **error)
{
    return error_set(error, DK_ERROR_INPUT,
                     "'%s' selects %u toolchains; give a name from 'diffkern toolchain list'",
                     operand, count);
}

/* For a name that is no folder's: it has a suffix, was added, or is not ours. */
static bool remove_discovered(const char *operand, ToolSpec spec, GError **error)
{
    g_autoptr(Toolbox) toolbox = toolbox_from_survey(survey_machine(), false, error);
    g_autoptr(GPtrArray) tools = toolbox ? toolbox_select(toolbox, spec) : nullptr;
    if (!tools)
        return false;
    if (tools->len > 1)
        return refuse_several(operand, tools->len, error);
    if (!tools->len)
        return error_set(error, DK_ERROR_INPUT,
                         "%s is not installed; 'diffkern toolchain list' shows what is", operand);
    const Tool *tool = tools->pdata[0];
    const Place *place = toolbox_place(toolbox, tool, "installed");
    if (place)
        return delete_folder(place->path, error);
    place = toolbox_place(toolbox, tool, "added");
    if (place)
        return forget_path(place->path, error);
    return error_set(error, DK_ERROR_INPUT,
                     "%s is at %s, and diffkern did not install it; $" PLACES_RESTRICTION
                     " or a lock file can leave it out",
                     operand, tool->path);
}

static bool remove_one(const char *operand, GError **error)
{
    g_autofree char *path = g_canonicalize_filename(operand, nullptr);
    g_auto(GStrv) added = places_added();
    if (g_strv_contains((const char *const *)added, path))
        return forget_path(path, error);
    if (strchr(operand, '/'))
        return error_set(error, DK_ERROR_INPUT, "%s was not added with 'diffkern toolchain add'",
                         path);
    ToolSpec spec;
    if (!tool_spec_parse(operand, &spec, error))
        return false;
    g_auto(GStrv) folders = install_find(spec);
    for (char **folder = folders; *folder; folder++) {
        if (!folders[1] || g_strcmp0(strrchr(*folder, '@') + 1, spec.version) == 0)
            return delete_folder(*folder, error);
    }
    return *folders ? refuse_several(operand, g_strv_length(folders), error)
                    : remove_discovered(operand, spec, error);
}

static int run_remove(char **argv, GError **error)
{
    g_auto(GStrv) operands = command_parse(&action_remove, argv, nullptr, nullptr, 1, ~0u, error);
    for (char **operand = operands; operands && *operand; operand++) {
        if (!remove_one(*operand, error))
            return EXIT_ERROR;
    }
    return status_of(operands);
}

static GPtrArray *tools_to_lock(const Toolbox *toolbox, char **operands, GError **error)
{
    g_autoptr(GPtrArray) tools = g_ptr_array_new();
    if (!*operands)
        g_ptr_array_extend(tools, (GPtrArray *)toolbox_tools(toolbox), nullptr, nullptr);
    for (; *operands; operands++) {
        ToolSpec spec;
        GPtrArray *selected = tool_spec_parse(*operands, &spec, error)
                                  ? toolbox_require(toolbox, spec, error)
                                  : nullptr;
        if (!selected)
            return nullptr;
        g_ptr_array_extend_and_steal(tools, selected);
    }
    if (tools->len)
        return g_steal_pointer(&tools);
    error_set(error, DK_ERROR_ENVIRONMENT, "there is no toolchain to lock");
    return nullptr;
}

static int run_lock(char **argv, GError **error)
{
    g_autofree char *output = nullptr;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
         "The file to write (" DEFAULT_LOCK_FILE ")", "FILE"},
        {},
    };
    g_auto(GStrv) operands = command_parse(&action_lock, argv, entries, nullptr, 0, ~0u, error);
    g_autoptr(Toolbox) toolbox = operands ? toolbox_discover(error) : nullptr;
    g_autoptr(GPtrArray) tools = toolbox ? tools_to_lock(toolbox, operands, error) : nullptr;
    g_autoptr(GPtrArray) foreign = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    const char *path = output ? output : DEFAULT_LOCK_FILE;
    if (!tools || !lock_write(path, toolbox, tools, foreign, error))
        return EXIT_ERROR;
    printf("wrote %s\n", path);
    g_autofree char *names = g_strjoinv(", ", (char **)foreign->pdata);
    if (foreign->len)
        fprintf(stderr,
                "note: diffkern did not install %s, so another machine must have the same files\n",
                names);
    return EXIT_CLEAN;
}

static const Command action_list = {
    .name = "toolchain list",
    .operands = "",
    .summary = "List the toolchains on this machine.",
    .example = "  diffkern toolchain list --available",
    .run = run_list,
};

static const Command action_install = {
    .name = "toolchain install",
    .operands = "NAME[@VERSION]... | LOCKFILE",
    .summary = "Install toolchains from conda-forge, without root.\n"
               "The names are llvm, nvrtc, ptxas, nvdisasm and cuda (headers and libdevice).\n"
               "With no version, the newest is installed.",
    .example = "  diffkern toolchain install llvm@12 ptxas@12.4 nvrtc@11.8",
    .run = run_install,
};

static const Command action_add = {
    .name = "toolchain add",
    .operands = "PATH...",
    .summary = "Use the tools of a build folder, an SDK or a Python package where they are.",
    .example = "  diffkern toolchain add ~/llvm-project/build",
    .run = run_add,
};

static const Command action_remove = {
    .name = "toolchain remove",
    .operands = "NAME@VERSION... | PATH...",
    .summary = "Delete an installed toolchain, or forget an added one.",
    .example = "  diffkern toolchain remove llvm@12",
    .run = run_remove,
};

static const Command action_lock = {
    .name = "toolchain lock",
    .operands = "[NAME[@VERSION]...]",
    .summary = "Write the exact versions and hashes of these toolchains, or of all.",
    .example = "  diffkern toolchain lock llvm@12 ptxas@12.4 -o diffkern.lock",
    .run = run_lock,
};

static const Command *const actions[] = {&action_list,   &action_install, &action_add,
                                         &action_remove, &action_lock,    nullptr};

static int run(char **argv, GError **error)
{
    const char *names[G_N_ELEMENTS(actions)] = {};
    for (size_t i = 0; actions[i]; i++) {
        names[i] = strchr(actions[i]->name, ' ') + 1;
        if (g_strcmp0(argv[1], names[i]) == 0)
            return actions[i]->run(argv + 1, error);
    }
    char *first_word[] = {argv[0], argv[1], nullptr};
    g_auto(GStrv) operands =
        command_parse(&command_toolchain, first_word, nullptr, nullptr, 1, 1, error);
    if (operands) {
        g_autofree char *hint = error_suggestion(operands[0], names);
        error_set(error, DK_ERROR_INPUT, "toolchain: unknown action '%s'%s", operands[0], hint);
    }
    return EXIT_ERROR;
}

const Command command_toolchain = {
    .name = "toolchain",
    .operands = "list|install|add|remove|lock",
    .summary = "List, install and pin compilers.\n"
               "'diffkern toolchain ACTION --help' gives an action's options.",
    .example = "  diffkern toolchain install llvm@12 ptxas@12.4 nvrtc@11.8\n"
               "  diffkern toolchain list",
    .run = run,
    .actions = actions,
};
