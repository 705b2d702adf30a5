/* `diffkern compare`: two nights or two machines, side by side. */
#include <inttypes.h>
#include <string.h>

#include "harness/cli/command.h"
#include "harness/cli/results.h"
#include "reports/comparison.h"

static bool is_run_id(const char *text)
{
    return strcmp(text, "latest") == 0 || strcmp(text, "previous") == 0 ||
           (*text && !text[strspn(text, G_CSET_DIGITS)]);
}

/* Loads "RUN", "FILE" or "FILE:RUN", and sets `name` for the output. */
static RunRecord *load(const char *operand, const ResultsOptions *results, char **name,
                       GError **error)
{
    const char *colon = strrchr(operand, ':');
    const char *id = nullptr;
    g_autofree char *path = nullptr;
    if (is_run_id(operand)) {
        id = operand;
    } else if (colon && is_run_id(colon + 1) && !g_file_test(operand, G_FILE_TEST_EXISTS)) {
        id = colon + 1;
        path = g_strndup(operand, (size_t)(colon - operand));
    } else {
        path = g_strdup(operand);
    }
    g_autoptr(Store) store =
        path ? store_open(path, STORE_READ, error) : results_open(results, STORE_READ, error);
    RunRecord *run = store ? results_load_run(store, id, error) : nullptr;
    if (run)
        *name = g_strdup_printf("%s%s%" PRId64, path ? path : "run", path ? ":" : " ", run->id);
    return run;
}

static int run_compare(char **argv, GError **error)
{
    g_auto(ResultsOptions) results = {};
    const GOptionEntry entries[] = {RESULTS_JSON_OPTION(results), RESULTS_DB_OPTION(results), {}};
    g_auto(GStrv) operands = command_parse(&command_compare, argv, entries, nullptr, 2, 2, error);
    g_autofree char *first_name = nullptr;
    g_autofree char *second_name = nullptr;
    g_autoptr(RunRecord) first =
        operands ? load(operands[0], &results, &first_name, error) : nullptr;
    g_autoptr(RunRecord) second =
        first ? load(operands[1], &results, &second_name, error) : nullptr;
    if (!second)
        return EXIT_ERROR;
    g_autoptr(Comparison) comparison = comparison_new((const RunRecord *[]){first, second},
                                                      (const char *[]){first_name, second_name});
    if (results.json) {
        g_autoptr(json_t) json = comparison_json(comparison);
        json_print(json, stdout);
    } else {
        Pen pen = results_pen(&results);
        comparison_write(&pen, comparison);
        results_print(&pen);
    }
    return EXIT_CLEAN;
}

const Command command_compare = {
    .name = "compare",
    .operands = "RUN RUN",
    .summary =
        "Set two runs side by side: environments, then verdicts\n"
        "A RUN is a number, 'latest', 'previous', another database (its latest run), or FILE:RUN.",
    .example = "  diffkern compare previous latest\n  diffkern compare hopper.db ampere.db:3",
    .run = run_compare,
};
