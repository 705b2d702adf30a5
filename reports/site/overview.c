/* The overview's data. Its size depends on one run and on the number of findings. */
#include <string.h>

#include "reports/describe.h"
#include "reports/selection.h"
#include "reports/site/data.h"

enum {
    RECENT_RUNS = 30,
    SUMMARY_LETTERS = 300,
};

/* Texts in order of first use. */
typedef struct {
    json_t *array;
    GHashTable *positions;
} Dictionary;

static Dictionary dictionary_new(void)
{
    return (Dictionary){json_array(), g_hash_table_new(g_str_hash, g_str_equal)};
}

static json_t *dictionary_index(Dictionary *dictionary, const char *text)
{
    gpointer key = (gpointer)(text ? text : "");
    gpointer position;
    if (!g_hash_table_lookup_extended(dictionary->positions, key, nullptr, &position)) {
        position = GSIZE_TO_POINTER(json_array_size(dictionary->array));
        g_hash_table_insert(dictionary->positions, key, position);
        json_array_append_new(dictionary->array, json_of_text(key));
    }
    return json_integer((json_int_t)GPOINTER_TO_SIZE(position));
}

static json_t *dictionary_finish(Dictionary *dictionary)
{
    g_hash_table_unref(dictionary->positions);
    return dictionary->array;
}

json_t *site_cell_table(const GPtrArray *cells, GHashTable *findings)
{
    Dictionary kernels = dictionary_new();
    Dictionary details = dictionary_new();
    Dictionary values = dictionary_new();
    json_t *rows = json_array();
    for (guint i = 0; i < cells->len; i++) {
        const CellRecord *cell = cells->pdata[i];
        const FindingRecord *finding = g_hash_table_lookup(findings, cell);
        json_t *row =
            json_pack("[IoioI]", (json_int_t)cell->id, dictionary_index(&kernels, cell->kernel),
                      (int)cell->verdict, dictionary_index(&details, cell->detail),
                      (json_int_t)(finding ? finding->id : 0));
        for (int axis = 0; axis < AXIS_COUNT; axis++)
            json_array_append_new(row, dictionary_index(&values, cell->axes.value[axis]));
        json_array_append_new(rows, row);
    }
    json_t *axes = json_array();
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        json_array_append_new(axes, json_string(axis_table[axis].flag));
    json_t *verdicts = json_array();
    for (int verdict = 0; verdict < VERDICT_COUNT; verdict++)
        json_array_append_new(verdicts, json_string(verdict_names[verdict]));
    return json_pack("{sosososososo}", "axes", axes, "verdicts", verdicts, "values",
                     dictionary_finish(&values), "kernels", dictionary_finish(&kernels), "details",
                     dictionary_finish(&details), "rows", rows);
}

json_t *site_history(Store *store, const GArray *runs, guint first, int64_t finding, GError **error)
{
    int64_t first_run = first < runs->len ? g_array_index(runs, RunSummary, first).id : 0;
    g_autoptr(GArray) history = store_load_history(store, finding, first_run, error);
    if (!history)
        return nullptr;
    g_autofree char *letters = g_strnfill(runs->len - first, '.');
    for (guint i = first, next = 0; i < runs->len && next < history->len; i++) {
        const Sighting *sighting = &g_array_index(history, Sighting, next);
        if (sighting->run == g_array_index(runs, RunSummary, i).id) {
            letters[i - first] = sighting->failing_cells ? 'x' : 'f';
            next++;
        }
    }
    return json_string(letters);
}

static char *shorten(const char *text)
{
    g_autofree char *valid = describe_printable(text);
    return g_utf8_strlen(valid, -1) > SUMMARY_LETTERS
               ? g_strdup_printf("%.*s…",
                                 (int)(g_utf8_offset_to_pointer(valid, SUMMARY_LETTERS) - valid),
                                 valid)
               : g_steal_pointer(&valid);
}

static json_t *finding_entry(const FindingRecord *finding, json_t *history)
{
    json_t *entry = json_pack("{sIsIsIso}", "id", (json_int_t)finding->id, "last_run",
                              (json_int_t)finding->last_run, "fixed_run",
                              (json_int_t)finding->fixed_run, "history", history);
    json_put_integer(entry, "first_run", finding->first_run);
    json_put_text(entry, "kernel", finding->kernel);
    json_put_text(entry, "state", finding_state_names[finding->state]);
    json_put_text(entry, "verdict", verdict_names[finding->verdict]);
    json_put_text(entry, "blame", blame_names[finding->blame]);
    json_put_text(entry, "family", finding->family);
    json_take_text(entry, "summary", shorten(finding->summary));
    json_take_text(entry, "untriaged", shorten(finding->untriaged));
    json_take_text(entry, "note", shorten(finding->note));
    return entry;
}

static json_t *reason_entries(const RunRecord *run)
{
    json_t *entries = json_array();
    g_autoptr(GPtrArray) reasons = selection_reasons(run);
    for (guint i = 0; i < reasons->len; i++) {
        const Reason *reason = reasons->pdata[i];
        json_array_append_new(
            entries, json_pack("{sssisoso}", "verdict", verdict_names[reason->verdict], "count",
                               (int)reason->cells->len, "where", json_of_text(reason->where),
                               "text", json_of_text(reason->text)));
    }
    return entries;
}

json_t *site_overview_data(Store *store, const SiteOptions *options, const GArray *runs,
                           const GPtrArray *findings, GError **error)
{
    const RunRecord *run = options->run;
    g_autoptr(json_t) data = json_of_run_header(run);
    guint first = runs->len - MIN(runs->len, RECENT_RUNS);
    json_t *recent = json_array();
    json_object_set_new(data, "runs", recent);
    for (guint i = first; i < runs->len; i++)
        json_array_append_new(recent, json_of_run_summary(&g_array_index(runs, RunSummary, i)));

    json_t *entries = json_array();
    json_object_set_new(data, "findings", entries);
    for (guint i = 0; i < findings->len; i++) {
        const FindingRecord *finding = findings->pdata[i];
        json_t *history = site_history(store, runs, first, finding->id, error);
        if (!history)
            return nullptr;
        json_array_append_new(entries, finding_entry(finding, history));
    }
    g_autoptr(GPtrArray) cells = selection_listed(run);
    g_autoptr(GHashTable) index = run_record_index_findings(run);
    g_autoptr(GPtrArray) caveats = describe_caveats(run);
    json_object_set_new(data, "cells", site_cell_table(cells, index));
    json_object_set_new(data, "reasons", reason_entries(run));
    json_object_set_new(data, "caveats", json_of_texts(caveats));
    return g_steal_pointer(&data);
}
