/* A comparison as text and as JSON. */
#include <string.h>

#include "reports/comparison.h"
#include "reports/describe.h"
#include "reports/selection.h"

static GPtrArray *suspect_names(const Comparison *comparison)
{
    GPtrArray *names = g_ptr_array_new();
    for (guint i = 0; i < comparison->differences->len; i++) {
        const Difference *difference = &g_array_index(comparison->differences, Difference, i);
        if (difference->is_suspect)
            g_ptr_array_add(names, difference->name);
    }
    return names;
}

static GPtrArray *failing_unpaired(const Comparison *comparison, int side)
{
    GPtrArray *failing = g_ptr_array_new();
    for (guint i = 0; i < comparison->unpaired[side]->len; i++) {
        CellRecord *cell = comparison->unpaired[side]->pdata[i];
        if (verdict_is_failure(cell->verdict))
            g_ptr_array_add(failing, cell);
    }
    return failing;
}

static char *conclusion_without_changes(const Comparison *comparison)
{
    if (comparison->same == 0)
        return g_strdup("The runs have no cell in common.");
    g_autoptr(GPtrArray) first = failing_unpaired(comparison, 0);
    g_autoptr(GPtrArray) second = failing_unpaired(comparison, 1);
    unsigned count = first->len + second->len;
    return count ? g_strdup_printf("No verdict differs, but %u failing %s in only one run.", count,
                                   count == 1 ? "cell is" : "cells are")
                 : g_strdup("No verdict differs.");
}

static char *conclusion(const Comparison *comparison)
{
    g_autoptr(GPtrArray) suspects = suspect_names(comparison);
    g_autofree char *names = describe_list(suspects, G_MAXUINT);
    if (comparison->changes->len == 0)
        return conclusion_without_changes(comparison);
    if (suspects->len == 0)
        return g_strdup("Nothing that is recorded explains the change. The inputs or the reference "
                        "may have changed, or the cells may be flaky.");
    if (suspects->len == 1)
        return g_strdup_printf("One recorded difference could explain the change: %s.", names);
    return g_strdup_printf("%u things differ at once: %s. These runs cannot say which matters, so "
                           "none is blamed.",
                           suspects->len, names);
}

static void write_differences(Pen *pen, const Comparison *comparison)
{
    pen_write(pen, INK_BOLD, "Environments\n");
    g_autoptr(Table) table = table_new(3);
    table_add(table, INK_PLAIN, "%s", "");
    for (int side = 0; side < 2; side++)
        table_add(table, INK_BOLD, "%s", comparison->names[side]);
    table_add(table, INK_FAINT, "started");
    for (int side = 0; side < 2; side++) {
        g_autofree char *time = describe_time(comparison->runs[side]->started);
        table_add(table, INK_PLAIN, "%s", time);
    }
    for (guint i = 0; i < comparison->differences->len; i++) {
        const Difference *difference = &g_array_index(comparison->differences, Difference, i);
        table_add(table, difference->is_suspect ? INK_WARNING : INK_FAINT, "%s", difference->name);
        for (int side = 0; side < 2; side++)
            table_add(table, INK_PLAIN, "%s",
                      difference->values[side] ? difference->values[side] : "none");
    }
    table_write(table, pen, 2, 0);
    pen_write(pen, INK_FAINT, "  All else that is recorded is the same.\n");
}

/* One row for each kernel and pair of verdicts. */
static void add_kernel_changes(Table *table, const GPtrArray *cells, GHashTable *partners)
{
    g_autoptr(GPtrArray) changed = g_ptr_array_new();
    for (guint i = 0; i < cells->len; i++) {
        if (g_hash_table_contains(partners, cells->pdata[i]))
            g_ptr_array_add(changed, cells->pdata[i]);
    }
    for (int pair = 0; changed->len && pair < VERDICT_COUNT * VERDICT_COUNT; pair++) {
        Verdict from = (Verdict)(pair / VERDICT_COUNT);
        Verdict to = (Verdict)(pair % VERDICT_COUNT);
        g_autoptr(GPtrArray) group = g_ptr_array_new();
        for (guint i = 0; i < changed->len; i++) {
            CellRecord *cell = changed->pdata[i];
            if (cell->verdict == from &&
                ((CellRecord *)g_hash_table_lookup(partners, cell))->verdict == to)
                g_ptr_array_add(group, cell);
        }
        if (group->len == 0)
            continue;
        g_autofree char *where = selection_describe(group, cells);
        table_add(table, INK_PLAIN, "%s", ((CellRecord *)group->pdata[0])->kernel);
        table_add(table, pen_verdict_ink(from), "%s", verdict_names[from]);
        table_add(table, pen_verdict_ink(to), "%s", verdict_names[to]);
        table_add(table, INK_PLAIN, "%u cell%s%s%s", group->len, describe_plural(group->len),
                  *where ? ": " : "", where);
    }
}

