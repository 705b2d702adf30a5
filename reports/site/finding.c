/* The data of a finding's page. */
#include <inttypes.h>

#include "reports/citations.h"
#include "reports/describe.h"
#include "reports/exhibit.h"
#include "reports/selection.h"
#include "reports/site/data.h"
#include "support/files.h"

static void add_number(GString *text, unsigned number)
{
    if (number >= 10)
        add_number(text, number / 10);
    g_string_append_c(text, (char)('0' + number % 10));
}

/* `lines` has a row for each line: its number, whether it is in the flow view, its index in
 * `sources` (from 1, or 0) and its text, with a space after each of the first three. */
static json_t *side_data(const Listing *listing, const char *label, const SourceLines *lines)
{
    g_autoptr(GString) rows = g_string_new("");
    json_t *sources = json_array();
    const Line *sourced = nullptr;
    for (guint i = 0; i < listing->lines->len; i++) {
        const Line *line = &g_array_index(listing->lines, Line, i);
        if (line->source_file && !line_has_same_source(line, sourced)) {
            g_autofree char *text = source_lines_describe(lines, line);
            json_array_append_new(sources, json_of_text(text));
            sourced = line;
        }
        add_number(rows, line->number);
        g_string_append(rows, line->is_flow ? " 1 " : " 0 ");
        add_number(rows, line->source_file ? (unsigned)json_array_size(sources) : 0);
        g_string_append_c(rows, ' ');
        g_string_append(rows, line->text);
        g_string_append_c(rows, '\n');
    }
    return json_pack("{sososo}", "label", json_of_text(label), "lines", json_of_text(rows->str),
                     "sources", sources);
}

static json_t *exhibit_data(const Exhibit *exhibit, const SourceLines *lines)
{
    static const char *const kinds[] = {
        [EXHIBIT_PROSE] = "prose", [EXHIBIT_CODE] = "code", [EXHIBIT_DIFF] = "diff"};
    json_t *data =
        json_pack("{ssso}", "kind", kinds[exhibit->kind], "title", json_of_text(exhibit->title));
    if (exhibit->kind != EXHIBIT_DIFF) {
        json_take_text(data, "text", exhibit_text(exhibit->texts[SIDE_AFTER]));
        return data;
    }
    g_autoptr(Listing) before = listing_parse(exhibit->texts[SIDE_BEFORE], exhibit->dialect);
    g_autoptr(Listing) after = listing_parse(exhibit->texts[SIDE_AFTER], exhibit->dialect);
    g_autoptr(Diff) shape = diff_new(before, after, VIEW_SHAPE);
    g_autoptr(Diff) flow = diff_new(before, after, VIEW_FLOW);
    json_object_set_new(data, "before", side_data(before, exhibit->labels[SIDE_BEFORE], lines));
    json_object_set_new(data, "after", side_data(after, exhibit->labels[SIDE_AFTER], lines));
    json_object_set_new(data, "scripts",
                        json_pack("{ssss}", "all", shape->script, "flow", flow->script));
    return data;
}

/* A diff if the database has both sides, the failing side if it has only that, or else null. */
static Exhibit *stored_exhibit(Store *store, const FindingRecord *finding, Dialect dialect)
{
    GBytes *after = exhibit_stored_code(store, finding, finding->failing, dialect);
    if (!after)
        return nullptr;
    GBytes *before = exhibit_stored_code(store, finding, finding->passing, dialect);
    Exhibit *exhibit = exhibit_new(before ? EXHIBIT_DIFF : EXHIBIT_CODE, dialect,
                                   dialect_table[dialect].title, before, after);
    if (before) {
        exhibit->labels[SIDE_BEFORE] = exhibit_label(finding->passing);
        exhibit->labels[SIDE_AFTER] = exhibit_label(finding->failing);
    }
    return exhibit;
}

static void add_exhibit(GPtrArray *exhibits, Exhibit *exhibit)
{
    if (exhibit)
        g_ptr_array_add(exhibits, exhibit);
}

