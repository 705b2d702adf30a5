/* Queries over one kernel's cells. */
#include "harness/blame/evidence.h"

#include <string.h>

void evidence_init(Evidence *evidence, const GPtrArray *cells, Language language)
{
    *evidence = (Evidence){.cells = cells,
                           .language = language,
                           .by_seed = g_hash_table_new_full(nullptr, nullptr, nullptr,
                                                            (GDestroyNotify)g_ptr_array_unref)};
    for (guint i = 0; i < cells->len; i++) {
        CellRecord *cell = cells->pdata[i];
        char *seed = (char *)cell->axes.value[AXIS_SEED];
        if (!g_hash_table_contains(evidence->by_seed, seed))
            g_hash_table_insert(evidence->by_seed, seed, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(evidence->by_seed, seed), cell);
    }
}

void evidence_clear(Evidence *evidence)
{
    g_clear_pointer(&evidence->by_seed, g_hash_table_unref);
}

const GPtrArray *evidence_peers(const Evidence *evidence, const CellRecord *cell)
{
    return g_hash_table_lookup(evidence->by_seed, cell->axes.value[AXIS_SEED]);
}

static unsigned axes_differ_on(const Axes *a, const Axes *b)
{
    unsigned differing = 0;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        differing |= a->value[axis] != b->value[axis] ? AXIS_BIT(axis) : 0;
    return differing;
}

const CellRecord *evidence_find(const Evidence *evidence, const Axes *axes, Variant variant)
{
    const GPtrArray *peers = g_hash_table_lookup(evidence->by_seed, axes->value[AXIS_SEED]);
    for (guint i = 0; peers && i < peers->len; i++) {
        const CellRecord *cell = peers->pdata[i];
        if (cell->variant == variant && !axes_differ_on(&cell->axes, axes))
            return cell;
    }
    return nullptr;
}

unsigned cells_differ_on(const CellRecord *a, const CellRecord *b)
{
    return axes_differ_on(&a->axes, &b->axes);
}

Axes axes_emulated(Axes axes)
{
    axes.value[AXIS_PTXAS] = axes.value[AXIS_PTXAS_OPT] = nullptr;
    return axes_with(axes, AXIS_ON, "emu");
}

bool cell_is_witness(const CellRecord *cell)
{
    return cell->variant == VARIANT_PLAIN && cell->stage == STAGE_LAUNCH &&
           verdict_is_checked(cell->verdict);
}

bool cell_is_unoptimised(const CellRecord *cell)
{
    return !cell->axes.value[AXIS_OPT] || axes_is(&cell->axes, AXIS_OPT, "0");
}

/* The detail is all that a stored cell keeps of its fault. */
FaultKind cell_fault_kind(const CellRecord *cell)
{
    if (cell->verdict != VERDICT_FAULT || !cell->detail || !axes_is(&cell->axes, AXIS_ON, "emu"))
        return FAULT_OTHER;
    if (g_str_has_prefix(cell->detail, "a trap"))
        return FAULT_TRAP;
    if (g_str_has_prefix(cell->detail, "an uninitialised"))
        return FAULT_UNINITIALISED;
    /* An optimiser turns a local array that nothing writes into a constant of this name. */
    bool is_local = strstr(cell->detail, " at the stack") || strstr(cell->detail, " at __const_");
    return is_local && g_str_has_prefix(cell->detail, "an out-of-bounds") ? FAULT_PAST_STACK
                                                                          : FAULT_OTHER;
}

bool evidence_has_control(const Evidence *evidence, const CellRecord *cell, Variant variant)
{
    const GPtrArray *peers = evidence_peers(evidence, cell);
    for (guint i = 0; i < peers->len; i++) {
        const CellRecord *peer = peers->pdata[i];
        if (peer->variant == variant && verdict_is_checked(peer->verdict))
            return true;
    }
    return false;
}
