/* Scheduling a warp's strands. The deepest call runs first, and within it the earliest op, which
 * brings diverged lanes together again (see flow.c). A strand that spins gives way to the others,
 * so every thread makes progress, as on sm_70 and later. */
#include <string.h>

#include "reference/emulator/machine.h"

enum {
    /* A loop that polls nothing gives way this rarely, as its lanes may not meet again. */
    SLICES_BETWEEN_YIELDS = 64
};

void warp_add_strand(Warp *warp, Strand strand)
{
    if (!strand.lanes)
        return;
    for (uint32_t i = 0; i < warp->strand_count; i++) {
        Strand *other = &warp->strands[i];
        if (other->op == strand.op && other->frame == strand.frame &&
            other->state == strand.state && other->key == strand.key) {
            other->lanes |= strand.lanes;
            other->yielded &= strand.yielded;
            return;
        }
    }
    warp->strands[warp->strand_count++] = strand;
}

Strand warp_take_strand(Warp *warp, uint32_t index)
{
    Strand strand = warp->strands[index];
    warp->strands[index] = warp->strands[--warp->strand_count];
    return strand;
}

uint32_t lanes_alike(const Register *reg, unsigned width, uint32_t lanes)
{
    uint32_t first = first_lane(lanes), alike = 0;
    if (width > 32) {
        FOR_LANES (lane, lanes)
            alike |= (uint32_t)(reg->u64[lane] == reg->u64[first]) << lane;
        return alike;
    }
    uint32_t differences = 0;
    EACH_LANE (lane)
        differences |= reg->u32[lane] ^ reg->u32[first];
    if (!differences)
        return lanes;
    FOR_LANES (lane, lanes)
        alike |= (uint32_t)(reg->u32[lane] == reg->u32[first]) << lane;
    return alike;
}

static bool runs_before(const Strand *a, const Strand *b)
{
    if (a->frame->depth != b->frame->depth)
        return a->frame->depth > b->frame->depth;
    return a->op->site < b->op->site;
}

/* Takes the next strand to run, with all that are at the same op. `limit` gets the op at which it
 * could meet another. */
static bool take_next(Warp *warp, Strand *strand, const Op **limit)
{
    const Strand *best = nullptr;
    for (const Strand *s = warp->strands; s < warp->strands + warp->strand_count; s++) {
        if (s->state == STRAND_READY && !s->yielded && (!best || runs_before(s, best)))
            best = s;
    }
    if (!best)
        return false;
    *strand = warp_take_strand(warp, (uint32_t)(best - warp->strands));
    *limit = nullptr;
    for (uint32_t i = warp->strand_count; i-- > 0;) {
        const Strand *other = &warp->strands[i];
        if (other->state != STRAND_READY || other->frame != strand->frame)
            continue;
        if (other->op == strand->op)
            strand->lanes |= warp_take_strand(warp, i).lanes;
        else if (other->op > strand->op && (!*limit || other->op < *limit))
            *limit = other->op;
    }
    return true;
}

/* A loop spins if a turn of it polled the same addresses as the last, and nothing changed. */
static void jump(Exec *x, Strand strand, uint32_t lanes, const Op *target)
{
    Worker *worker = worker_of(x);
    if (!lanes)
        return;
    if (target <= strand.op && worker->polled) {
        uint64_t poll = worker->polled + worker->changes * 0x9e3779b97f4a7c15u;
        strand.yielded = poll == strand.last_poll;
        strand.last_poll = poll;
        worker->polled = 0;
    }
    strand.lanes = lanes;
    strand.op = target;
    warp_add_strand(x->warp, strand);
}

static void jump_by_table(Exec *x, Strand strand)
{
    const BranchTable *table = strand.op->detail;
    if (!exec_use_register(x, x->s[0], 32, strand.lanes, RACE_USE_BRANCH, "a branch's index"))
        return;
    FOR_LANES (lane, strand.lanes) {
        if (x->s[0]->u32[lane] >= table->count) {
            exec_fault(x, lane, "a branch to entry %u of a list of %u", x->s[0]->u32[lane],
                       table->count);
            return;
        }
    }
    for (uint32_t rest = strand.lanes, lanes; rest; rest &= ~lanes) {
        lanes = lanes_alike(x->s[0], 32, rest);
        jump(x, strand, lanes, table->targets[x->s[0]->u32[first_lane(lanes)]]);
    }
}

