/* `diffkern list`: the findings of a database, or its runs, or a run's cells. */
#include <inttypes.h>

#include "harness/cli/command.h"
#include "harness/cli/results.h"
#include "reports/describe.h"
#include "reports/selection.h"
#include "reports/triage.h"
#include "support/error.h"

enum {
    DEFAULT_LIMIT = 50
};

typedef struct {
    char *run;
    gboolean runs;
    gboolean cells;
    gboolean all;
} ListOptions;

static void add_headings(Table *table, const char *const *headings)
{
    for (; *headings; headings++)
        table_add(table, INK_FAINT, "%s", *headings);
}

static void add_finding(Table *table, const FindingRecord *finding)
{
    table_add(table, INK_BOLD, "%" PRId64, finding->id);
    table_add(table, pen_state_ink(finding->state), "%s", finding_state_names[finding->state]);
    table_add(table, INK_PLAIN, "%s", finding->kernel);
    table_add(table, INK_PLAIN, "%s", verdict_names[finding->verdict]);
    table_add(table, INK_BOLD, "%s", blame_names[finding->blame]);
    if (finding->first_run == finding->last_run)
        table_add(table, INK_PLAIN, "%" PRId64, finding->last_run);
    else
        table_add(table, INK_PLAIN, "%" PRId64 "-%" PRId64, finding->first_run, finding->last_run);
    table_add(table, INK_PLAIN, "%s", finding->summary ? finding->summary : "");
}

static void print_findings(const RunRecord *run, unsigned total, const ResultsOptions *results)
{
    if (results->json) {
        g_autoptr(json_t) json = json_pack("{so}", "findings", json_of_findings(run->findings));
        json_print(json, stdout);
        return;
    }
    Pen pen = results_pen(results);
    g_autoptr(Table) table = table_new(7);
    add_headings(table, (const char *[]){"id", "state", "kernel", "verdict", "blame", "runs",
                                         "summary", nullptr});
    for (guint i = 0; i < run->findings->len; i++)
        add_finding(table, run->findings->pdata[i]);
    if (run->findings->len)
        table_write(table, &pen, 0, 0);
    else
        pen_write(&pen, INK_PLAIN, "No findings.\n");
    if (total > run->findings->len)
        pen_write(&pen, INK_WARNING, "These are the first %u of %u; --all lists every one.\n",
                  run->findings->len, total);
    results_print(&pen);
}

/* Whether no finding that the store would give after these could be among the first `limit`. */
static bool has_most_urgent(const GPtrArray *findings, unsigned limit)
{
    unsigned untriaged = 0;
    for (guint i = 0; i < findings->len; i++) {
        FindingState state = ((const FindingRecord *)findings->pdata[i])->state;
        untriaged += state == FINDING_NEW;
        if (state == FINDING_FIXED || untriaged == limit)
            return true;
    }
    return false;
}

/* Only the triage file tells new from known, so this loads more until no news can be hidden. */
static RunRecord *load_findings(Store *store, const Triage *triage, unsigned limit, unsigned *total,
                                GError **error)
{
    for (unsigned count = limit;; count *= 4) {
        g_autoptr(RunRecord) run = store_load_findings(store, count, total, error);
        if (!run)
            return nullptr;
        triage_apply(triage, run->findings);
        if (!count || count >= *total || has_most_urgent(run->findings, limit))
            return g_steal_pointer(&run);
    }
}

static RunRecord *load_findings_of_run(Store *store, const Triage *triage, const char *id,
                                       GError **error)
{
    RunRecord *run = results_load_run(store, id, error);
    while (run && run->fixed->len)
        g_ptr_array_add(run->findings, g_ptr_array_steal_index(run->fixed, 0));
    if (run)
        triage_apply(triage, run->findings);
    return run;
}

static bool list_findings(Store *store, const ListOptions *options, const ResultsOptions *results,
                          GError **error)
{
    g_autoptr(Triage) triage = triage_load(results->triage, error);
    if (!triage)
        return false;
    unsigned total = 0;
    unsigned limit = options->all || options->run || results->json ? 0 : DEFAULT_LIMIT;
    g_autoptr(RunRecord) run = options->run
                                   ? load_findings_of_run(store, triage, options->run, error)
                                   : load_findings(store, triage, limit, &total, error);
    if (!run)
        return false;
    g_ptr_array_sort(run->findings, finding_record_compare_urgency);
    if (limit && run->findings->len > limit)
        g_ptr_array_set_size(run->findings, (gint)limit);
    print_findings(run, total, results);
    return true;
}

static void add_summary(Table *table, const RunSummary *run)
{
    g_autofree char *time = describe_time(run->started);
    g_autofree char *shard =
        run->shard ? g_strdup_printf("shard %u/%u", run->shard, run->shard_count) : g_strdup("");
    table_add(table, INK_BOLD, "%" PRId64, run->id);
    table_add(table, INK_PLAIN, "%s", time);
    table_add(table, INK_PLAIN, "%u", run->cells);
    table_add(table, INK_PLAIN, "%u", run->passed);
    table_add(table, run->not_run ? INK_WARNING : INK_PLAIN, "%u", run->not_run);
    table_add(table, run->findings ? INK_BAD : INK_PLAIN, "%u", run->findings);
    table_add(table, INK_PLAIN, "%s", shard);
    table_add(table, INK_WARNING, "%s", run->finished ? "" : "unfinished");
}

