/* Time counts a block's synchronising operations. A clock holds, for each thread, the time before
 * which its accesses are known, and for each block one such time for all its threads.
 *
 * Three rules go beyond the manual, because NVIDIA's own samples and libraries rely on them and
 * the hardware keeps them:
 * - A barrier passes on half-made patterns, so a fence in one thread and a flag access in another
 *   still make a release or an acquire when a barrier stands between them.
 * - An atom straight after a fence also acquires: the ticket that elects the last block.
 * - A shuffle straight after a lane has read a flag passes on what that lane knows of others, as
 *   in cooperative groups wider than a warp. It does not order the lanes' own accesses. */
#include "reference/emulator/race_order.h"

#include "reference/emulator/race_clock.h"

enum {
    ROWS_PER_BLOCK = 64, /* one for each warp, and the block's own */
    BLOCK_ROW = 32,
};

/* The parts of a view. RELEASED and OBSERVED are each indexed further by RaceScope. */
enum {
    KNOWN,        /* happens before the thread's next access */
    RELEASED,     /* was known at its last fence: a strong write publishes it */
    OBSERVED = 3, /* came with the flags that it has read: a fence makes it known */
    VIEW_CLOCKS = 5,
};

typedef struct {
    RaceClock *clocks[VIEW_CLOCKS];
} View;

typedef struct {
    View view; /* adds to the block's */
    bool after_fence;
    RaceScope fence_scope;
    /* If the last thing that it did was to read a flag: which, and its view before the wait. */
    bool polling;
    uint32_t poll_site;
    uint64_t poll_key;
    View before_poll;
} Thread;

/* What a release sequence has left in one location. */
typedef struct {
    uint64_t key;
    uint64_t sequence; /* a block's own copy counts only while this matches the location's */
    uint64_t writer;
    RaceClock *clock;
} Flag;

struct RaceGridOrder {
    GHashTable *flags; /* in global memory; the clock is for readers of any block */
    RaceClock *published;
    uint64_t sequences;
};

struct RaceBlockOrder {
    RaceGridOrder *grid;
    uint64_t index;
    uint32_t warps;
    uint32_t now;
    uint32_t synced; /* the time of the last whole-block barrier */
    View view;       /* common to all threads */
    View barriers[RACE_BARRIERS];
    RaceClock *published;
    GHashTable *shared_flags;
    GHashTable *own_flags; /* what this block's threads released, for each other */
    bool threads_differ;   /* some thread's view is not empty */
    Thread threads[];
};

static void view_join(View *view, const View *other)
{
    for (unsigned i = 0; i < VIEW_CLOCKS; i++)
        race_clock_join(&view->clocks[i], other->clocks[i]);
}

static void view_clear(View *view)
{
    for (unsigned i = 0; i < VIEW_CLOCKS; i++)
        g_clear_pointer(&view->clocks[i], race_clock_unref);
}

static void flag_free(void *data)
{
    Flag *flag = data;
    race_clock_unref(flag->clock);
    g_free(flag);
}

static GHashTable *flag_table_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, nullptr, flag_free);
}

static Flag *flag_find(GHashTable *table, uint64_t key)
{
    return g_hash_table_size(table) ? g_hash_table_lookup(table, &key) : nullptr;
}

static Flag *flag_add(GHashTable *table, uint64_t key, uint64_t sequence)
{
    Flag *flag = g_new0(Flag, 1);
    flag->key = key;
    flag->sequence = sequence;
    g_hash_table_replace(table, &flag->key, flag);
    return flag;
}

RaceGridOrder *race_grid_order_new(void)
{
    RaceGridOrder *grid = g_new0(RaceGridOrder, 1);
    grid->flags = flag_table_new();
    return grid;
}

void race_grid_order_free(RaceGridOrder *grid)
{
    g_hash_table_unref(grid->flags);
    race_clock_unref(grid->published);
    g_free(grid);
}

