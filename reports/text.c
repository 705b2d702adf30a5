/* Runs and findings for a terminal. */
#include "reports/text.h"

#include <inttypes.h>

#include "reports/describe.h"
#include "reports/grid.h"
#include "reports/selection.h"

enum {
    REASON_LIMIT = 15
};

static void write_title(Pen *pen, const FindingRecord *finding)
{
    g_autofree char *fingerprint = describe_fingerprint(finding);
    g_autofree char *state = describe_state(finding);
    pen_write(pen, INK_BOLD, "Finding %" PRId64 ", %s: %s", finding->id, finding->kernel,
              fingerprint);
    pen_write(pen, pen_state_ink(finding->state), " [%s]", state);
    pen_write(pen, INK_PLAIN, "\n");
}

void text_write_finding(Pen *pen, const FindingRecord *finding)
{
    pen_gap(pen);
    write_title(pen, finding);
    pen_paragraph(pen, 2, INK_PLAIN, finding->summary);
    if (finding->failing)
        pen_field(pen, "what", INK_PLAIN, finding->failing->detail);
    pen_field(pen, "evidence", INK_PLAIN, finding->evidence);
    pen_field(pen, "note", INK_PLAIN, finding->note);
    pen_field(pen, "link", INK_PLAIN, finding->link);
    pen_field(pen, "rerun", INK_COMMAND, finding->rerun);
    pen_field(pen, "decide", INK_COMMAND, finding->experiment);
}

static void add_element(Table *table, ValueType type, uint64_t bits, bool unwritten)
{
    g_autofree char *decimal = describe_element(type, bits, unwritten);
    g_autofree char *hex = describe_bits(type, bits);
    table_add(table, INK_PLAIN, "%s", decimal);
    table_add(table, INK_FAINT, "%s", unwritten ? "" : hex);
}

void text_write_mismatch(Pen *pen, const Mismatch *mismatch)
{
    static const char *const headings[] = {"index", "expected", "", "actual", ""};
    bool has_bound = value_is_float(mismatch->type);
    pen_gap(pen);
    pen_write(pen, INK_BOLD, "Wrong elements of %s (%s): %" PRIu64 " of %" PRIu64 "\n",
              mismatch->output, value_type_names[mismatch->type], mismatch->wrong, mismatch->count);
    g_autoptr(Table) table = table_new(G_N_ELEMENTS(headings) + has_bound);
    for (size_t i = 0; i < G_N_ELEMENTS(headings); i++)
        table_add(table, INK_FAINT, "%s", headings[i]);
    if (has_bound)
        table_add(table, INK_FAINT, "allowed");
    for (unsigned i = 0; i < mismatch->sample_count; i++) {
        const WrongElement *wrong = &mismatch->samples[i];
        table_add(table, INK_PLAIN, "%" PRIu64, wrong->index);
        add_element(table, mismatch->type, wrong->expected, wrong->expected_unwritten);
        add_element(table, mismatch->type, wrong->actual, wrong->actual_unwritten);
        if (has_bound)
            table_add(table, INK_PLAIN, "%.2g", wrong->bound);
    }
    table_write(table, pen, 2, 0);
}

void text_write_environment(Pen *pen, const RunRecord *run)
{
    g_autoptr(GPtrArray) keys = describe_environment_keys(run);
    g_autofree char *time = describe_time(run->started);
    pen_gap(pen);
    pen_write(pen, INK_BOLD, "Run %" PRId64 ", %s\n", run->id, time);
    g_autoptr(Table) table = table_new(2);
    for (guint i = 0; i < keys->len; i++) {
        table_add(table, INK_FAINT, "%s", (char *)keys->pdata[i]);
        table_add(table, INK_PLAIN, "%s",
                  (char *)g_hash_table_lookup(run->environment, keys->pdata[i]));
    }
    table_write(table, pen, 2, 0);
}

static void write_findings(Pen *pen, const RunRecord *run)
{
    for (FindingState state = 0; state < FINDING_FIXED; state++) {
        for (guint i = 0; i < run->findings->len; i++) {
            const FindingRecord *finding = run->findings->pdata[i];
            if (finding->state != state)
                continue;
            text_write_finding(pen, finding);
            pen_command(pen, "more", "show %" PRId64, finding->id);
        }
    }
    pen_gap(pen);
    for (guint i = 0; i < run->fixed->len; i++)
        write_title(pen, run->fixed->pdata[i]);
}

static void write_reasons(Pen *pen, const RunRecord *run)
{
    g_autoptr(GPtrArray) reasons = selection_reasons(run);
    if (reasons->len == 0)
        return;
    pen_gap(pen);
    pen_write(pen, INK_BOLD, "Not checked\n");
    for (guint i = 0; i < MIN(reasons->len, REASON_LIMIT); i++) {
        const Reason *reason = reasons->pdata[i];
        pen_write(pen, pen_verdict_ink(reason->verdict), "  %u %s", reason->cells->len,
                  verdict_names[reason->verdict]);
        pen_write(pen, INK_PLAIN, "  %s\n", reason->where);
        pen_paragraph(pen, 4, INK_PLAIN, reason->text);
        const CellRecord *first = reason->cells->pdata[0];
        if (reason->verdict == VERDICT_COMPILE_ERROR && !hash_is_none(first->log))
            pen_command(pen, "  log", "show --cell %" PRId64, first->id);
    }
    if (reasons->len > REASON_LIMIT) {
        pen_write(pen, INK_PLAIN, "  and %u more reasons\n", reasons->len - REASON_LIMIT);
        pen_command(pen, "  all", "list --cells --run %" PRId64, run->id);
    }
}

char *text_of_run(const RunRecord *run, const TextOptions *options)
{
    Pen pen = pen_start(options);
    write_findings(&pen, run);
    grid_write(&pen, run);
    write_reasons(&pen, run);
    pen_gap(&pen);
    g_autoptr(GPtrArray) caveats = describe_caveats(run);
    for (guint i = 0; i < caveats->len; i++)
        pen_paragraph(&pen, 0, INK_WARNING, caveats->pdata[i]);
    g_autofree char *totals = describe_totals(run);
    pen_write(&pen, INK_BOLD, "Run %" PRId64 ", %.1f s. %s.", run->id, run->seconds, totals);
    pen_write(&pen, INK_PLAIN, "\n");
    return pen_finish(&pen);
}
