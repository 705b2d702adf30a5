/* `diffkern list`: the findings of a database, or its runs, or a run's cells. */
#include <inttypes.h>

#include "harness/cli/command.h"
#include "harness/cli/results.h"
#include "reports/describe.h"
#include "reports/selection.h"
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
        pen_write(&pen, INK_WARNING, "These are the %u most recent of %u; --all lists every one.\n",
                  run->findings->len, total);
    results_print(&pen);
}

static bool list_findings(Store *store, const ListOptions *options, const ResultsOptions *results,
                          GError **error)
{
    unsigned total = 0;
    unsigned limit = options->all || results->json ? 0 : DEFAULT_LIMIT;
    g_autoptr(RunRecord) run = options->run ? results_load_run(store, options->run, error)
                                            : store_load_findings(store, limit, &total, error);
    if (!run || !results_apply_triage(results, run, error))
        return false;
    while (run->fixed->len)
        g_ptr_array_add(run->findings, g_ptr_array_steal_index(run->fixed, 0));
    g_ptr_array_sort(run->findings, finding_record_compare_urgency);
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

static void add_cell(Table *table, const CellRecord *cell, const bool varies[AXIS_COUNT])
{
    table_add(table, INK_BOLD, "%" PRId64, cell->id);
    table_add(table, INK_PLAIN, "%s", cell->kernel);
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const char *value = cell->axes.value[axis];
        table_add(table, INK_PLAIN, "%s", !varies[axis] ? "" : value ? value : "-");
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
    bool varies[AXIS_COUNT];
    add_headings(table, (const char *[]){"id", "kernel", nullptr});
    for (Axis axis = 0; (int)axis < AXIS_COUNT; axis++) {
        g_autoptr(GPtrArray) values = selection_values(cells, axis, true);
        varies[axis] = values->len > 1;
        table_add(table, INK_FAINT, "%s", varies[axis] ? axis_table[axis].flag : "");
    }
    add_headings(table, (const char *[]){"", "verdict", "detail", nullptr});
    for (guint i = 0; i < cells->len; i++)
        add_cell(table, cells->pdata[i], varies);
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
        g_autoptr(json_t) json = json_of_run(run);
        json_print(json, stdout);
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
        {"run", 0, 0, G_OPTION_ARG_STRING, &options.run, "Only this run, or 'latest'", "RUN"},
        {"runs", 0, 0, G_OPTION_ARG_NONE, &options.runs, "List the runs", nullptr},
        {"cells", 0, 0, G_OPTION_ARG_NONE, &options.cells, "List the cells of a run (the latest)",
         nullptr},
        {"all", 0, 0, G_OPTION_ARG_NONE, &options.all,
         "Every finding, not the 50 most recent; or control and build-only cells too", nullptr},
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
