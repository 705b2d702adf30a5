/* The control cells that the rules need, and the verdicts that other cells correct. */
#include <string.h>

#include "harness/blame/evidence.h"

typedef struct {
    const Evidence *evidence;
    const Witnesses *witnesses;
    const CellRecord *cell; /* the one that is being explained */
    GPtrArray *wanted;
    GHashTable *known; /* the flags and variant of each control that was asked for */
} Inquiry;

/* The cell, if it is there; if not, it is asked for. */
static const CellRecord *want(Inquiry *inquiry, Axes axes, Variant variant)
{
    const CellRecord *there = evidence_find(inquiry->evidence, &axes, variant);
    if (there)
        return there;
    g_autofree char *flags = axes_to_flags(&axes);
    if (g_hash_table_add(inquiry->known, g_strconcat(variant_names[variant], flags, nullptr))) {
        CellRecord *control = cell_record_new(inquiry->cell->kernel, &axes);
        control->variant = variant;
        control->flags = CELL_CONTROL;
        g_ptr_array_add(inquiry->wanted, control);
    }
    return nullptr;
}

static const char *family_of(const GPtrArray *tools, guint index)
{
    return index < tools->len ? axis_value_family(tools->pdata[index]) : nullptr;
}

/* The same cell under the oldest and the newest tool of each family. A bug that both have is
 * rarely missing in between, and `bisect` tries the rest. */
static void want_other_tools(Inquiry *inquiry, Axes axes, Axis axis)
{
    const GPtrArray *tools =
        axis == AXIS_FRONTEND ? inquiry->witnesses->frontends : inquiry->witnesses->ptxas;
    for (guint i = 0; i < tools->len; i++) {
        const char *family = family_of(tools, i);
        bool at_end = i == 0 || i + 1 == tools->len;
        if (at_end || (axis == AXIS_FRONTEND &&
                       (family != family_of(tools, i - 1) || family != family_of(tools, i + 1)))) {
            Axes other = axes_with(axes, axis, tools->pdata[i]);
            if (strcmp(family, "nvrtc") == 0 && !axes_is(&other, AXIS_OPT, "0"))
                other = axes_with(other, AXIS_OPT, "3");
            want(inquiry, other, VARIANT_PLAIN);
        }
    }
}

/* From the newest clang down, until one can build and run the kernel with its checks. */
static void want_ub_checks(Inquiry *inquiry, Axes unoptimised)
{
    const GPtrArray *frontends = inquiry->witnesses->frontends;
    for (guint i = frontends->len; i-- > 0;) {
        if (strcmp(family_of(frontends, i), "llvm") != 0)
            continue;
        Axes axes = axes_with(unoptimised, AXIS_FRONTEND, frontends->pdata[i]);
        want(inquiry, axes, VARIANT_PLAIN);
        const CellRecord *checked = want(inquiry, axes, VARIANT_UB_CHECKS);
        if (!checked || checked->stage != STAGE_FRONTEND)
            return;
    }
}

static void want_unoptimised(Inquiry *inquiry, Axes same_ptx)
{
    Axes unoptimised = axes_with(same_ptx, AXIS_OPT, "0");
    want(inquiry, unoptimised, VARIANT_PLAIN);
    want_other_tools(inquiry, unoptimised, AXIS_FRONTEND);
    if (inquiry->witnesses->language == LANGUAGE_CUDA)
        want_ub_checks(inquiry, unoptimised);
}

/* What could excuse a front end that seems to be at fault. */
static void want_excuses(Inquiry *inquiry, Axes same_ptx)
{
    if (!cell_is_unoptimised(inquiry->cell))
        want(inquiry, same_ptx, VARIANT_NO_ALIASING);
    if (inquiry->witnesses->language == LANGUAGE_IR)
        want_ub_checks(inquiry, axes_with(same_ptx, AXIS_OPT, "0"));
    if (axes_is(&same_ptx, AXIS_FP, "fast"))
        want(inquiry, axes_with(same_ptx, AXIS_FP, "default"), VARIANT_PLAIN);
}

static void want_other_levels(Inquiry *inquiry)
{
    want(inquiry, axes_with(inquiry->cell->axes, AXIS_PTXAS_OPT, "0"), VARIANT_PLAIN);
    want(inquiry, axes_with(inquiry->cell->axes, AXIS_PTXAS_OPT, "3"), VARIANT_PLAIN);
}

static void want_for_wrong_result(Inquiry *inquiry)
{
    const CellRecord *cell = inquiry->cell;
    Axes same_ptx = axes_emulated(cell->axes);
    const CellRecord *emulated = want(inquiry, same_ptx, VARIANT_PLAIN);
    want_unoptimised(inquiry, same_ptx);
    if (cell->flags & CELL_HOSTS_DIFFER)
        want(inquiry, axes_with(cell->axes, AXIS_HOST_CPU, "baseline"), VARIANT_PLAIN);
    if (!emulated || inquiry->wanted->len)
        return;

    /* The dearer controls wait until the cheap ones have failed to convict the kernel. */
    Cause cause = attribute(inquiry->evidence, cell).cause;
    bool suspects_frontend = cause == CAUSE_FRONTEND || cause == CAUSE_SOURCE_UNCHECKED ||
                             cause == CAUSE_OTHER_CODE || cause == CAUSE_INLINE_ASM;
    if (suspects_frontend || cause == CAUSE_NO_WITNESS)
        want_other_tools(inquiry, same_ptx, AXIS_FRONTEND);
    if (suspects_frontend)
        want_excuses(inquiry, same_ptx);
    if (cause == CAUSE_EVERY_ASSEMBLER) {
        want_other_levels(inquiry);
        want_other_tools(inquiry, cell->axes, AXIS_PTXAS);
    }
    if (cause == CAUSE_NOT_EMULATED)
        want_other_tools(inquiry, cell->axes, AXIS_FRONTEND);
}

