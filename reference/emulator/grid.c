/* Sharing out a launch's blocks. Independent blocks go to all workers, in rising order. Blocks that
 * may communicate take turns on one worker, and the next starts early only when those under way
 * wait for something, so that results never depend on the number of host threads. */
#include "reference/emulator/machine.h"

/* What the largest Hopper holds at once. A kernel that needs more would hang there too. */
enum {
    RESIDENT_WARPS = 144 * 64,
    RESIDENT_BLOCKS = 144 * 32,
};

static Worker *worker_at(Machine *machine, unsigned index)
{
    if (machine->workers[index])
        return machine->workers[index];
    Worker *worker = machine->workers[index] = g_aligned_alloc0(1, sizeof *worker, alignof(Worker));
    worker->x.machine = machine;
    worker->x.checked = machine->race != nullptr;
    worker->x.isa = (uint8_t)machine->program->isa;
    worker->x.banks[BANK_CONSTANT] = machine->program->constants;
    worker->spare_frames = g_new0(Frame *, machine->program->functions->len);
    return worker;
}

void grid_free_workers(Machine *machine)
{
    for (unsigned i = 0; i < machine->options.threads && machine->workers[i]; i++) {
        Worker *worker = g_steal_pointer(&machine->workers[i]);
        for (guint function = 0; function < machine->program->functions->len; function++) {
            for (Frame *frame = worker->spare_frames[function], *next; frame; frame = next) {
                next = frame->caller;
                g_aligned_free(frame);
            }
        }
        g_free(worker->spare_frames);
        g_aligned_free(worker);
    }
}

static void retire(Exec *x, Block *block)
{
    for (uint32_t i = 0; i < x->machine->launch.warp_count; i++)
        worker_of(x)->allocated_bytes -= block->warps[i].stack_capacity * sizeof(StackWord);
    block_free(block, x->machine);
}

static void *run_independent(void *worker)
{
    Exec *x = worker;
    Launch *launch = &x->machine->launch;
    Block *block = block_new(x->machine);
    for (uint64_t index;
         !x->stopped && (index = __atomic_fetch_add(&launch->next_block, 1, __ATOMIC_RELAXED)) <
                            launch->block_count;) {
        block_start(x, block, index);
        while (block_run(x, block) != TURN_ENDED)
            continue;
        block_finish(x, block);
    }
    if (x->stopped) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&x->machine->lock);
        __atomic_store_n(&launch->last_block, MIN(launch->last_block, block->index),
                         __ATOMIC_RELAXED);
    }
    retire(x, block);
    return nullptr;
}

typedef struct {
    bool all_spin;
    bool any_ended;
    uint64_t steps;
} Round;

/* Gives each block a turn. One that ends hands its place to the next. */
static Round run_round(Exec *x, GPtrArray *resident)
{
    Launch *launch = &x->machine->launch;
    Round round = {.all_spin = true};
    for (guint i = 0; i < resident->len && !x->stopped; i++) {
        Block *block = resident->pdata[i];
        uint64_t steps = block->steps, changes = worker_of(x)->changes;
        Turn turn = block_run(x, block);
        round.steps += block->steps - steps;
        round.all_spin &= turn == TURN_SPINNING && changes == worker_of(x)->changes;
        if (turn != TURN_ENDED || x->stopped)
            continue;
        round.any_ended = true;
        block_finish(x, block);
        if (launch->next_block < launch->block_count)
            block_start(x, block, launch->next_block++);
        else
            retire(x, g_ptr_array_remove_index(resident, i--));
    }
    return round;
}

static void run_communicating(Exec *x)
{
    Launch *launch = &x->machine->launch;
    g_autoptr(GPtrArray) resident = g_ptr_array_new();
    guint limit = MIN(RESIDENT_BLOCKS, RESIDENT_WARPS / launch->warp_count), wanted = 1;
    for (uint64_t idle_steps = 0; !x->stopped;) {
        while (resident->len < wanted && launch->next_block < launch->block_count && !x->stopped) {
            g_ptr_array_add(resident, block_new(x->machine));
            block_start(x, resident->pdata[resident->len - 1], launch->next_block++);
        }
        if (resident->len == 0)
            break;
        uint64_t polls = worker_of(x)->polls;
        Round round = run_round(x, resident);
        if (round.all_spin)
            wanted = MIN(2 * resident->len, limit);
        else if (!round.any_ended && polls != worker_of(x)->polls)
            wanted = MIN(resident->len + 1, limit);
        /* Blocks that all wait for nothing share one budget. */
        idle_steps = round.all_spin ? idle_steps + round.steps : 0;
        if (idle_steps > x->machine->options.step_budget && !x->stopped)
            exec_hang(x);
    }
    for (guint i = 0; i < resident->len; i++) {
        block_finish(x, resident->pdata[i]);
        retire(x, resident->pdata[i]);
    }
}

bool grid_run(Machine *machine)
{
    Launch *launch = &machine->launch;
    launch->next_block = 0;
    launch->last_block = UINT64_MAX;
    bool serial = launch->communicates || (machine->race && race_serial(machine->race));
    unsigned count = serial ? 1 : (unsigned)MIN(machine->options.threads, launch->block_count);
    g_autofree GThread **threads = g_new0(GThread *, count);
    Worker *own = worker_at(machine, 0);
    for (unsigned i = 1; i < count; i++)
        threads[i] = g_thread_try_new("emulator", run_independent, worker_at(machine, i), nullptr);
    if (launch->communicates)
        run_communicating(&own->x);
    else
        run_independent(own);
    bool stopped = false;
    for (unsigned i = 0; i < count; i++) {
        if (threads[i])
            g_thread_join(threads[i]);
        stopped |= machine->workers[i]->x.stopped;
    }
    return !stopped;
}
