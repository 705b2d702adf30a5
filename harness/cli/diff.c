/* `diffkern diff`: the code of a finding against its nearest passing cell, or of any two cells. */
#include "harness/cli/command.h"
#include "harness/cli/pair.h"
#include "harness/cli/results.h"
#include "support/error.h"

typedef struct {
    gboolean dialects[DIALECT_COUNT];
    gboolean flow;
    gboolean exact;
    int context;
} DiffOptions;

static DiffView view_of(const DiffOptions *options)
{
    return options->flow ? VIEW_FLOW : options->exact ? VIEW_EXACT : VIEW_SHAPE;
}

static json_t *json_of_diff(const Exhibit *exhibit, DiffView view, const DiffLayout *layout)
{
    g_autoptr(Listing) before = listing_parse(exhibit->texts[SIDE_BEFORE], exhibit->dialect);
    g_autoptr(Listing) after = listing_parse(exhibit->texts[SIDE_AFTER], exhibit->dialect);
    g_autoptr(Diff) diff = diff_new(before, after, view);
    Pen pen = pen_start(&(TextOptions){});
    diff_write(&pen, diff, layout);
    json_t *json = json_object();
    json_put_text(json, "language", dialect_table[exhibit->dialect].key);
    json_put_integer(json, "removed", diff->removed);
    json_put_integer(json, "added", diff->added);
    json_take_text(json, "text", pen_finish(&pen));
    return json;
}

static void print_diffs(Pair *pair, const GPtrArray *exhibits, const DiffOptions *options,
                        const ResultsOptions *results)
{
    DiffLayout layout = pair_layout(pair, (unsigned)options->context, 0);
    if (results->json) {
        json_t *diffs = json_array();
        for (guint i = 0; i < exhibits->len; i++)
            json_array_append_new(diffs,
                                  json_of_diff(exhibits->pdata[i], view_of(options), &layout));
        g_autoptr(json_t) json =
            json_pack("{sososo}", "before", json_of_cell(pair->cells[SIDE_BEFORE]), "after",
                      json_of_cell(pair->cells[SIDE_AFTER]), "diffs", diffs);
        json_print(json, stdout);
        return;
    }
    Pen pen = results_pen(results);
    for (guint i = 0; i < exhibits->len; i++)
        exhibit_write(&pen, exhibits->pdata[i], view_of(options), &layout);
    results_print(&pen);
}

static bool has_same_ptx(const Pair *pair)
{
    const CellRecord *const *cells = pair->cells;
    return cells[SIDE_BEFORE] && cells[SIDE_AFTER] &&
           hash_equal(cells[SIDE_BEFORE]->ptx, cells[SIDE_AFTER]->ptx);
}

/* With no choice made it is the PTX, and where that is the same, the SASS too if there is any. */
static bool compare(Pair *pair, const DiffOptions *options, const ResultsOptions *results,
                    GError **error)
{
    const gboolean *chosen = options->dialects;
    bool is_default = !chosen[DIALECT_PTX] && !chosen[DIALECT_SASS] && !chosen[DIALECT_IR];
    g_autoptr(GPtrArray) exhibits = g_ptr_array_new_with_free_func((GDestroyNotify)exhibit_free);
    static const Dialect order[] = {DIALECT_IR, DIALECT_PTX, DIALECT_SASS};
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
        bool is_needed = chosen[order[i]] || (is_default && order[i] == DIALECT_PTX);
        if (!is_needed && !(is_default && order[i] == DIALECT_SASS && has_same_ptx(pair)))
            continue;
        Exhibit *exhibit = pair_diff(pair, order[i], is_needed ? error : nullptr);
        if (exhibit)
            g_ptr_array_add(exhibits, exhibit);
        else if (is_needed)
            return false;
    }
    print_diffs(pair, exhibits, options, results);
    return true;
}

static bool load_and_compare(char **ids, const DiffOptions *options, const ResultsOptions *results,
                             GError **error)
{
    if (options->context < 0)
        return error_set(error, DK_ERROR_INPUT, "diff: --context: expected 0 or more, found %d",
                         options->context);
    if (options->flow && options->exact)
        return error_set(error, DK_ERROR_INPUT, "diff: give only one of --flow and --exact");
    g_autoptr(Store) store = results_open(results, STORE_READ, error);
    if (!store)
        return false;
    g_autoptr(RunRecord) first =
        (ids[1] ? results_load_cell : results_load_finding)(store, ids[0], error);
    g_autoptr(RunRecord) second =
        first && ids[1] ? results_load_cell(store, ids[1], error) : nullptr;
    if (!first || (ids[1] && !second))
        return false;
    g_auto(Pair) pair = second ? (Pair){.store = store,
                                        .runs = {first, second},
                                        .cells = {first->cells->pdata[0], second->cells->pdata[0]}}
                               : pair_of_finding(store, first);
    return compare(&pair, options, results, error);
}

static int run_diff(char **argv, GError **error)
{
    g_auto(ResultsOptions) results = {};
    DiffOptions options = {.context = 3};
    const GOptionEntry entries[] = {
        {"ptx", 0, 0, G_OPTION_ARG_NONE, &options.dialects[DIALECT_PTX],
         "Compare PTX (the default)", nullptr},
        {"sass", 0, 0, G_OPTION_ARG_NONE, &options.dialects[DIALECT_SASS], "Compare SASS", nullptr},
        {"ir", 0, 0, G_OPTION_ARG_NONE, &options.dialects[DIALECT_IR], "Compare optimised LLVM IR",
         nullptr},
        {"flow", 0, 0, G_OPTION_ARG_NONE, &options.flow,
         "Keep only control flow, barriers and shared accesses", nullptr},
        {"exact", 0, 0, G_OPTION_ARG_NONE, &options.exact, "Count registers and labels as changes",
         nullptr},
        {"context", 'U', 0, G_OPTION_ARG_INT, &options.context, "Lines around a change (3)", "N"},
        RESULTS_JSON_OPTION(results),
        RESULTS_DB_OPTION(results),
        {},
    };
    g_auto(GStrv) ids = command_parse(&command_diff, argv, entries, nullptr, 1, 2, error);
    return ids && load_and_compare(ids, &options, &results, error) ? EXIT_CLEAN : EXIT_ERROR;
}

const Command command_diff = {
    .name = "diff",
    .operands = "FINDING | CELL CELL",
    .summary = "Compare the PTX, SASS or IR of a finding, or of any two cells\n"
               "'diffkern list --cells' gives the IDs of cells.",
    .example = "  diffkern diff 12 --sass --flow\n  diffkern diff 340 352 --ir",
    .run = run_diff,
};