RaceBlockOrder *race_block_order_new(RaceGridOrder *grid, uint64_t index, uint32_t warps)
{
    RaceBlockOrder *block = g_malloc0(sizeof *block + sizeof(Thread) * warps * RACE_LANES);
    block->grid = grid;
    block->index = index;
    block->warps = warps;
    block->shared_flags = flag_table_new();
    block->own_flags = flag_table_new();
    return block;
}

void race_block_order_free(RaceBlockOrder *block)
{
    for (uint32_t i = 0; i < block->warps * RACE_LANES; i++) {
        view_clear(&block->threads[i].view);
        view_clear(&block->threads[i].before_poll);
    }
    for (unsigned i = 0; i < RACE_BARRIERS; i++)
        view_clear(&block->barriers[i]);
    view_clear(&block->view);
    race_clock_unref(block->published);
    g_hash_table_unref(block->shared_flags);
    g_hash_table_unref(block->own_flags);
    g_free(block);
}

RaceMoment race_order_now(const RaceBlockOrder *block, uint32_t thread)
{
    return (RaceMoment){.block = block->index,
                        .time = block->now,
                        .thread = (uint16_t)thread,
                        .after_fence = block->threads[thread].after_fence};
}

static bool clock_knows(const RaceClock *clock, const RaceMoment *moment)
{
    uint64_t rows = moment->block * ROWS_PER_BLOCK;
    return clock && (moment->time < race_clock_get(clock, rows + BLOCK_ROW, 0) ||
                     moment->time < race_clock_get(clock, rows + moment->thread / RACE_LANES,
                                                   moment->thread % RACE_LANES));
}

bool race_order_before_block(const RaceBlockOrder *block, const RaceMoment *moment)
{
    return (moment->block == block->index && moment->time < block->synced) ||
           clock_knows(block->view.clocks[KNOWN], moment);
}

bool race_order_before_thread(const RaceBlockOrder *block, const RaceMoment *moment,
                              uint32_t thread)
{
    return (moment->block == block->index && moment->thread == thread) ||
           race_order_before_block(block, moment) ||
           clock_knows(block->threads[thread].view.clocks[KNOWN], moment);
}

bool race_order_published(const RaceBlockOrder *block, const RaceMoment *moment)
{
    return clock_knows(block->published, moment) || clock_knows(block->grid->published, moment);
}

static Thread *thread_to_change(RaceBlockOrder *block, uint32_t warp, uint32_t lane)
{
    block->threads_differ = true;
    Thread *thread = &block->threads[warp * RACE_LANES + lane];
    thread->polling = false;
    return thread;
}

/* Adds all that these lanes have done so far, and all that the block did before its barrier. */
static void add_past(RaceBlockOrder *block, RaceClock **clock, uint32_t warp, uint32_t lanes)
{
    uint64_t rows = block->index * ROWS_PER_BLOCK;
    race_clock_raise(clock, rows + warp, lanes, ++block->now);
    if (race_clock_get(*clock, rows + BLOCK_ROW, 0) < block->synced)
        race_clock_raise(clock, rows + BLOCK_ROW, 1, block->synced);
}

static void add_view(const RaceBlockOrder *block, const Thread *thread, unsigned part,
                     RaceClock **clock)
{
    race_clock_join(clock, block->view.clocks[part]);
    race_clock_join(clock, thread->view.clocks[part]);
}

static void publish(RaceBlockOrder *block, uint32_t warp, uint32_t lanes, RaceScope scope)
{
    add_past(block, scope == RACE_SCOPE_GRID ? &block->grid->published : &block->published, warp,
             lanes);
}

/* Everything that happens before this point of the thread. The caller owns it. */
static RaceClock *snapshot(RaceBlockOrder *block, uint32_t warp, uint32_t lane)
{
    RaceClock *clock = nullptr;
    add_view(block, &block->threads[warp * RACE_LANES + lane], KNOWN, &clock);
    add_past(block, &clock, warp, 1u << lane);
    return clock;
}