static json_t *exhibits_data(Store *store, const FindingRecord *finding, const SourceLines *lines)
{
    g_autoptr(GPtrArray) exhibits = g_ptr_array_new_with_free_func((GDestroyNotify)exhibit_free);
    add_exhibit(exhibits, exhibit_log(store, finding->failing));
    for (Dialect dialect = 0; dialect < DIALECT_TEXT; dialect++)
        add_exhibit(exhibits, stored_exhibit(store, finding, dialect));
    g_ptr_array_extend_and_steal(exhibits, exhibit_attachments(finding));

    GBytes *text = source_lines_own_text(lines);
    if (text)
        add_exhibit(exhibits, exhibit_new(EXHIBIT_CODE, DIALECT_TEXT, "Source", nullptr, text));
    json_t *array = json_array();
    for (guint i = 0; i < exhibits->len; i++)
        json_array_append_new(array, exhibit_data(exhibits->pdata[i], lines));
    return array;
}

/* `exhibit` is the title of the one that has the line. */
static json_t *citations_data(Store *store, const FindingRecord *finding, const SourceLines *lines)
{
    static const char *const titles[] = {
        [CITATION_PTX] = "PTX", [CITATION_SOURCE] = "Source", [CITATION_HEADER] = nullptr};
    g_autoptr(GArray) citations = citations_of_cell(store, finding->failing, lines);
    json_t *array = json_array();
    for (guint i = 0; i < citations->len; i++) {
        const Citation *citation = &g_array_index(citations, Citation, i);
        json_array_append_new(array,
                              json_pack("{sososiss?}", "name", json_of_text(citation->name), "text",
                                        json_of_text(citation->text), "line", (int)citation->line,
                                        "exhibit", titles[citation->kind]));
    }
    return array;
}

static void put_map(json_t *data, const Mismatch *mismatch)
{
    uint64_t bin_size =
        mismatch->count / MISMATCH_MAP_BINS + (mismatch->count % MISMATCH_MAP_BINS > 0);
    json_t *bins = json_array();
    for (unsigned i = 0; i < MISMATCH_MAP_BINS && i * bin_size < mismatch->count; i++)
        json_array_append_new(bins, json_integer(mismatch->map[i]));
    json_object_set_new(data, "map", bins);
    json_put_integer(data, "bin_size", (int64_t)bin_size);
}

static void put_cells(json_t *data, const RunRecord *run)
{
    g_autoptr(GPtrArray) cells = selection_listed(run);
    g_autoptr(GHashTable) index = run_record_index_findings(run);
    json_object_set_new(data, "cells", site_cell_table(cells, index));
    json_t *controls = json_array();
    for (guint i = 0; i < run->cells->len; i++) {
        const CellRecord *cell = run->cells->pdata[i];
        if ((cell->flags & CELL_CONTROL) && !cell_record_is_built(cell))
            json_array_append_new(controls, json_of_cell(cell));
    }
    json_object_set_new(data, "controls", controls);
    const FindingRecord *finding = run->findings->pdata[0];
    json_take_text(data, "fails_under", selection_describe(finding->cells, nullptr));
    if (finding->failing && finding->passing)
        json_take_text(data, "difference", describe_difference(finding->passing, finding->failing));
}

json_t *site_finding_data(Store *store, const SiteOptions *options, const GArray *runs, int64_t id,
                          GError **error)
{
    g_autoptr(RunRecord) run = store_load_finding(store, id, error);
    json_t *history = run ? site_history(store, runs, 0, id, error) : nullptr;
    if (!history)
        return nullptr;
    triage_apply(options->triage, run->findings);
    const FindingRecord *finding = run->findings->pdata[0];
    json_t *data = json_of_finding(finding);
    json_object_set_new(data, "history", history);
    json_object_set_new(data, "run", json_of_run_header(run));
    g_autoptr(GBytes) source = exhibit_stored_source(store, run, finding, finding->kernel);
    g_autoptr(SourceLines) lines = source ? options->read_source(source) : nullptr;
    json_object_set_new(data, "exhibits", exhibits_data(store, finding, lines));
    json_object_set_new(data, "citations", citations_data(store, finding, lines));
    g_autofree char *db = options->db ? files_shell_word(options->db) : nullptr;
    json_take_text(data, "target",
                   g_strdup_printf("%" PRId64 "%s%s", id, db ? " --db " : "", db ? db : ""));
    if (finding->mismatch)
        put_map(json_object_get(data, "mismatch"), finding->mismatch);
    put_cells(data, run);
    return data;
}
