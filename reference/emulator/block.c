/* A block's life, and the turns of its warps. */
#include <string.h>

#include "reference/emulator/machine.h"
#include "support/interrupt.h"
#include "support/rng.h"

enum {
    WARP_SLICE_STEPS = 1 << 16,
    BLOCK_SLICE_STEPS = 1 << 20,
};

Block *block_new(const Machine *machine)
{
    const Launch *launch = &machine->launch;
    Block *block = g_malloc0(sizeof *block + launch->warp_count * sizeof(Warp));
    if (!region_init(&block->shared, "shared memory", launch->shared_bytes,
                     machine->race != nullptr))
        g_error("out of memory");
    block->shared.index = RACE_SHARED;
    return block;
}

void block_free(Block *block, const Machine *machine)
{
    for (uint32_t i = 0; i < machine->launch.warp_count; i++) {
        g_aligned_free(block->warps[i].stack);
        g_clear_pointer(&block->warps[i].copies, g_array_unref);
    }
    region_clear(&block->shared);
    g_free(block);
}

static void start_warp(Exec *x, Warp *warp, uint32_t index)
{
    const Launch *launch = &x->machine->launch;
    x->warp = warp;
    warp->index = index;
    warp->alive = (uint32_t)low_bits(MIN(launch->thread_count - index * WARP_LANES, WARP_LANES));
    warp->slices = warp->stack_words = warp->strand_count = 0;
    memset(warp->copy_groups, 0, sizeof warp->copy_groups);
    Frame *frame = x->stopped ? nullptr : frame_new(x, launch->entry, nullptr, warp->alive);
    if (frame)
        warp_add_strand(warp,
                        (Strand){.op = launch->entry->ops, .frame = frame, .lanes = warp->alive});
}

void block_start(Exec *x, Block *block, uint64_t index)
{
    const Machine *machine = x->machine;
    const uint32_t *grid = machine->launch.step->grid;
    uint32_t warp_count = machine->launch.warp_count;
    Rng rng = {machine->options.seed + index};
    block->index = index;
    block->position[0] = (uint32_t)(index % grid[0]);
    block->position[1] = (uint32_t)(index / grid[0] % grid[1]);
    block->position[2] = (uint32_t)(index / grid[0] / grid[1]);
    block->alive = (uint32_t)low_bits(warp_count);
    /* With no atomic to decide, rising order makes a report name the lowest thread. */
    block->next_warp = machine->launch.communicates ? (uint32_t)rng_below(&rng, warp_count) : 0;
    block->steps = 0;
    block->step_budget = machine->options.step_budget;
    block->failed = false;
    block->race = machine->race ? race_block_new(machine->race, index) : nullptr;
    block->shared.atomic_operations = 0;
    memset(block->barriers, 0, sizeof block->barriers);
    memset(block->shared.bytes, 0, block->shared.size_bytes);
    region_mark_undefined(&block->shared);
    SharedCell reserved = machine->launch.cells[RESERVED_SHARED_CELL];
    if (block->shared.marks)
        memset(block->shared.marks + reserved.offset, 0, reserved.size_bytes);
    x->block = block;
    for (uint32_t i = 0; i < warp_count; i++)
        start_warp(x, &block->warps[i], i);
}

static void release(const Exec *x, void **state)
{
    const Observer *observer = x->machine->observer;
    if (*state && observer->release)
        observer->release(observer->context, *state);
    *state = nullptr;
}

void block_finish(Exec *x, Block *block)
{
    Machine *machine = x->machine;
    for (uint32_t i = 0; i < machine->launch.warp_count; i++) {
        Warp *warp = x->warp = &block->warps[i];
        while (warp->frames.head)
            frame_leave(x, warp->frames.head->data, ALL_LANES);
        if (warp->copies)
            g_array_set_size(warp->copies, 0);
        release(x, &warp->observed);
    }
    release(x, &block->observed);
    g_clear_pointer(&block->race, race_block_free);
    if (block->printed) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machine->lock);
        printout_add(machine->printout, machine->launches, block->index,
                     g_steal_pointer(&block->printed));
    }
}

static void check_reasons_to_stop(Exec *x)
{
    Machine *machine = x->machine;
    if (interrupt_requested())
        machine_fail(machine, VERDICT_NOT_RUN, "interrupted");
    else if (machine->deadline_us && g_get_monotonic_time() > machine->deadline_us)
        machine_fail(machine, VERDICT_NOT_RUN, "the emulator ran out of time");
    else if (x->block->index <= __atomic_load_n(&machine->launch.last_block, __ATOMIC_RELAXED) &&
             !(machine->race && race_pass_over(machine->race)))
        return;
    x->stopped = true;
}

Turn block_run(Exec *x, Block *block)
{
    Worker *worker = worker_of(x);
    uint32_t warp_count = x->machine->launch.warp_count;
    uint32_t quiet = 0; /* turns in a row that changed nothing */
    bool spins = false;
    x->block = block;
    check_reasons_to_stop(x);
    for (uint64_t end = block->steps + BLOCK_SLICE_STEPS; block->alive && !x->stopped;) {
        if (quiet == warp_count && !spins)
            barrier_report_deadlock(x);
        else if (quiet == warp_count || block->steps >= end)
            return quiet == warp_count ? TURN_SPINNING : TURN_BUSY;
        if (x->stopped)
            break;
        x->warp = &block->warps[block->next_warp];
        block->next_warp = block->next_warp + 1 == warp_count ? 0 : block->next_warp + 1;
        uint64_t changes = worker->changes;
        worker->slice_end = MIN(block->steps + WARP_SLICE_STEPS, block->step_budget);
        Turn turn = warp_run(x);
        if (turn == TURN_BUSY || changes != worker->changes) {
            quiet = 0;
            spins = false;
        } else {
            quiet++;
            spins |= turn == TURN_SPINNING;
        }
        if (block->steps >= block->step_budget && !x->stopped &&
            (turn == TURN_BUSY || turn == TURN_SPINNING))
            exec_hang(x);
    }
    return TURN_ENDED;
}
