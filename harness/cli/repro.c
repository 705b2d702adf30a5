/* `diffkern repro`. */
#include "harness/hunt/repro.h"

#include "harness/cli/command.h"
#include "harness/cli/matrix_options.h"
#include "harness/cli/results.h"
#include "harness/hunt/folder.h"
#include "support/error.h"

static int repro(char **argv, GError **error)
{
    g_auto(ResultsOptions) options = {};
    g_autofree char *folder = nullptr;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &folder, "The folder to write", "DIR"},
        RESULTS_DB_OPTION(options),
        G_OPTION_ENTRY_NULL,
    };
    g_auto(GStrv) words = command_parse(&command_repro, argv, entries, nullptr, 1, 1, error);
    if (words && !folder)
        error_set(error, DK_ERROR_INPUT, "repro: expected -o DIR");
    g_autoptr(Hunt) hunt =
        words && folder ? hunt_open(options.db ?: COMMAND_DEFAULT_DB, words[0], error) : nullptr;
    if (!hunt || !folder_check(folder, error) || !(hunt->toolbox = toolbox_discover(error)))
        return EXIT_ERROR;
    hunt->engine.builder =
        builder_new(hunt->toolbox, &(BuilderOptions){.timeout_ms = DEFAULT_TIMEOUT_S * 1000});
    g_autoptr(GHashTable) files = repro_files(hunt, error);
    if (!files || !folder_write(folder, files, error) ||
        !store_attach(hunt->store, hunt->finding->id, "repro.txt",
                      g_hash_table_lookup(files, "REPORT.md"), error))
        return EXIT_ERROR;
    printf("Wrote %s/REPORT.md and %u other files.\n", folder, g_hash_table_size(files) - 1);
    return EXIT_CLEAN;
}

const Command command_repro = {
    .name = "repro",
    .operands = "ID -o DIR",
    .summary = "Write a finding as a bug report that needs no diffkern",
    .example = "  diffkern repro 12 -o bug\n"
               "  diffkern repro 12 -o bug --db nightly.db",
    .run = repro,
};
