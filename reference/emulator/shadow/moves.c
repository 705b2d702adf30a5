/* Shadows through the instructions that move bits without reading them as floats. */
#include "reference/emulator/memory.h"
#include "reference/emulator/shadow/tracker.h"

static unsigned cell_count(Slot slot)
{
    return MIN(slot.bits / CELL_BITS, REGISTER_CELLS);
}

/* Also for neg and abs: a shadow takes its sign from the value that it is found with. */
void follow_move(Tracker *t)
{
    const Op *op = t->x->op;
    if (op->source_count == 1 && op->destination_count == 1) {
        destination_copy(t, 0, source_cells(t, 0),
                         MIN(cell_count(op->sources[0]), cell_count(op->destinations[0])));
        return;
    }
    Cell pieces[4 * REGISTER_CELLS] = {};
    unsigned count = 0, next = 0;
    for (unsigned source = 0; source < MIN(op->source_count, 4u); source++) {
        const Cell *cells = source_cells(t, source);
        for (unsigned cell = 0; cell < cell_count(op->sources[source]); cell++)
            cell_assign(&pieces[count++], cells[cell], t->x->mask);
    }
    for (unsigned index = 0; index < op->destination_count; index++) {
        Cell cells[REGISTER_CELLS] = {};
        for (unsigned cell = 0; cell < cell_count(op->destinations[index]) && next < count; cell++)
            cells[cell] = pieces[next++];
        destination_take(t, index, cells);
    }
    while (next < count)
        cell_drop(&pieces[next++], ALL_LANES);
}

void follow_select(Tracker *t)
{
    const Register *chooser = tracker_source(t, 2);
    PtxType type = t->x->op->sources[2].type;
    uint32_t first = 0;
    FOR_LANES (lane, t->x->mask) {
        bool takes_first = type == PTX_PRED  ? chooser->u32[lane]
                           : type == PTX_F32 ? chooser->f32[lane] >= 0
                                             : (int32_t)chooser->u32[lane] >= 0;
        first |= (uint32_t)takes_first << lane;
    }
    Cell cells[REGISTER_CELLS] = {};
    for (unsigned cell = 0; cell < cell_count(t->x->op->destinations[0]); cell++) {
        cell_assign(&cells[cell], source_cells(t, 0)[cell], first);
        cell_assign(&cells[cell], source_cells(t, 1)[cell], t->x->mask & ~first);
    }
    destination_take(t, 0, cells);
}

static unsigned sheet_width(const Sheet *sheet, uint32_t lane)
{
    return float_width(sheet->traits[lane] & TRAIT_FORMAT);
}

/* How well the cell of `value` holds the top of a float, of either sign; 0 is not at all. A top
 * byte counts by itself while the others have yet to be added, or have been shifted out. */
static unsigned likeness(uint64_t value, unsigned cell, const Sheet *sheet, uint32_t lane)
{
    unsigned width = sheet_width(sheet, lane), available = MIN(width, CELL_BITS * (cell + 1));
    uint64_t found = value << (64 - CELL_BITS * (cell + 1)),
             wanted = sheet->bits[lane] << (64 - width);
    uint64_t difference = (found ^ wanted) & ~(UINT64_C(1) << 63);
    unsigned same = MIN(difference ? (unsigned)__builtin_clzll(difference) : 64, available);
    if (same >= CELL_BITS || (same >= 8 && (found >> 48 & 0xff) == 0))
        return same;
    return cell == 0 && (value & 0xff) == wanted >> 56 && (value >> 8 & 0xff) == 0;
}

typedef struct {
    Cell cell;
    unsigned source_bits;
    uint32_t wins[REGISTER_CELLS]; /* the lanes in which it goes to each cell of the result */
} Candidate;