static void write_changes(Pen *pen, const Comparison *comparison)
{
    g_autoptr(GHashTable) partners = g_hash_table_new(nullptr, nullptr);
    for (guint i = 0; i < comparison->changes->len; i++) {
        const CellPair *pair = &g_array_index(comparison->changes, CellPair, i);
        g_hash_table_insert(partners, (gpointer)pair->cells[0], (gpointer)pair->cells[1]);
    }
    g_autoptr(GPtrArray) all = selection_listed(comparison->runs[0]);
    g_autoptr(GPtrArray) kernels = selection_by_kernel(all);
    g_autoptr(Table) table = table_new(4);
    const char *headings[] = {"", comparison->names[0], comparison->names[1], ""};
    for (size_t i = 0; i < G_N_ELEMENTS(headings); i++)
        table_add(table, INK_BOLD, "%s", headings[i]);
    for (guint i = 0; i < kernels->len; i++)
        add_kernel_changes(table, kernels->pdata[i], partners);
    table_write(table, pen, 2, 0);
}

/* "Cells only in run 2: 4 (scan, stencil: llvm@23.1.0).". */
static void write_unpaired(Pen *pen, const Comparison *comparison, int side, const GPtrArray *cells,
                           bool are_failing)
{
    if (cells->len == 0)
        return;
    g_autoptr(GPtrArray) all = selection_listed(comparison->runs[side]);
    g_autofree char *where = selection_describe_with_kernels(cells, all);
    g_autofree char *text = are_failing
                                ? g_strdup_printf("Of those, failing: %u (%s).", cells->len, where)
                                : g_strdup_printf("Cells only in %s: %u (%s).",
                                                  comparison->names[side], cells->len, where);
    pen_paragraph(pen, are_failing ? 4 : 2, are_failing ? INK_BAD : INK_WARNING, text);
}

static void write_counts(Pen *pen, const Comparison *comparison)
{
    pen_write(pen, INK_PLAIN, "  Cells in both: %u differ, %u agree", comparison->changes->len,
              comparison->same);
    if (comparison->other_bits)
        pen_write(pen, INK_PLAIN, " (%u with different output bits)", comparison->other_bits);
    pen_write(pen, INK_PLAIN, ".\n");
    for (int side = 0; side < 2; side++) {
        g_autoptr(GPtrArray) failing = failing_unpaired(comparison, side);
        write_unpaired(pen, comparison, side, comparison->unpaired[side], false);
        write_unpaired(pen, comparison, side, failing, true);
        if (comparison->runs[side]->trimmed)
            pen_write(pen, INK_WARNING, "  'diffkern gc' has dropped the passing kernels of %s.\n",
                      comparison->names[side]);
    }
}

void comparison_write(Pen *pen, const Comparison *comparison)
{
    write_differences(pen, comparison);
    pen_gap(pen);
    pen_write(pen, INK_BOLD, "Verdicts\n");
    if (comparison->changes->len)
        write_changes(pen, comparison);
    write_counts(pen, comparison);
    g_autofree char *text = conclusion(comparison);
    pen_gap(pen);
    pen_paragraph(pen, 0, INK_BOLD, text);
    for (guint i = 0; i < comparison->experiments->len; i++) {
        const Experiment *experiment = &g_array_index(comparison->experiments, Experiment, i);
        pen_gap(pen);
        pen_paragraph(pen, 0, INK_PLAIN, experiment->purpose);
        pen_paragraph(pen, 2, INK_COMMAND, experiment->commands);
    }
}

json_t *comparison_json(const Comparison *comparison)
{
    json_t *differences = json_array();
    for (guint i = 0; i < comparison->differences->len; i++) {
        const Difference *difference = &g_array_index(comparison->differences, Difference, i);
        json_array_append_new(differences,
                              json_pack("{sos[oo]sb}", "name", json_of_text(difference->name),
                                        "values", json_of_text(difference->values[0]),
                                        json_of_text(difference->values[1]), "suspect",
                                        difference->is_suspect));
    }
    json_t *changes = json_array();
    for (guint i = 0; i < comparison->changes->len; i++) {
        const CellPair *pair = &g_array_index(comparison->changes, CellPair, i);
        json_array_append_new(
            changes, json_pack("[oo]", json_of_cell(pair->cells[0]), json_of_cell(pair->cells[1])));
    }
    json_t *experiments = json_array();
    for (guint i = 0; i < comparison->experiments->len; i++) {
        const Experiment *experiment = &g_array_index(comparison->experiments, Experiment, i);
        json_array_append_new(experiments,
                              json_pack("{soso}", "purpose", json_of_text(experiment->purpose),
                                        "commands", json_of_text(experiment->commands)));
    }
    json_t *json = json_pack(
        "{s[oo]sososisis[ii]so}", "runs", json_of_run_header(comparison->runs[0]),
        json_of_run_header(comparison->runs[1]), "differences", differences, "changes", changes,
        "same", comparison->same, "other_bits", comparison->other_bits, "unpaired",
        comparison->unpaired[0]->len, comparison->unpaired[1]->len, "experiments", experiments);
    json_take_text(json, "conclusion", conclusion(comparison));
    return json;
}
