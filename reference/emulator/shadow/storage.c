/* Where shadows wait: cells for registers and stacks, which belong to one warp, and ledgers for
 * shared and global memory. All of it is allocated on the first store. */
#include "reference/emulator/shadow/tracker.h"

FrameCells *frame_cells_start(Tracker *t)
{
    FrameCells *frame = t->spare_frames;
    if (frame)
        t->spare_frames = frame->next_spare;
    else
        frame = g_new0(FrameCells, 1);
    frame->kind = STATE_FRAME;
    frame->tracker = t;
    frame->count = observer_register_count(t->x);
    if (frame->count > frame->capacity) {
        g_free(frame->in_use);
        g_free(frame->cells);
        frame->capacity = frame->count;
        frame->in_use = g_malloc0(frame->capacity);
        frame->cells = g_malloc0_n(frame->capacity, sizeof *frame->cells);
    }
    return *observer_frame_state(t->x) = frame;
}

void frame_cells_release(FrameCells *frame)
{
    for (uint32_t i = 0; i < frame->count; i++) {
        FOR_LANES (cell, frame->in_use[i])
            cell_drop(&frame->cells[i][cell], ALL_LANES);
        frame->in_use[i] = 0;
    }
    frame->next_spare = frame->tracker->spare_frames;
    frame->tracker->spare_frames = frame;
}

void tracker_free_frames(Tracker *t)
{
    while (t->spare_frames) {
        FrameCells *frame = t->spare_frames;
        t->spare_frames = frame->next_spare;
        g_free(frame->in_use);
        g_free(frame->cells);
        g_free(frame);
    }
}

WarpCells *tracker_warp(Tracker *t)
{
    void **state = observer_warp_state(t->x);
    if (!*state) {
        WarpCells *warp = g_new0(WarpCells, 1);
        warp->kind = STATE_WARP;
        *state = warp;
    }
    return *state;
}

void warp_cells_release(WarpCells *warp)
{
    for (size_t i = 0; i < warp->count; i++)
        cell_drop(&warp->stack[i], ALL_LANES);
    g_free(warp->stack);
    g_free(warp);
}

Cell *slot_cells(Tracker *t, Slot slot)
{
    if (slot.bank != BANK_FRAME)
        return nullptr;
    FrameCells *frame = tracker_frame(t);
    frame->in_use[slot_index(slot)] = (1 << REGISTER_CELLS) - 1;
    return frame->cells[slot_index(slot)];
}

void destination_copy(Tracker *t, unsigned index, const Cell *cells, unsigned count)
{
    const Op *op = t->x->op;
    Slot slot = op->destinations[index];
    if (slot.bank != BANK_FRAME)
        return;
    FrameCells *frame = tracker_frame(t);
    uint8_t *in_use = &frame->in_use[slot_index(slot)];
    Cell *own = frame->cells[slot_index(slot)];
    uint32_t mask = t->x->mask;
    unsigned offered = 0;
    for (unsigned cell = 0; cell < count; cell++)
        offered |= (unsigned)((cells[cell].lanes & mask) != 0) << cell;
    /* Nothing reads the other lanes of a temporary, and to keep them would take a blend. */
    bool is_temporary = op->path <= PATH_EFFECT && slot_is_temporary(t->x->frame->function, slot);
    uint32_t lanes = is_temporary ? ALL_LANES : mask;
    unsigned held = offered;
    FOR_LANES (cell, offered)
        cell_assign(&own[cell], (Cell){cells[cell].sheet, cells[cell].lanes & mask}, lanes);
    FOR_LANES (cell, *in_use & ~offered) {
        cell_drop(&own[cell], lanes);
        held |= (unsigned)(own[cell].lanes != 0) << cell;
    }
    *in_use = (uint8_t)held;
}

void destination_take(Tracker *t, unsigned index, Cell *cells)
{
    destination_copy(t, index, cells, REGISTER_CELLS);
    for (unsigned cell = 0; cell < REGISTER_CELLS; cell++)
        cell_drop(&cells[cell], ALL_LANES);
}

void destination_set(Tracker *t, unsigned place, Cell cell)
{
    Cell cells[REGISTER_CELLS] = {};
    cells[place] = cell;
    destination_copy(t, 0, cells, place + 1);
    cell_drop(&cell, ALL_LANES);
}

Cell *stack_cells_grow(Tracker *t, uint64_t offset, size_t count)
{
    WarpCells *warp = tracker_warp(t);
    size_t end = offset / 2 + count;
    if (end > warp->capacity) {
        size_t grown = 2 * end;
        warp->stack = g_renew(Cell, warp->stack, grown);
        memset(warp->stack + warp->capacity, 0, (grown - warp->capacity) * sizeof(Cell));
        warp->capacity = grown;
    }
    warp->count = MAX(warp->count, end);
    return warp->stack + offset / 2;
}