static void exit_lanes(Exec *x, Strand strand)
{
    Warp *warp = x->warp;
    copies_finish(x, strand.lanes);
    frame_exit(x, strand.frame, strand.lanes);
    warp->alive &= ~strand.lanes;
    worker_of(x)->changes++;
    if (warp->alive) {
        collective_check_warp(x);
        barrier_check_warp(x);
    } else {
        x->block->alive &= ~(1u << warp->index);
        barrier_check_block(x);
    }
}

static void arrive_at_barrier(Exec *x, Strand strand)
{
    uint32_t lane = first_lane(strand.lanes);
    for (unsigned i = 0; i < (strand.op->mode & BARRIER_COUNTED ? 2 : 1); i++)
        exec_require(x, i, strand.lanes, "a barrier's number or count");
    strand.state = STRAND_AT_BARRIER;
    strand.key = x->s[0]->u32[lane];
    if (strand.key >= RACE_BARRIERS)
        exec_fault(x, lane, "there is no barrier %u", strand.key);
    else if (lanes_alike(x->s[0], 32, strand.lanes) != strand.lanes)
        exec_fault(x, lane, "the lanes of a warp name different barriers");
    if (x->stopped)
        return;
    warp_add_strand(x->warp, strand);
    barrier_check_warp(x);
}

static void trap(Exec *x)
{
    const GString *printed = x->block->printed;
    g_autofree char *text = g_strchomp(g_strdup(printed ? printed->str : ""));
    const char *newline = strrchr(text, '\n');
    if (*text)
        exec_fault(x, first_lane(x->mask), "a trap after printing \"%.200s\"",
                   newline ? newline + 1 : text);
    else
        exec_fault(x, first_lane(x->mask), "a trap");
}

static void run_control(Exec *x, Strand strand)
{
    switch ((Control)(strand.op->mode & CONTROL_MASK)) {
    case CONTROL_BRANCH:
        jump(x, strand, strand.lanes, strand.op->target);
        break;
    case CONTROL_TABLE:
        jump_by_table(x, strand);
        break;
    case CONTROL_CALL:
        call_enter(x, strand);
        break;
    case CONTROL_RETURN:
        call_return(x, strand);
        break;
    case CONTROL_EXIT:
        exit_lanes(x, strand);
        break;
    case CONTROL_TRAP:
        trap(x);
        break;
    case CONTROL_BARRIER:
        arrive_at_barrier(x, strand);
        break;
    case CONTROL_MASK:
        g_assert_not_reached();
    }
}

/* Runs the op that ends the strand's basic block, and puts its lanes back among the warp's. */
static void end_block(Exec *x, Strand strand)
{
    const Op *op = strand.op;
    x->block->steps += op->cost;
    if (op->guard.type != PTX_NO_TYPE) {
        if (!exec_use_register(x, exec_register(x, op->guard), 1, strand.lanes, RACE_USE_BRANCH,
                               "a branch's condition"))
            return;
        x->mask = exec_guard(x);
        jump(x, strand, strand.lanes & ~x->mask, op->next);
        strand.lanes = x->mask;
        if (!strand.lanes)
            return;
    }
    if (op->path == PATH_BRANCH) {
        jump(x, strand, strand.lanes, op->target);
        return;
    }
    exec_bind(x);
    if (op->form->kind == FORM_COLLECTIVE)
        collective_arrive(x, strand);
    else
        run_control(x, strand);
}

/* Ends a round of the strands. False if none had given way. */
static bool wake_yielded(Exec *x)
{
    bool any = false;
    for (Strand *s = x->warp->strands; s < x->warp->strands + x->warp->strand_count; s++) {
        if (s->yielded && s->state == STRAND_READY && !any) {
            exec_enter(x, s);
            any = true;
        }
        s->yielded = false;
    }
    return any;
}

Turn warp_run(Exec *x)
{
    Worker *worker = worker_of(x);
    Warp *warp = x->warp;
    uint64_t polls = worker->polls;
    worker->polled = 0;
    Strand strand;
    for (const Op *limit; take_next(warp, &strand, &limit);) {
        exec_enter(x, &strand);
        if (x->block->steps >= worker->slice_end) {
            strand.yielded = polls != worker->polls || ++warp->slices % SLICES_BETWEEN_YIELDS == 0;
            warp_add_strand(warp, strand);
            return TURN_BUSY;
        }
        x->op = strand.op = interpret(x, &strand, limit);
        strand.lanes = x->mask;
        if (!x->stopped)
            end_block(x, strand);
        if (x->stopped)
            return TURN_ENDED;
    }
    bool had_turn = polls != worker->polls;
    if (wake_yielded(x))
        return had_turn ? TURN_SPINNING : TURN_BUSY;
    return warp->alive ? TURN_BLOCKED : TURN_ENDED;
}