void race_order_fence(RaceBlockOrder *block, uint32_t warp, uint32_t lanes, RaceScope scope)
{
    publish(block, warp, lanes, scope);
    for (; lanes; lanes &= lanes - 1) {
        uint32_t lane = (uint32_t)__builtin_ctz(lanes);
        Thread *thread = thread_to_change(block, warp, lane);
        for (unsigned within = 0; within <= scope; within++)
            add_view(block, thread, OBSERVED + within, &thread->view.clocks[KNOWN]);
        RaceClock *past = snapshot(block, warp, lane);
        for (unsigned within = 0; within <= scope; within++)
            race_clock_join(&thread->view.clocks[RELEASED + within], past);
        race_clock_unref(past);
        thread->after_fence = true;
        thread->fence_scope = scope;
    }
}

static void gather(RaceBlockOrder *block, View *view, uint32_t warp, uint32_t lanes)
{
    for (uint32_t rest = lanes; rest; rest &= rest - 1)
        view_join(view, &block->threads[warp * RACE_LANES + (uint32_t)__builtin_ctz(rest)].view);
    race_clock_raise(&view->clocks[KNOWN], block->index * ROWS_PER_BLOCK + warp, lanes,
                     ++block->now);
}

void race_order_warp_sync(RaceBlockOrder *block, uint32_t warp, uint32_t lanes)
{
    View view = {};
    gather(block, &view, warp, lanes);
    for (; lanes; lanes &= lanes - 1) {
        View *own = &thread_to_change(block, warp, (uint32_t)__builtin_ctz(lanes))->view;
        view_clear(own);
        view_join(own, &view);
    }
    view_clear(&view);
}

void race_order_shuffle(RaceBlockOrder *block, uint32_t warp, uint32_t lanes, const uint32_t *from)
{
    Thread *threads = &block->threads[(size_t)warp * RACE_LANES];
    for (; lanes; lanes &= lanes - 1) {
        uint32_t lane = (uint32_t)__builtin_ctz(lanes);
        const Thread *source = &threads[from[lane]];
        for (unsigned i = 0; source->polling && i < VIEW_CLOCKS; i++) {
            if (i == KNOWN || i >= OBSERVED)
                race_clock_join(&threads[lane].view.clocks[i], source->view.clocks[i]);
        }
    }
}

void race_order_block_sync(RaceBlockOrder *block)
{
    for (uint32_t i = 0; block->threads_differ && i < block->warps * RACE_LANES; i++) {
        view_join(&block->view, &block->threads[i].view);
        view_clear(&block->threads[i].view);
        block->threads[i].polling = false;
    }
    block->threads_differ = false;
    block->synced = ++block->now;
}

void race_order_arrive(RaceBlockOrder *block, uint32_t barrier, uint32_t warp, uint32_t lanes)
{
    gather(block, &block->barriers[barrier], warp, lanes);
}

void race_order_complete(RaceBlockOrder *block, uint32_t barrier, const uint32_t *waiting)
{
    for (uint32_t warp = 0; warp < block->warps; warp++) {
        for (uint32_t lanes = waiting[warp]; lanes; lanes &= lanes - 1)
            view_join(&thread_to_change(block, warp, (uint32_t)__builtin_ctz(lanes))->view,
                      &block->barriers[barrier]);
    }
    view_clear(&block->barriers[barrier]);
}

/* One lane's access to a location that may serve as a flag. */
typedef struct {
    RaceBlockOrder *block;
    const RaceAccess *access;
    uint32_t lane;
    uint64_t key;
    GHashTable *table;
    Flag *flag; /* null if no release sequence is under way there */
} FlagAccess;

static Flag *own_flag(const FlagAccess *at)
{
    Flag *own = flag_find(at->block->own_flags, at->key);
    return own && own->sequence == at->flag->sequence ? own : nullptr;
}

