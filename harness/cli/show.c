/* `diffkern show`: all that is known about a finding, or about one cell. */
#include <inttypes.h>

#include "harness/cli/command.h"
#include "harness/cli/pair.h"
#include "harness/cli/results.h"
#include "reports/citations.h"
#include "reports/describe.h"
#include "reports/selection.h"
#include "reports/text.h"
#include "support/error.h"

enum {
    CONTEXT_LINES = 3,
    DIFF_LINES = 100,
    LOG_LINES = 12,
    ATTACHMENT_LINES = 60,
};

typedef struct {
    ResultsOptions results;
    gboolean cell;
    gboolean log;
    gboolean ptx;
    gboolean full;
} ShowOptions;

static void write_cells(Pen *pen, const FindingRecord *finding)
{
    g_autofree char *values = selection_describe(finding->cells, nullptr);
    g_autofree char *cells = g_strdup_printf("%u: %s", finding->cells->len, values);
    g_autofree char *failing = finding->failing ? exhibit_label(finding->failing) : nullptr;
    g_autofree char *passing = finding->passing ? exhibit_label(finding->passing) : nullptr;
    pen_field(pen, "cells", INK_PLAIN, cells);
    pen_field(pen, "failing", INK_PLAIN, failing);
    pen_field(pen, "passing", INK_PLAIN, passing ? passing : "no cell");
}

static void write_citations(Pen *pen, Store *store, const RunRecord *run,
                            const FindingRecord *finding, const CellRecord *cell)
{
    if (!cell || !cell->detail)
        return;
    g_autoptr(GBytes) source = exhibit_stored_source(store, run, finding, cell->kernel);
    g_autoptr(SourceLines) lines = results_source_lines(source);
    g_autoptr(GArray) citations = citations_of_cell(store, cell, lines);
    if (citations->len == 0)
        return;
    pen_gap(pen);
    pen_write(pen, INK_BOLD, "Where\n");
    g_autoptr(Table) table = table_new(2);
    for (guint i = 0; i < citations->len; i++) {
        table_add(table, INK_FAINT, "%s", g_array_index(citations, Citation, i).name);
        table_add(table, INK_PLAIN, "%s", g_array_index(citations, Citation, i).text);
    }
    table_write(table, pen, 2, 0);
}

static void write_log(Pen *pen, Store *store, const CellRecord *cell, const ShowOptions *options)
{
    g_autoptr(Exhibit) log = exhibit_log(store, cell);
    DiffLayout layout = {.line_limit = options->full ? 0 : LOG_LINES};
    if (log && !exhibit_write(pen, log, VIEW_EXACT, &layout))
        pen_command(pen, "the rest", "show --cell %" PRId64 " --log", cell->id);
}

static void write_diff(Pen *pen, Pair *pair, Dialect dialect, const ShowOptions *options)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(Exhibit) diff = pair_diff(pair, dialect, &error);
    if (!diff) {
        pen_gap(pen);
        pen_write(pen, INK_BOLD, "%s", dialect_table[dialect].title);
        pen_write(pen, INK_PLAIN, ": no diff, because %s\n", error->message);
        return;
    }
    DiffLayout layout = pair_layout(pair, CONTEXT_LINES, options->full ? 0 : DIFF_LINES);
    if (!exhibit_write(pen, diff, VIEW_SHAPE, &layout))
        pen_command(pen, "the rest", "diff %" PRId64 "%s", pair->finding->id,
                    dialect == DIALECT_SASS ? " --sass" : "");
}

static void write_attachments(Pen *pen, const FindingRecord *finding, const ShowOptions *options)
{
    g_autoptr(GPtrArray) exhibits = exhibit_attachments(finding);
    DiffLayout layout = {.context = CONTEXT_LINES,
                         .line_limit = options->full ? 0 : ATTACHMENT_LINES};
    for (guint i = 0; i < exhibits->len; i++) {
        if (!exhibit_write(pen, exhibits->pdata[i], VIEW_SHAPE, &layout))
            pen_command(pen, "the rest", "show %" PRId64 " --full", finding->id);
    }
}

static void write_finding(Pen *pen, Store *store, const RunRecord *run, const ShowOptions *options)
{
    g_auto(Pair) pair = pair_of_finding(store, run);
    const FindingRecord *finding = pair.finding;
    text_write_finding(pen, finding);
    write_cells(pen, finding);
    write_citations(pen, store, run, finding, finding->failing);
    if (finding->mismatch)
        text_write_mismatch(pen, finding->mismatch);
    write_log(pen, store, finding->failing, options);
    write_attachments(pen, finding, options);
    if (finding->passing && finding->failing && !hash_is_none(finding->failing->ptx)) {
        write_diff(pen, &pair, DIALECT_PTX, options);
        if (finding->failing->verdict != VERDICT_COMPILER_CRASH)
            write_diff(pen, &pair, DIALECT_SASS, options);
    }
}

