/* Running a kernel's cells and controls until blame has all that it asks for. */
#include "harness/engine/investigate.h"

#include "harness/blame/evidence.h"
#include "support/interrupt.h"

static bool run_unfinished(Session *session, const GPtrArray *cells, GError **error)
{
    g_autoptr(GPtrArray) unfinished = g_ptr_array_new();
    for (guint i = 0; i < cells->len; i++) {
        if (((CellRecord *)cells->pdata[i])->verdict != VERDICT_PASS)
            g_ptr_array_add(unfinished, cells->pdata[i]);
    }
    return session_run(session, unfinished, error);
}

/* A cell that only builds, and never reached its assembler, repeats what another cell says. */
static void drop_idle_builds(GPtrArray *cells)
{
    guint kept = 0;
    for (guint i = 0; i < cells->len; i++) {
        CellRecord *cell = cells->pdata[i];
        if (!cell_record_only_builds(cell) || cell->stage == STAGE_ASSEMBLER || cell->id) {
            cells->pdata[i] = cells->pdata[kept];
            cells->pdata[kept++] = cell;
        }
    }
    g_ptr_array_set_size(cells, (gint)kept);
}

static bool run_controls(Session *session, Plan *plan, GError **error)
{
    while (!interrupt_requested()) {
        GPtrArray *controls = blame_wanted_controls(plan->cells, &plan->witnesses);
        bool any = controls->len > 0;
        bool ran = session_run(session, controls, error);
        g_ptr_array_extend_and_steal(plan->cells, controls);
        if (!ran || !any)
            return ran;
    }
    return true;
}

/* A cell whose other elements are right passes once its strict twin has passed. */
static void settle_undecided(Session *session, const Plan *plan)
{
    g_auto(Evidence) evidence;
    evidence_init(&evidence, plan->cells, plan->witnesses.language);
    for (guint i = 0; i < plan->cells->len; i++) {
        CellRecord *cell = plan->cells->pdata[i];
        if (cell->verdict != VERDICT_UNSUPPORTED || !(cell->flags & CELL_UNDECIDED) ||
            session_decided_nothing(session, cell))
            continue;
        Axes strict = axes_with(cell->axes, AXIS_FP, "strict");
        const CellRecord *twin = evidence_find(&evidence, &strict, cell->variant);
        if (twin && twin->verdict == VERDICT_PASS) {
            g_autofree char *count = cell->detail;
            cell->verdict = VERDICT_PASS;
            cell->detail = g_strconcat(count, "; the same cell passes under --fp strict", nullptr);
        }
    }
}

static void name_first_wrong_step(Session *session, const Job *job, CellRecord *cell)
{
    if (cell->verdict != VERDICT_MISMATCH || job->step_count < 2)
        return;
    unsigned step = 1;
    g_autofree char *entry = nullptr;
    while (!verdict_is_wrong(session_try_steps(session, cell, step, &entry))) {
        if (step++ == job->step_count || interrupt_requested())
            return;
    }
    g_autofree char *plain = cell->detail;
    cell->detail = g_strdup_printf("%s; the first step to diverge is %u of %u (%s)", plain, step,
                                   job->step_count, entry);
}

GPtrArray *investigate(Engine *engine, Plan *plan, const Investigation *options, GError **error)
{
    g_autoptr(Session) session = session_new(engine, plan);
    if (!run_unfinished(session, plan->cells, error))
        return nullptr;
    if (!run_controls(session, plan, error))
        return nullptr;
    settle_undecided(session, plan);
    if (!options->is_shard)
        blame_settle(plan->cells);
    drop_idle_builds(plan->cells);

    const Job *job = plan->job;
    g_autoptr(GPtrArray) findings =
        blame_findings(plan->cells, job->source->language, job->selector);
    for (guint i = 0; i < findings->len; i++) {
        FindingRecord *finding = findings->pdata[i];
        name_first_wrong_step(session, job, (CellRecord *)finding->failing);
        if (!investigate_attach(session, plan, options->disassembler, finding, error))
            return nullptr;
    }
    return g_steal_pointer(&findings);
}
