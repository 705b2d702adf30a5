/* Grouping failing cells by cause, and choosing the two that a finding shows. */
#include <math.h>
#include <string.h>

#include "harness/blame/evidence.h"

/* How far apart two cells are for a reader of their diff, by the axes on which they differ. */
static const double distances[AXIS_COUNT] = {
    [AXIS_FRONTEND] = 2, [AXIS_OPT] = 3,         [AXIS_BOUNDS] = 10,
    [AXIS_FP] = 8,       [AXIS_HOST_CPU] = 1,    [AXIS_ARCH] = 8,
    [AXIS_PTXAS] = 1,    [AXIS_PTXAS_OPT] = 1.5, [AXIS_ON] = 4,
};

enum {
    OTHER_FAMILY_DISTANCE = 4
};

static double version_of(const char *tool)
{
    return tool ? g_ascii_strtod(tool + strcspn(tool, G_CSET_DIGITS), nullptr) : 0;
}

static double distance(const CellRecord *a, const CellRecord *b)
{
    double sum = 0;
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const char *x = a->axes.value[axis], *y = b->axes.value[axis];
        sum += x != y ? distances[axis] : 0;
        if (axis == AXIS_FRONTEND && axis_value_family(x) != axis_value_family(y))
            sum += OTHER_FAMILY_DISTANCE;
        else if (axis == AXIS_FRONTEND || axis == AXIS_PTXAS)
            sum += fabs(version_of(x) - version_of(y)) / 100;
    }
    return sum;
}

/* Whether `peer` did what `cell` failed to do, with other code. */
static bool succeeds_where(const CellRecord *peer, const CellRecord *cell, Blame blame)
{
    if (peer->variant != VARIANT_PLAIN)
        return false;
    if (cell->stage == STAGE_FRONTEND)
        return !hash_is_none(peer->ptx) && !verdict_is_wrong(peer->verdict);
    if (cell->stage == STAGE_ASSEMBLER)
        return !hash_is_none(peer->cubin) && !verdict_is_wrong(peer->verdict);
    if (peer->verdict != VERDICT_PASS)
        return false;
    if (blame == BLAME_ASSEMBLER)
        return hash_equal(peer->ptx, cell->ptx) && axes_is(&peer->axes, AXIS_ON, "gpu");
    /* A GPU that hides a race is no example of the right code. */
    return blame == BLAME_UNKNOWN || peer->axes.value[AXIS_ON] == cell->axes.value[AXIS_ON];
}

static const CellRecord *nearest_passing(const Evidence *evidence, const CellRecord *cell,
                                         Blame blame)
{
    const GPtrArray *peers = evidence_peers(evidence, cell);
    const CellRecord *nearest = nullptr;
    for (guint i = 0; i < peers->len; i++) {
        const CellRecord *peer = peers->pdata[i];
        if (succeeds_where(peer, cell, blame) &&
            (!nearest || distance(peer, cell) < distance(nearest, cell)))
            nearest = peer;
    }
    return nearest;
}

/* Higher is a better cell to show. A kernel's own fault is clearest unoptimised, and a compiler's
 * is shortest optimised. */
static int merit(const FindingRecord *finding, const CellRecord *cell)
{
    return 16 * (cell->verdict == finding->verdict) + 8 * axes_is(&cell->axes, AXIS_ON, "emu") +
           4 * !(cell->flags & CELL_CONTROL) + 2 * !axes_is(&cell->axes, AXIS_BOUNDS, "on") +
           (cell_is_unoptimised(cell) == (finding->blame == BLAME_KERNEL));
}

/* Sets the verdict, the failing cell and the output from the cells. */
static void summarise(FindingRecord *finding)
{
    finding->verdict = VERDICT_NOT_RUN;
    for (guint i = 0; i < finding->cells->len; i++)
        finding->verdict = MIN(finding->verdict, ((CellRecord *)finding->cells->pdata[i])->verdict);
    const CellRecord *best = finding->cells->pdata[0];
    for (guint i = 1; i < finding->cells->len; i++) {
        const CellRecord *cell = finding->cells->pdata[i];
        int gain = merit(finding, cell) - merit(finding, best);
        /* The newest tool that fails is the one to report. */
        if (!gain)
            gain =
                axis_value_compare(cell->axes.value[AXIS_FRONTEND], best->axes.value[AXIS_FRONTEND])
                    ?: axis_value_compare(cell->axes.value[AXIS_PTXAS],
                                          best->axes.value[AXIS_PTXAS]);
        if (gain > 0)
            best = cell;
    }
    finding->failing = best;
    finding->output = best->output;
}