static bool list_runs(Store *store, const ResultsOptions *results, GError **error)
{
    g_autoptr(GArray) runs = store_list_runs(store, error);
    if (!runs)
        return false;
    if (results->json) {
        json_t *array = json_array();
        for (guint i = 0; i < runs->len; i++)
            json_array_append_new(array, json_of_run_summary(&g_array_index(runs, RunSummary, i)));
        g_autoptr(json_t) json = json_pack("{so}", "runs", array);
        json_print(json, stdout);
        return true;
    }
    Pen pen = results_pen(results);
    g_autoptr(Table) table = table_new(8);
    add_headings(table, (const char *[]){"run", "started", "cells", "pass", "not-run", "findings",
                                         "", "", nullptr});
    for (guint i = 0; i < runs->len; i++)
        add_summary(table, &g_array_index(runs, RunSummary, i));
    table_write(table, &pen, 0, 0);
    results_print(&pen);
    return true;
}

static void add_cell(Table *table, const CellRecord *cell, AxisSet varying)
{
    table_add(table, INK_BOLD, "%" PRId64, cell->id);
    table_add(table, INK_PLAIN, "%s", cell->kernel);
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const char *value = cell->axes.value[axis];
        table_add(table, INK_PLAIN, "%s", !(varying & 1u << axis) ? "" : value ? value : "-");
    }
    if (cell->flags & CELL_CONTROL)
        table_add(table, INK_FAINT, "control (%s)", variant_names[cell->variant]);
    else
        table_add(table, INK_PLAIN, "%s", "");
    if (cell_record_is_built(cell))
        table_add(table, INK_FAINT, "built");
    else
        table_add(table, pen_verdict_ink(cell->verdict), "%s", verdict_names[cell->verdict]);
    table_add(table, INK_PLAIN, "%s",
              cell->detail && !cell_record_is_built(cell) ? cell->detail : "");
}

static void print_cells(const GPtrArray *cells, const ResultsOptions *results)
{
    g_autoptr(Table) table = table_new(AXIS_COUNT + 5);
    AxisSet varying = selection_varying_axes(cells);
    add_headings(table, (const char *[]){"id", "kernel", nullptr});
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        table_add(table, INK_FAINT, "%s", varying & 1u << axis ? axis_table[axis].flag : "");
    add_headings(table, (const char *[]){"", "verdict", "detail", nullptr});
    for (guint i = 0; i < cells->len; i++)
        add_cell(table, cells->pdata[i], varying);
    Pen pen = results_pen(results);
    table_write(table, &pen, 0, 0);
    results_print(&pen);
}

static bool list_cells(Store *store, const ListOptions *options, const ResultsOptions *results,
                       GError **error)
{
    g_autoptr(RunRecord) run = results_load_run(store, options->run, error);
    if (!run || !results_apply_triage(results, run, error))
        return false;
    if (results->json) {
        json_print_run(run, nullptr, stdout);
    } else {
        g_autoptr(GPtrArray) listed = selection_listed(run);
        print_cells(options->all ? run->cells : listed, results);
    }
    return true;
}

static bool list(const ListOptions *options, const ResultsOptions *results, GError **error)
{
    if (options->runs && (options->cells || options->run))
        return error_set(error, DK_ERROR_INPUT, "list: --runs goes with neither --cells nor --run");
    g_autoptr(Store) store = results_open(results, STORE_READ, error);
    if (!store)
        return false;
    if (options->runs)
        return list_runs(store, results, error);
    return (options->cells ? list_cells : list_findings)(store, options, results, error);
}

static int run_list(char **argv, GError **error)
{
    g_auto(ResultsOptions) results = {};
    ListOptions options = {};
    const GOptionEntry entries[] = {
        {"run", 0, 0, G_OPTION_ARG_STRING, &options.run,
         "Only this run: a number, 'latest' or 'previous'", "RUN"},
        {"runs", 0, 0, G_OPTION_ARG_NONE, &options.runs, "List the runs", nullptr},
        {"cells", 0, 0, G_OPTION_ARG_NONE, &options.cells, "List the cells of a run (the latest)",
         nullptr},
        {"all", 0, 0, G_OPTION_ARG_NONE, &options.all,
         "Every finding, not the first 50; or control and build-only cells too", nullptr},
        RESULTS_JSON_OPTION(results),
        RESULTS_DB_OPTION(results),
        RESULTS_TRIAGE_OPTION(results),
        {},
    };
    g_auto(GStrv) operands = command_parse(&command_list, argv, entries, nullptr, 0, 0, error);
    bool is_done = operands && list(&options, &results, error);
    g_free(options.run);
    return is_done ? EXIT_CLEAN : EXIT_ERROR;
}

const Command command_list = {
    .name = "list",
    .operands = "",
    .summary = "List the findings, runs or cells of a database",
    .example = "  diffkern list\n  diffkern list --cells --run 7",
    .run = run_list,
};
