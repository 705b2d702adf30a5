/* Named barriers (PTX ISA 9.7.13.1). A warp arrives when all its living lanes have, and counts as
 * 32 threads. A barrier of the whole block does not wait for warps that have exited. */
#include "reference/emulator/machine.h"

static const Register *source_of(const Exec *x, const Strand *strand, unsigned index)
{
    Slot slot = strand->op->sources[index];
    const Register *bank = slot.bank == BANK_FRAME ? strand->frame->registers : x->banks[slot.bank];
    return &bank[slot_index(slot)];
}

static bool reduces(const Op *op)
{
    return op->mode & (BARRIER_POPC | BARRIER_AND | BARRIER_OR);
}

static void vote(const Exec *x, const Strand *strand, Barrier *barrier)
{
    const Register *predicate = source_of(x, strand, strand->op->source_count - 1u);
    FOR_LANES (lane, strand->lanes) {
        Datum datum = register_get(predicate, lane, 1);
        barrier->votes += (uint32_t)datum.bits;
        barrier->voters++;
        barrier->taint.marks |= x->checked ? datum.marks : 0;
        if (datum.marks & MARK_SUSPECT)
            barrier->taint.origin = datum.origin;
    }
}

static void deliver_votes(const Strand *strand, const Barrier *barrier)
{
    uint32_t mode = strand->op->mode;
    Datum result = barrier->taint;
    result.suspect_bits = UINT32_MAX;
    result.bits = mode & BARRIER_POPC  ? barrier->votes
                  : mode & BARRIER_AND ? barrier->votes == barrier->voters
                                       : barrier->votes > 0;
    Register *to = &strand->frame->registers[slot_index(strand->op->destinations[0])];
    FOR_LANES (lane, strand->lanes)
        register_put(to, lane, 32, result);
}

static void release_warp(Warp *warp, const Barrier *barrier)
{
    for (uint32_t i = 0; i < warp->strand_count; i++) {
        Strand *strand = &warp->strands[i];
        if (reduces(strand->op))
            deliver_votes(strand, barrier);
        *strand = (Strand){.op = strand->op->next, .frame = strand->frame, .lanes = strand->lanes};
    }
}

static void check_barrier(Exec *x, uint32_t number)
{
    Block *block = x->block;
    Barrier *barrier = &block->barriers[number];
    bool all_wait = barrier->waiting && barrier->waiting == block->alive;
    bool is_whole =
        !barrier->threads || barrier->threads == x->machine->launch.warp_count * WARP_LANES;
    bool is_full = barrier->threads && barrier->arrivals * WARP_LANES >= barrier->threads;
    if (!is_full && !(is_whole && all_wait))
        return;
    uint32_t waiting[BLOCK_THREAD_LIMIT / WARP_LANES] = {};
    FOR_LANES (warp, barrier->waiting) {
        waiting[warp] = block->warps[warp].alive;
        release_warp(&block->warps[warp], barrier);
    }
    if (block->race && barrier->threads)
        race_barrier_complete(block->race, number, waiting);
    /* What a warp does after bar.arrive is not ordered, even if it has exited by now. */
    bool none_went_on = barrier->arrivals == (uint32_t)__builtin_popcount(barrier->waiting);
    if (block->race && is_whole && all_wait && none_went_on)
        race_block_sync(block->race);
    *barrier = (Barrier){};
    worker_of(x)->changes++;
}

void barrier_check_block(Exec *x)
{
    for (uint32_t number = 0; number < RACE_BARRIERS; number++) {
        if (x->block->barriers[number].arrivals)
            check_barrier(x, number);
    }
}

static bool warp_has_arrived(Exec *x)
{
    const Warp *warp = x->warp;
    const Strand *first = &warp->strands[0];
    for (uint32_t i = 0; i < warp->strand_count; i++) {
        if (warp->strands[i].state != STRAND_AT_BARRIER || warp->strands[i].key != first->key)
            return false;
    }
    for (uint32_t i = 1; i < warp->strand_count; i++) {
        const Op *op = warp->strands[i].op;
        if (op != first->op && (op->mode & BARRIER_ALIGNED || op->mode != first->op->mode)) {
            exec_enter(x, first);
            exec_fault(
                x, first_lane(first->lanes),
                "a divergent barrier: lane %u of the same warp is at another, on PTX line %u",
                first_lane(warp->strands[i].lanes), op->statement->position.line);
            return false;
        }
    }
    return warp->strand_count > 0;
}

void barrier_check_warp(Exec *x)
{
    if (!warp_has_arrived(x))
        return;
    Warp *warp = x->warp;
    const Strand *first = &warp->strands[0];
    uint32_t number = first->key, lane = first_lane(first->lanes), mode = first->op->mode;
    uint32_t threads = mode & BARRIER_COUNTED ? source_of(x, first, 1)->u32[lane] : 0;
    Barrier *barrier = &x->block->barriers[number];
    exec_enter(x, first);
    if (threads % WARP_LANES != 0) {
        exec_fault(x, lane, "a barrier for %u threads, which is not a multiple of 32", threads);
        return;
    }
    barrier->threads = MAX(barrier->threads, threads);
    barrier->arrivals++;
    worker_of(x)->changes++;
    if (x->block->race && threads)
        race_barrier_arrive(x->block->race, number, warp->index, warp->alive);
    for (uint32_t i = 0; i < warp->strand_count; i++) {
        warp->strands[i].state = STRAND_ARRIVED;
        if (reduces(first->op))
            vote(x, &warp->strands[i], barrier);
    }
    if (mode & BARRIER_ARRIVES)
        release_warp(warp, barrier);
    else
        barrier->waiting |= 1u << warp->index;
    check_barrier(x, number);
}

/* A strand that waits within its warp says more than a warp that waits for it. */
void barrier_report_deadlock(Exec *x)
{
    const Strand *chosen = nullptr;
    FOR_LANES (index, x->block->alive) {
        Warp *warp = &x->block->warps[index];
        for (uint32_t i = 0; i < warp->strand_count; i++) {
            if (!chosen || warp->strands[i].state < chosen->state) {
                chosen = &warp->strands[i];
                x->warp = warp;
            }
        }
    }
    g_assert(chosen);
    exec_enter(x, chosen);
    if (chosen->state == STRAND_AT_COLLECTIVE)
        exec_fault(x, first_lane(chosen->lanes),
                   "'%s' waits for lanes 0x%08x of its warp, which never reach it",
                   chosen->op->opcode, chosen->key & x->warp->alive & ~chosen->lanes);
    else
        exec_fault(x, first_lane(chosen->lanes), "barrier %u waits for threads that never reach it",
                   chosen->key);
}
