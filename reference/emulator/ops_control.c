/* Control flow and barriers (PTX ISA 9.7.12 and 9.7.13), which the scheduler runs. */
#include "reference/emulator/machine.h"

SCALAR_HANDLER(unsupported)
{
    exec_unsupported(x, "%s", (const char *)x->op->detail);
}
const Form unsupported_form = {"", "", &unsupported, .kind = FORM_EFFECT};

SCALAR_HANDLER(sync_warp)
{
    if (x->block->race)
        race_warp_sync(x->block->race, x->warp->index, x->s[0]->u32[first_lane(x->mask)]);
}

SCALAR_HANDLER(doze)
{
    worker_poll(x, 0);
}

SCALAR_HANDLER(nothing)
{
}

static bool prepare_barrier(Op *op)
{
    bool reduces = op->destination_count > 0;
    op->mode |=
        (op_has(op, "aligned") || !g_str_has_prefix(op->opcode, "barrier") ? BARRIER_ALIGNED : 0u) |
        (op->source_count > 1 + reduces ? BARRIER_COUNTED : 0u) |
        (op_has(op, "and") ? BARRIER_AND : 0u) | (op_has(op, "or") ? BARRIER_OR : 0u);
    return true;
}

#define CONTROL(spelling, control) {spelling, "", nullptr, FORM_CONTROL, .mode = (control)}
#define BARRIER_AS(spelling, operands, kind)                                                       \
    {spelling,                                                                                     \
     operands,                                                                                     \
     nullptr,                                                                                      \
     FORM_CONTROL,                                                                                 \
     .prepare = prepare_barrier,                                                                   \
     .mode = CONTROL_BARRIER | (kind)}
#define BARRIER(spelling, operands, kind)                                                          \
    BARRIER_AS("bar{.cta}" spelling, operands, kind),                                              \
        BARRIER_AS("barrier{.cta}" spelling "{.aligned}", operands, kind)

const Form control_forms[] = {
    CONTROL("bra{.uni}", CONTROL_BRANCH),
    CONTROL("brx.idx{.uni}", CONTROL_TABLE),
    CONTROL("call{.uni}", CONTROL_CALL),
    CONTROL("ret{.uni}", CONTROL_RETURN),
    CONTROL("exit", CONTROL_EXIT),
    CONTROL("trap", CONTROL_TRAP),
    BARRIER(".sync", "u32 u32?", 0),
    BARRIER(".arrive", "u32 u32", BARRIER_ARRIVES),
    BARRIER(".red.popc.u32", "=T u32 pred", BARRIER_POPC),
    BARRIER(".red.popc.u32", "=T u32 u32 pred", BARRIER_POPC),
    BARRIER(".red(.and|.or).pred", "=T u32 pred", 0),
    BARRIER(".red(.and|.or).pred", "=T u32 u32 pred", 0),
    {"bar.warp.sync", "b32", &sync_warp, .kind = FORM_COLLECTIVE},
    {"nanosleep.u32", "T", &doze, FORM_EFFECT, .min_sm = 70},
    /* Launches never overlap here, and every proxy sees the same memory. */
    {"griddepcontrol(.wait|.launch_dependents)", "", &nothing, FORM_EFFECT, .min_sm = 90},
    {"fence.proxy.async{.global|.shared::cta|.shared::cluster}", "", &nothing, FORM_EFFECT,
     .min_sm = 90},
    {},
};