static void want_for_failed_build(Inquiry *inquiry)
{
    const CellRecord *cell = inquiry->cell;
    want_other_tools(inquiry, cell->axes,
                     cell->stage == STAGE_FRONTEND ? AXIS_FRONTEND : AXIS_PTXAS);
    if (cell->stage == STAGE_ASSEMBLER)
        want(inquiry, axes_with(cell->axes, AXIS_PTXAS_OPT, "0"), VARIANT_PLAIN);
}

static bool is_undecided(const CellRecord *cell)
{
    return cell->verdict == VERDICT_UNSUPPORTED && (cell->flags & CELL_UNDECIDED);
}

/* Controls are not explained in turn, but for the strict twin of an undecided cell, which is
 * judged in that cell's place. */
static bool stands_in(const Evidence *evidence, const CellRecord *control)
{
    const GPtrArray *peers = evidence_peers(evidence, control);
    if (!axes_is(&control->axes, AXIS_FP, "strict") || control->variant != VARIANT_PLAIN)
        return false;
    for (guint i = 0; i < peers->len; i++) {
        const CellRecord *peer = peers->pdata[i];
        if ((peer->flags & CELL_UNDECIDED) && !(peer->flags & CELL_CONTROL) &&
            cells_differ_on(peer, control) == AXIS_BIT(AXIS_FP))
            return true;
    }
    return false;
}

bool cell_needs_explaining(const Evidence *evidence, const CellRecord *cell)
{
    return !(cell->flags & CELL_CONTROL) || stands_in(evidence, cell);
}

static void want_for_verdict(Inquiry *inquiry)
{
    const CellRecord *cell = inquiry->cell;
    if (is_undecided(cell))
        want(inquiry, axes_with(cell->axes, AXIS_FP, "strict"), VARIANT_PLAIN);
    else if (cell->verdict == VERDICT_COMPILER_CRASH || cell->verdict == VERDICT_COMPILE_ERROR)
        want_for_failed_build(inquiry);
    else if (verdict_is_wrong(cell->verdict) && cell->stage == STAGE_LAUNCH)
        want_for_wrong_result(inquiry);
}

static void want_in_advance(Inquiry *inquiry)
{
    const CellRecord *cell = inquiry->cell;
    if (cell->verdict != VERDICT_NOT_RUN) {
        want_for_verdict(inquiry);
        return;
    }
    want_unoptimised(inquiry, axes_emulated(cell->axes));
    want_excuses(inquiry, axes_emulated(cell->axes));
    want_other_levels(inquiry);
}

static GPtrArray *inquire(const GPtrArray *cells, const Witnesses *witnesses,
                          void (*ask)(Inquiry *))
{
    g_auto(Evidence) evidence;
    evidence_init(&evidence, cells, witnesses->language);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    Inquiry inquiry = {.evidence = &evidence,
                       .witnesses = witnesses,
                       .wanted = g_ptr_array_new_with_free_func((GDestroyNotify)cell_record_free),
                       .known = known};
    for (guint i = 0; i < cells->len; i++) {
        inquiry.cell = cells->pdata[i];
        if (inquiry.cell->verdict != VERDICT_PASS && cell_needs_explaining(&evidence, inquiry.cell))
            ask(&inquiry);
    }
    return inquiry.wanted;
}

GPtrArray *blame_wanted_controls(const GPtrArray *cells, const Witnesses *witnesses)
{
    return inquire(cells, witnesses, want_for_verdict);
}

GPtrArray *blame_possible_controls(const GPtrArray *cells, const Witnesses *witnesses)
{
    return inquire(cells, witnesses, want_in_advance);
}

static void revise(CellRecord *cell, Verdict verdict, const char *detail)
{
    g_free(cell->detail);
    cell->verdict = verdict;
    cell->detail = g_strdup(detail);
}

static bool passes_on_gpu(const Evidence *evidence, const CellRecord *cell)
{
    const GPtrArray *peers = evidence_peers(evidence, cell);
    for (guint i = 0; i < peers->len; i++) {
        const CellRecord *peer = peers->pdata[i];
        if (peer->verdict == VERDICT_PASS && axes_is(&peer->axes, AXIS_ON, "gpu") &&
            hash_equal(peer->ptx, cell->ptx))
            return true;
    }
    return false;
}

void blame_settle(GPtrArray *cells)
{
    g_auto(Evidence) evidence;
    evidence_init(&evidence, cells, LANGUAGE_CUDA);
    bool only_the_anchor = true;
    for (guint i = 0; i < cells->len; i++) {
        const CellRecord *cell = cells->pdata[i];
        only_the_anchor &= !verdict_is_checked(cell->verdict) || (cell->flags & CELL_IS_ANCHOR);
    }
    for (guint i = 0; i < cells->len; i++) {
        CellRecord *cell = cells->pdata[i];
        if (only_the_anchor && cell->verdict == VERDICT_PASS)
            revise(cell, VERDICT_NOT_RUN,
                   "it ran cleanly, but with no reference one build alone checks nothing");
        if (cell->verdict == VERDICT_HANG && axes_is(&cell->axes, AXIS_ON, "emu") &&
            cell->stage == STAGE_LAUNCH && passes_on_gpu(&evidence, cell))
            revise(cell, VERDICT_UNSUPPORTED,
                   "it ends on the GPU, but not within the emulator's --step-budget");
    }
}