void stack_cells_trim(Tracker *t)
{
    WarpCells *warp = t->x->warp->observed;
    uint32_t top = 0, lanes = t->x->mask;
    EACH_LANE (lane)
        top = MAX(top, t->x->frame->top[lane] & -(uint32_t)((lanes & lane_bit[lane]) != 0));
    size_t end = (top + 1) / 2;
    if (!warp || warp->count <= end)
        return;
    for (size_t i = end; i < warp->count; i++) {
        if (!warp->stack[i].lanes)
            continue;
        cell_drop(&warp->stack[i], lanes);
        end = warp->stack[i].lanes ? i + 1 : end;
    }
    warp->count = end;
}

static Ledger *ledger_of(Tracker *t, Place place)
{
    if (place.space == PTX_SHARED)
        return t->shared ? t->shared : (t->shared = ledger_new(place.size_bytes));
    if (place.space != PTX_GLOBAL)
        return nullptr;
    if (place.region < t->ledgers->len && t->ledgers->pdata[place.region])
        return t->ledgers->pdata[place.region];
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&t->run->lock);
    GPtrArray *all = t->run->ledgers;
    g_ptr_array_set_size(all, (gint)MAX(all->len, place.region + 1));
    g_ptr_array_set_size(t->ledgers, (gint)all->len);
    if (!all->pdata[place.region])
        all->pdata[place.region] = ledger_new(place.size_bytes);
    return t->ledgers->pdata[place.region] = all->pdata[place.region];
}

Shadow *storage_entry(Tracker *t, uint64_t address, bool create)
{
    Place place = memory_place(t->x, address);
    Ledger *ledger = ledger_of(t, place);
    if (ledger)
        ledger_touch(ledger);
    return ledger ? ledger_entry(ledger, place.offset, create) : nullptr;
}

bool storage_is_exact(Tracker *t, uint64_t address)
{
    const Ledger *ledger = ledger_of(t, memory_place(t->x, address));
    return ledger && !g_atomic_int_get(&ledger->planes_in_use);
}

TRACKER_VECTORISED(find_lanes_within,
                   ([[maybe_unused]] Tracker * t, const uint64_t *addresses, uint64_t base,
                    uint64_t size_bytes, uint32_t *lanes),
                   (t, addresses, base, size_bytes, lanes))
{
    uint64_t within = 0;
    EACH_LANE (lane)
        within |= lane_if(lane, addresses[lane] - base < size_bytes);
    *lanes &= (uint32_t)within;
}

const Cell *storage_on_stack(Tracker *t, unsigned size_bytes)
{
    const Exec *x = t->x;
    uint32_t lanes = x->mask;
    uint64_t address = x->address[first_lane(lanes)];
    uint64_t offset = address - (space_window(PTX_LOCAL) + STACK_START);
    if (offset >= STACK_LIMIT_BYTES)
        return nullptr;
    find_lanes_within(t, x->address, address, 1, &lanes);
    return lanes == x->mask ? stack_cells(t, offset, size_bytes / 2) : nullptr;
}

/* Lanes whose accesses go together: to one stack address, or into one region. */
typedef struct {
    uint32_t lanes;
    Place place;    /* of the first of them */
    uint64_t base;  /* what to take from a lane's address to get its offset */
    Ledger *ledger; /* null for the stack, and where no shadows are kept */
} Group;

static Group next_group(Tracker *t, uint32_t *lanes, const uint64_t *addresses, unsigned offset)
{
    uint32_t first = (uint32_t)__builtin_ctz(*lanes);
    Group group = {.lanes = *lanes, .place = memory_place(t->x, addresses[first] + offset)};
    group.base = addresses[first] - group.place.offset;
    if (group.place.space == PTX_LOCAL) {
        find_lanes_within(t, addresses, addresses[first], 1, &group.lanes);
    } else {
        find_lanes_within(t, addresses, group.base, group.place.size_bytes, &group.lanes);
        group.ledger = ledger_of(t, group.place);
    }
    group.lanes |= 1u << first;
    *lanes &= ~group.lanes;
    return group;
}

/* A single byte has a cell only if it is the upper of a pair. */
static uint32_t lanes_with_cells(uint32_t lanes, const uint64_t *addresses, unsigned offset,
                                 unsigned size_bytes)
{
    FOR_LANES (lane, size_bytes == 1 ? lanes : 0)
        lanes &= ~((uint32_t)((addresses[lane] + offset) % 2 == 0) << lane);
    return lanes;
}

/* Whether any lane's cell, `offset` into its access, is in a plane that has ever held a shadow. The
 * accesses are aligned, so they lie a multiple of their size apart. */