static void write_cell(Pen *pen, Store *store, const RunRecord *run, const ShowOptions *options)
{
    const CellRecord *cell = run->cells->pdata[0];
    g_autofree char *label = exhibit_label(cell);
    pen_write(pen, INK_BOLD, "%s, %s\n", cell->kernel, label);
    pen_paragraph(pen, 2, INK_PLAIN, cell->detail);
    write_citations(pen, store, run, nullptr, cell);
    write_log(pen, store, cell, options);
}

static void print_json(const RunRecord *run, const ShowOptions *options)
{
    g_autoptr(json_t) json = options->cell ? json_of_cell(run->cells->pdata[0])
                                           : json_of_finding(run->findings->pdata[0]);
    json_put_integer(json, "run", run->id);
    json_object_set_new(json, "environment", json_of_environment(run));
    if (!options->cell) {
        json_t *texts = json_object();
        g_autoptr(GPtrArray) exhibits = exhibit_attachments(run->findings->pdata[0]);
        for (guint i = 0; i < exhibits->len; i++) {
            const Exhibit *exhibit = exhibits->pdata[i];
            if (exhibit->kind != EXHIBIT_DIFF)
                json_take_text(texts, exhibit->title, exhibit_text(exhibit->texts[SIDE_AFTER]));
        }
        json_object_set_new(json, "attachments", texts);
    }
    json_print(json, stdout);
}

static bool print_raw(Store *store, const CellRecord *cell, bool is_log, GError **error)
{
    Hash hash = !cell ? (Hash){} : is_log ? cell->log : cell->ptx;
    if (hash_is_none(hash))
        return error_set(error, DK_ERROR_INPUT, "show: %s",
                         is_log ? "there is no log: only a failed build keeps one"
                                : "there is no PTX: the front end gave none");
    g_autoptr(GBytes) content = store_load_blob(store, hash, error);
    if (!content)
        return false;
    g_autofree char *text = exhibit_text(content);
    g_autofree char *printable = describe_printable(text);
    fputs(printable, stdout);
    return true;
}

static bool show(Store *store, const RunRecord *run, const ShowOptions *options, GError **error)
{
    const CellRecord *cell =
        options->cell ? run->cells->pdata[0] : ((FindingRecord *)run->findings->pdata[0])->failing;
    if (options->log + options->ptx + options->results.json > 1)
        return error_set(error, DK_ERROR_INPUT, "show: give only one of --log, --ptx and --json");
    if (options->log || options->ptx)
        return print_raw(store, cell, options->log, error);
    if (options->results.json) {
        print_json(run, options);
        return true;
    }
    Pen pen = results_pen(&options->results);
    if (options->cell)
        write_cell(&pen, store, run, options);
    else
        write_finding(&pen, store, run, options);
    text_write_environment(&pen, run);
    results_print(&pen);
    return true;
}

static bool load_and_show(const char *id, const ShowOptions *options, GError **error)
{
    g_autoptr(Store) store = results_open(&options->results, STORE_READ, error);
    if (!store)
        return false;
    g_autoptr(RunRecord) run =
        (options->cell ? results_load_cell : results_load_finding)(store, id, error);
    return run && results_apply_triage(&options->results, run, error) &&
           show(store, run, options, error);
}

static int run_show(char **argv, GError **error)
{
    ShowOptions options = {};
    const GOptionEntry entries[] = {
        {"cell", 0, 0, G_OPTION_ARG_NONE, &options.cell, "ID is a cell's, not a finding's",
         nullptr},
        {"log", 0, 0, G_OPTION_ARG_NONE, &options.log, "Print only the compiler's log", nullptr},
        {"ptx", 0, 0, G_OPTION_ARG_NONE, &options.ptx, "Print only the PTX", nullptr},
        {"full", 0, 0, G_OPTION_ARG_NONE, &options.full, "Cut no diff or log short", nullptr},
        RESULTS_JSON_OPTION(options.results),
        RESULTS_DB_OPTION(options.results),
        RESULTS_TRIAGE_OPTION(options.results),
        {},
    };
    g_auto(GStrv) operands = command_parse(&command_show, argv, entries, nullptr, 1, 1, error);
    bool is_done = operands && load_and_show(operands[0], &options, error);
    results_options_clear(&options.results);
    return is_done ? EXIT_CLEAN : EXIT_ERROR;
}

const Command command_show = {
    .name = "show",
    .operands = "ID",
    .summary = "Show a finding: its blame, evidence, wrong values and diffs",
    .example = "  diffkern show 12\n  diffkern show 12 --log\n  diffkern show --cell 340 --ptx",
    .run = run_show,
};