static void read_flag(const FlagAccess *at)
{
    const RaceAccess *access = at->access;
    Thread *thread = thread_to_change(at->block, access->warp, at->lane);
    bool acquires = access->order == RACE_ACQUIRE || access->order == RACE_ACQ_REL;
    bool ticket = access->kind == RACE_ATOMIC && thread->after_fence;
    RaceClock **clocks = thread->view.clocks;

    thread->polling = true;
    thread->poll_site = access->site;
    thread->poll_key = at->key;

    Flag *own = own_flag(at);
    if (own)
        race_clock_join(&clocks[acquires || ticket ? KNOWN : OBSERVED + RACE_SCOPE_BLOCK],
                        own->clock);
    if (access->scope == RACE_SCOPE_GRID) {
        acquires |= ticket && thread->fence_scope == RACE_SCOPE_GRID;
        race_clock_join(&clocks[acquires ? KNOWN : OBSERVED + RACE_SCOPE_GRID], at->flag->clock);
    }
}

static void write_flag(FlagAccess *at, uint64_t writer)
{
    const RaceAccess *access = at->access;
    RaceBlockOrder *block = at->block;
    Thread *thread = &block->threads[access->warp * RACE_LANES + at->lane];
    thread->after_fence = false;

    RaceClock *released[2] = {};
    if (access->order == RACE_RELEASE || access->order == RACE_ACQ_REL) {
        publish(block, access->warp, 1u << at->lane, access->scope);
        released[RACE_SCOPE_BLOCK] = snapshot(block, access->warp, at->lane);
        released[RACE_SCOPE_GRID] = race_clock_ref(released[RACE_SCOPE_BLOCK]);
    } else {
        for (unsigned scope = 0; scope <= RACE_SCOPE_GRID; scope++)
            add_view(block, thread, RELEASED + scope, &released[scope]);
    }
    if (released[RACE_SCOPE_BLOCK]) {
        if (!at->flag)
            at->flag = flag_add(at->table, at->key, ++block->grid->sequences);
        Flag *own = own_flag(at);
        if (!own)
            own = flag_add(block->own_flags, at->key, at->flag->sequence);
        race_clock_join(&own->clock, released[RACE_SCOPE_BLOCK]);
        if (access->scope == RACE_SCOPE_GRID && access->region != RACE_SHARED)
            race_clock_join(&at->flag->clock, released[RACE_SCOPE_GRID]);
        at->flag->writer = writer;
    }
    race_clock_unref(released[RACE_SCOPE_BLOCK]);
    race_clock_unref(released[RACE_SCOPE_GRID]);
}

/* Only the last turn of a wait counts: a thread that came later would have seen no other. */
static void forget_last_turn(const FlagAccess *at, Thread *thread, bool was_polling)
{
    if (was_polling && thread->poll_site == at->access->site && thread->poll_key == at->key) {
        view_clear(&thread->view);
        view_join(&thread->view, &thread->before_poll);
    } else if (at->flag) {
        view_clear(&thread->before_poll);
        view_join(&thread->before_poll, &thread->view);
    }
}

void race_order_access(RaceBlockOrder *block, const RaceAccess *access, uint32_t lane)
{
    Thread *thread = &block->threads[access->warp * RACE_LANES + lane];
    bool weak = access->order == RACE_WEAK, was_polling = thread->polling;
    thread->polling = false;
    if (weak && access->kind != RACE_STORE)
        return;
    FlagAccess at = {
        .block = block,
        .access = access,
        .lane = lane,
        .key = (uint64_t)access->region << 40 ^ (access->addresses[lane] - access->base),
        .table = access->region == RACE_SHARED ? block->shared_flags : block->grid->flags,
    };
    at.flag = flag_find(at.table, at.key);
    uint64_t writer = (block->index * ROWS_PER_BLOCK + access->warp) * RACE_LANES + lane;

    /* Atomics continue a release sequence, as do the releasing thread's own strong stores. */
    if (at.flag && access->kind == RACE_STORE && (weak || at.flag->writer != writer)) {
        g_hash_table_remove(at.table, &at.key);
        at.flag = nullptr;
    }
    if (access->kind == RACE_LOAD)
        forget_last_turn(&at, thread, was_polling);
    if (at.flag && access->kind != RACE_STORE && access->kind != RACE_REDUCTION)
        read_flag(&at);
    if (!weak && access->kind != RACE_LOAD)
        write_flag(&at, writer);
}