static bool may_hold_shadows(const Group *group, unsigned offset, unsigned size_bytes)
{
    unsigned planes = (unsigned)g_atomic_int_get(&group->ledger->planes_in_use);
    unsigned plane = (group->place.offset + offset) / 2 % REGISTER_CELLS;
    return planes & (size_bytes == 8 ? 1u << plane : size_bytes == 4 ? 0x5u << plane % 2 : 0xfu);
}

static void ledger_gather(Tracker *t, const Group *group, const uint64_t *addresses,
                          unsigned offset, Cell *cell)
{
    const Shadow *entries[WARP_LANES];
    uint32_t found = 0;
    FOR_LANES (lane, group->lanes) {
        entries[lane] = ledger_entry(group->ledger, addresses[lane] - group->base + offset, false);
        found |= (uint32_t)(entries[lane] && entries[lane]->sigma != 0) << lane;
    }
    if (found)
        cell_gather(cell, &t->sheets, found, entries);
}

/* An unoptimised build loads a member each time that the source names it. */
static void ledger_load(Tracker *t, const Group *group, const uint64_t *addresses, unsigned offset,
                        Cell *cell)
{
    uint64_t start = group->place.offset + offset;
    uint64_t version = __atomic_load_n(&group->ledger->version, __ATOMIC_RELAXED);
    Gathering *last = &t->gatherings[start / 4 % GATHERING_COUNT];
    if (last->start != start || last->lanes != group->lanes || last->version != version ||
        memcmp(last->addresses, addresses, sizeof last->addresses) != 0) {
        cell_drop(&last->cell, ALL_LANES);
        ledger_gather(t, group, addresses, offset, &last->cell);
        last->start = start;
        last->lanes = group->lanes;
        last->version = version;
        memcpy(last->addresses, addresses, sizeof last->addresses);
    }
    cell_assign(cell, last->cell, group->lanes);
}

void storage_end_block(Tracker *t)
{
    g_clear_pointer(&t->shared, ledger_free);
    for (unsigned i = 0; i < GATHERING_COUNT; i++) {
        cell_drop(&t->gatherings[i].cell, ALL_LANES);
        t->gatherings[i].lanes = 0;
    }
}

void storage_load(Tracker *t, uint32_t lanes, const uint64_t *addresses, unsigned offset,
                  unsigned size_bytes, Cell *cells)
{
    unsigned count = (size_bytes + 1) / 2;
    for (lanes = lanes_with_cells(lanes, addresses, offset, size_bytes); lanes;) {
        Group group = next_group(t, &lanes, addresses, offset);
        if (group.place.space == PTX_LOCAL) {
            const Cell *stack = stack_cells(t, group.place.offset, count);
            for (unsigned cell = 0; cell < count; cell++)
                cell_assign(&cells[cell], stack[cell], group.lanes);
        }
        for (unsigned cell = 0; group.ledger && cell < count; cell++) {
            if (may_hold_shadows(&group, 2 * cell, size_bytes))
                ledger_load(t, &group, addresses, 2 * cell, &cells[cell]);
        }
    }
}

static void ledger_store(const Group *group, const uint64_t *addresses, unsigned offset, Cell cell)
{
    ledger_touch(group->ledger);
    Shadow *entries[WARP_LANES];
    FOR_LANES (lane, group->lanes) {
        bool has_shadow = cell.lanes >> lane & 1;
        entries[lane] =
            ledger_entry(group->ledger, addresses[lane] - group->base + offset, has_shadow);
    }
    cell_scatter(cell, group->lanes, entries);
}

void storage_store(Tracker *t, uint32_t lanes, const uint64_t *addresses, unsigned offset,
                   unsigned size_bytes, const Cell *cells)
{
    unsigned count = (size_bytes + 1) / 2;
    for (lanes = lanes_with_cells(lanes, addresses, offset, size_bytes); lanes;) {
        Group group = next_group(t, &lanes, addresses, offset);
        Cell *stack =
            group.place.space == PTX_LOCAL ? stack_cells(t, group.place.offset, count) : nullptr;
        for (unsigned cell = 0; cell < count; cell++) {
            if (stack)
                cell_assign(&stack[cell], cells[cell], group.lanes);
            else if (group.ledger && (cells[cell].lanes & group.lanes ||
                                      may_hold_shadows(&group, 2 * cell, size_bytes)))
                ledger_store(&group, addresses, 2 * cell, cells[cell]);
        }
    }
}

void storage_move(Tracker *t, uint32_t read, const uint64_t *from, unsigned offset,
                  unsigned size_bytes)
{
    Cell cells[REGISTER_CELLS] = {};
    storage_load(t, read, from, offset, size_bytes, cells);
    storage_store(t, t->x->mask, t->x->address, offset, size_bytes, cells);
    for (unsigned cell = 0; cell < REGISTER_CELLS; cell++)
        cell_drop(&cells[cell], ALL_LANES);
}