static void place_candidates(Candidate *candidates, unsigned count, uint64_t value, Slot result,
                             uint32_t lane)
{
    unsigned cells = MAX(cell_count(result), 1);
    uint32_t seen = 0;
    for (unsigned cell = 0; cell < cells; cell++) {
        Candidate *best = nullptr;
        for (unsigned i = 0, most = 0; i < count; i++) {
            Cell from = candidates[i].cell;
            unsigned score = from.lanes >> lane & 1 ? likeness(value, cell, from.sheet, lane) : 0;
            seen |= (uint32_t)(score > 0) << i;
            best = score > most ? &candidates[i] : best;
            most = MAX(most, score);
        }
        /* A whole float that is nowhere to be seen has been computed with. */
        for (unsigned i = 0; i < count && !best && cell == cells - 1; i++) {
            Cell from = candidates[i].cell;
            if ((from.lanes >> lane & ~seen >> i & 1) && result.bits >= candidates[i].source_bits &&
                candidates[i].source_bits == sheet_width(from.sheet, lane))
                best = &candidates[i];
        }
        if (best)
            best->wins[cell] |= 1u << lane;
    }
}

/* Any integer instruction: each shadow goes where its float's top bits are found in the result. */
void follow_bits(Tracker *t)
{
    const Op *op = t->x->op;
    Candidate candidates[4 * REGISTER_CELLS];
    unsigned count = 0;
    uint32_t lanes = 0;
    for (unsigned source = 0; source < MIN(op->source_count, 4u); source++) {
        for (unsigned cell = 0; cell < MAX(cell_count(op->sources[source]), 1); cell++) {
            Candidate candidate = {.source_bits = op->sources[source].bits};
            cell_assign(&candidate.cell, source_cells(t, source)[cell], t->x->mask);
            lanes |= candidate.cell.lanes;
            if (candidate.cell.lanes)
                candidates[count++] = candidate;
        }
    }
    destinations_drop(t);
    Slot result = op->destinations[0];
    FOR_LANES (lane, result.bits >= 8 ? lanes : 0)
        place_candidates(candidates, count, lane_element(t->x->d[0], lane, result.bits, 0), result,
                         lane);
    Cell cells[REGISTER_CELLS] = {};
    for (unsigned i = 0; i < count; i++) {
        for (unsigned cell = 0; cell < REGISTER_CELLS; cell++)
            cell_assign(&cells[cell], candidates[i].cell, candidates[i].wins[cell]);
        cell_drop(&candidates[i].cell, ALL_LANES);
    }
    destination_take(t, 0, cells);
}

/* The shuffle's own handler, given lane numbers for values, tells where each lane reads. */
static void find_shuffle_sources(Tracker *t, Register *origins)
{
    Exec *x = t->x;
    Register numbers = {}, unused = {};
    FOR_LANES (lane, ALL_LANES)
        numbers.u32[lane] = lane;
    Register *destinations[2] = {x->d[0], x->d[1]};
    const Register *sources[4];
    for (unsigned i = 0; i < G_N_ELEMENTS(sources); i++) {
        sources[i] = x->s[i];
        x->s[i] = i == 0 ? &numbers : tracker_source(t, i);
    }
    x->d[0] = origins;
    x->d[1] = &unused;
    x->op->handler->run[t->isa](x);
    memcpy(x->d, destinations, sizeof destinations);
    memcpy(x->s, sources, sizeof sources);
}

static void shuffle_cell(Tracker *t, Cell from, const Register *origins, Cell *to)
{
    Shadow shadows[WARP_LANES], *places[WARP_LANES];
    const Shadow *sources[WARP_LANES];
    uint32_t lanes = 0;
    for (uint32_t lane = 0; lane < WARP_LANES; lane++) {
        uint32_t origin = origins->u32[lane] % WARP_LANES;
        places[lane] = &shadows[lane];
        sources[lane] = &shadows[origin];
        lanes |= (from.lanes >> origin & 1) << lane;
    }
    cell_scatter(from, from.lanes, places);
    if (lanes & t->x->mask)
        cell_gather(to, &t->sheets, lanes & t->x->mask, sources);
}