/* An assembler is accused of a flaky result only beside a mismatch, of which that is a part. */
static Verdict lasting_verdict(const FindingRecord *finding)
{
    bool is_part = finding->blame == BLAME_ASSEMBLER && finding->verdict == VERDICT_FLAKY;
    return is_part ? VERDICT_MISMATCH : finding->verdict;
}

static bool same_fingerprint(const FindingRecord *a, const FindingRecord *b)
{
    return a->blame == b->blame && a->family == b->family &&
           lasting_verdict(a) == lasting_verdict(b) && a->output == b->output;
}

/* One release that fails in several ways has one bug, as far as the evidence goes. Releases are
 * joined later, if they fail alike. */
static void add_to_group(GPtrArray *groups, GHashTable *index, const CellRecord *cell, Cause cause)
{
    int axis = cause_tool_axis(cause, cell);
    const char *tool = axis < AXIS_COUNT ? cell->axes.value[axis] : nullptr;
    Blame blame = cause_blame(cause);
    char *key = g_strdup_printf("%d %s %d", (int)blame, tool ?: "",
                                verdict_is_wrong(cell->verdict) ? -1 : (int)cell->verdict);
    FindingRecord *group = g_hash_table_lookup(index, key);
    if (!group) {
        group = finding_record_new(cell->kernel);
        group->blame = blame;
        group->family = axis == AXIS_PTXAS ? g_intern_string("ptxas") : axis_value_family(tool);
        g_ptr_array_add(groups, group);
    }
    g_hash_table_insert(index, key, group);
    g_ptr_array_add(group->cells, (CellRecord *)cell);
}

static GPtrArray *group_cells(const Evidence *evidence)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)finding_record_free);
    g_autoptr(GHashTable) index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GHashTable) added = g_hash_table_new(nullptr, nullptr);
    for (guint i = 0; i < evidence->cells->len; i++) {
        const CellRecord *cell = evidence->cells->pdata[i];
        if (cell->verdict == VERDICT_PASS || !cell_needs_explaining(evidence, cell))
            continue;
        Attribution attribution = attribute(evidence, cell);
        if (attribution.cause == CAUSE_NONE)
            continue;
        /* The cell that shows the cause belongs to the finding, even if it is a control. */
        Axes same_ptx = axes_emulated(cell->axes);
        const CellRecord *members[] = {
            cell,
            cell->stage == STAGE_LAUNCH ? evidence_find(evidence, &same_ptx, VARIANT_PLAIN)
                                        : nullptr,
            cause_blame(attribution.cause) == BLAME_KERNEL ? attribution.proof : nullptr,
        };
        for (size_t m = 0; m < G_N_ELEMENTS(members); m++) {
            const CellRecord *member = members[m];
            bool joins = member == cell || (member && (member->flags & CELL_CONTROL) &&
                                            verdict_is_wrong(member->verdict));
            if (joins && g_hash_table_add(added, (CellRecord *)member))
                add_to_group(groups, index, member, attribution.cause);
        }
    }
    return groups;
}

static void join_equal_fingerprints(GPtrArray *groups)
{
    for (guint i = 0; i < groups->len; i++)
        summarise(groups->pdata[i]);
    for (guint i = 0; i < groups->len; i++) {
        FindingRecord *finding = groups->pdata[i];
        for (guint j = groups->len; j-- > i + 1;) {
            const FindingRecord *other = groups->pdata[j];
            if (same_fingerprint(finding, other)) {
                g_ptr_array_extend(finding->cells, other->cells, nullptr, nullptr);
                g_ptr_array_remove_index(groups, j);
            }
        }
        summarise(finding);
    }
}

static int compare_cells(const void *a, const void *b)
{
    const CellRecord *x = *(const CellRecord *const *)a, *y = *(const CellRecord *const *)b;
    return axes_compare(&x->axes, &y->axes) ?: (int)x->variant - (int)y->variant;
}

GPtrArray *blame_findings(const GPtrArray *cells, Language language, const char *selector)
{
    /* Sorted, so that the order in which cells ran or were merged cannot change the wording. */
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    g_ptr_array_extend(sorted, (GPtrArray *)cells, nullptr, nullptr);
    g_ptr_array_sort(sorted, compare_cells);
    g_auto(Evidence) evidence;
    evidence_init(&evidence, sorted, language);
    evidence.is_generated = g_str_has_prefix(selector, "--target ");

    GPtrArray *findings = group_cells(&evidence);
    join_equal_fingerprints(findings);
    for (guint i = 0; i < findings->len; i++) {
        FindingRecord *finding = findings->pdata[i];
        finding->passing = nearest_passing(&evidence, finding->failing, finding->blame);
        finding_describe(finding, &evidence, selector);
    }
    return findings;
}