void follow_shuffle(Tracker *t)
{
    Register origins = {};
    find_shuffle_sources(t, &origins);
    Cell cells[REGISTER_CELLS] = {};
    for (unsigned cell = 0; cell < cell_count(t->x->op->sources[0]); cell++) {
        Cell from = source_cells(t, 0)[cell];
        if (from.lanes)
            shuffle_cell(t, from, &origins, &cells[cell]);
    }
    destinations_drop(t);
    destination_take(t, 0, cells);
}

void follow_load(Tracker *t)
{
    const Exec *x = t->x;
    unsigned size_bytes = x->op->destinations[0].bits / 8, count = size_bytes / 2;
    const Cell *stack =
        count ? storage_on_stack(t, size_bytes * x->op->destination_count) : nullptr;
    for (unsigned index = 0; index < x->op->destination_count; index++) {
        if (stack) {
            destination_copy(t, index, stack + index * count, count);
            continue;
        }
        Cell cells[REGISTER_CELLS] = {};
        storage_load(t, x->mask, x->address, index * size_bytes, size_bytes, cells);
        destination_take(t, index, cells);
    }
}

void follow_store(Tracker *t)
{
    const Exec *x = t->x;
    unsigned first = x->op->address_source + 1u, size_bytes = x->op->sources[first].bits / 8;
    for (unsigned index = 0; index < stored_count(x->op); index++)
        storage_store(t, x->mask, x->address, index * size_bytes, size_bytes,
                      source_cells(t, first + index));
}

static Cell *frame_cells(Tracker *t, unsigned first, unsigned count)
{
    return stack_cells(t, t->x->frame->base + (uint32_t)t->x->op->offset + 2 * first, count);
}

void follow_frame_load(Tracker *t)
{
    const Op *op = t->x->op;
    unsigned count = cell_count(op->destinations[0]);
    for (unsigned index = 0; index < op->destination_count; index++)
        destination_copy(t, index, frame_cells(t, index * count, count), count);
}

void follow_frame_store(Tracker *t)
{
    const Op *op = t->x->op;
    unsigned first = op->address_source + 1u, count = cell_count(op->sources[first]);
    for (unsigned index = 0; index < stored_count(op); index++) {
        const Cell *cells = source_cells(t, first + index);
        Cell *stack = frame_cells(t, index * count, count);
        for (unsigned cell = 0; cell < count; cell++) {
            if (stack[cell].lanes | cells[cell].lanes)
                cell_assign(&stack[cell], cells[cell], t->x->mask);
        }
    }
}

void follow_copy_sign(Tracker *t)
{
    Cell cells[REGISTER_CELLS] = {};
    for (unsigned cell = 0; cell < REGISTER_CELLS; cell++)
        cell_assign(&cells[cell], source_cells(t, 1)[cell], t->x->mask);
    destination_take(t, 0, cells);
}

/* cp.async: the second address and its offset come before the size. The shadows go at once, because
 * a kernel that looks before the copy is complete has a race. */
void follow_copy(Tracker *t)
{
    const Exec *x = t->x;
    uint64_t from[WARP_LANES];
    EACH_LANE (lane)
        from[lane] = x->s[1]->u64[lane] + x->s[2]->u64[lane];
    bool is_cut = x->op->source_count > 4 && x->op->sources[4].bits <= 32;
    bool is_ignorable = is_cut && x->op->sources[4].type == PTX_PRED;
    for (unsigned offset = 0; offset < x->s[3]->u32[0]; offset += 4) {
        uint32_t read = x->mask;
        FOR_LANES (lane, is_cut ? x->mask : 0) {
            uint32_t limit = x->s[4]->u32[lane];
            read &= ~((uint32_t)(is_ignorable ? limit != 0 : offset >= limit) << lane);
        }
        storage_move(t, read, from, offset, 4);
    }
}
