/* A cell keeps every access to a word since the last plain write that changed it. All reads are
 * kept, not just the latest, because each may or may not be used. Accesses are filed by strength,
 * so that whole lists that cannot conflict are passed over: a counter that a million threads add
 * to, or a flag that they all set to 1, takes constant time an access. */
#include "reference/emulator/race_history.h"

#include <string.h>

typedef enum {
    PLAIN, /* weak, or strong in too narrow a scope for its memory */
    VOLATILE,
    ATOMIC,
    STRENGTHS,
} Strength;

/* A cell's lists. READS and WRITES are each indexed further by Strength. */
enum {
    READS = 0,
    WRITES = STRENGTHS,
    OLD_READS = 2 * STRENGTHS, /* of the value before: they race with a repeat of the last write */
    LISTS,
};

enum {
    WORD_BYTES = 4,
    SPIN_WINDOW = 64,    /* how far back a polling thread's last attempt is looked for */
    OVERHEAD_BYTES = 40, /* of the allocator and the table, for each allocation */
};

typedef struct {
    uint32_t count;
    uint32_t capacity;
    /* This many events happen before all that settled_block does from now on. */
    uint32_t settled;
    uint64_t settled_block;
    uint32_t value;
    bool one_value; /* every event stores `value` */
    bool one_team;  /* every event is atomic, and from the same block */
    RaceEvent events[];
} List;

typedef struct Cell {
    List *lists[LISTS];
    struct Cell *bytes; /* once accessed by parts, a cell for each byte takes over */
    uint32_t era;
    bool defined; /* memory holds a value that the program put there */
    bool changed; /* by a write that is still listed */
} Cell;

struct RaceHistory {
    RaceSink *sink;
    GHashTable *cells;
    uint32_t era;
};

/* One event meeting one cell. */
typedef struct {
    RaceHistory *history;
    const RaceBlockOrder *order;
    const RaceEvent *event;
    Cell *cell;
    Strength strength;
    RacePair place;
    uint32_t held;   /* in memory before the event */
    uint32_t stored; /* if has_value */
    bool has_value;
    const RaceEvent *observer; /* the last that was found */
} Check;

static size_t list_bytes(const List *list)
{
    return list ? sizeof *list + list->capacity * sizeof(RaceEvent) : 0;
}

static uint32_t list_count(const List *list)
{
    return list ? list->count : 0;
}

static void list_drop(RaceHistory *history, List **list)
{
    if (*list)
        history->sink->held_bytes -= list_bytes(*list) + OVERHEAD_BYTES;
    g_clear_pointer(list, g_free);
}

static void list_append(RaceHistory *history, List **slot, const RaceEvent *event)
{
    List *list = *slot;
    if (!list || list->count == list->capacity) {
        uint32_t capacity = list ? 2 * list->capacity : 1;
        history->sink->held_bytes -= list_bytes(list);
        list = g_realloc(list, sizeof *list + capacity * sizeof *event);
        if (!*slot) {
            *list = (List){};
            history->sink->held_bytes += OVERHEAD_BYTES;
        }
        list->capacity = capacity;
        history->sink->held_bytes += list_bytes(list);
        *slot = list;
    }
    list->one_team =
        event->order > RACE_VOLATILE &&
        (!list->count || (list->one_team && list->events[0].moment.block == event->moment.block));
    list->events[list->count++] = *event;
}

static void cell_clear(RaceHistory *history, Cell *cell)
{
    for (unsigned i = 0; i < LISTS; i++)
        list_drop(history, &cell->lists[i]);
    if (!cell->bytes)
        return;
    for (unsigned i = 0; i < WORD_BYTES; i++)
        cell_clear(history, &cell->bytes[i]);
    history->sink->held_bytes -= WORD_BYTES * sizeof(Cell);
    g_clear_pointer(&cell->bytes, g_free);
}

static void cell_split(RaceHistory *history, Cell *cell)
{
    Cell *bytes = g_new(Cell, WORD_BYTES);
    history->sink->held_bytes += WORD_BYTES * sizeof(Cell);
    for (unsigned byte = 0; byte < WORD_BYTES; byte++) {
        bytes[byte] = *cell;
        for (unsigned i = 0; i < LISTS; i++) {
            if (!cell->lists[i])
                continue;
            List *copy = g_memdup2(cell->lists[i], list_bytes(cell->lists[i]));
            copy->value = copy->value >> 8 * byte & 0xff;
            history->sink->held_bytes += list_bytes(copy) + OVERHEAD_BYTES;
            bytes[byte].lists[i] = copy;
        }
    }
    cell_clear(history, cell);
    cell->bytes = bytes;
}

static bool is_copying(const Cell *cell)
{
    const List *writes = cell->lists[WRITES + PLAIN];
    for (uint32_t i = 0; i < list_count(writes); i++) {
        if (writes->events[i].kind == RACE_COPY_START)
            return true;
    }
    return false;
}

static void cell_catch_up(RaceHistory *history, Cell *cell)
{
    if (cell->era == history->era)
        return;
    cell->era = history->era;
    if (is_copying(cell))
        return;
    cell_clear(history, cell);
    cell->changed = false;
}

RaceHistory *race_history_new(RaceSink *sink)
{
    RaceHistory *history = g_new0(RaceHistory, 1);
    history->sink = sink;
    history->cells = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    return history;
}

void race_history_free(RaceHistory *history)
{
    GHashTableIter iter;
    void *cell;
    g_hash_table_iter_init(&iter, history->cells);
    while (g_hash_table_iter_next(&iter, nullptr, &cell)) {
        cell_clear(history, cell);
        history->sink->held_bytes -= sizeof(Cell) + OVERHEAD_BYTES;
    }
    g_hash_table_unref(history->cells);
    g_free(history);
}

void race_history_settle(RaceHistory *history)
{
    history->era++;
}

/* PTX ISA 8.7: both are strong, and each one's scope includes the other's thread. */
static bool morally_strong(const RaceEvent *a, const RaceEvent *b)
{
    return a->order != RACE_WEAK && b->order != RACE_WEAK &&
           (a->moment.block == b->moment.block ||
            (a->scope == RACE_SCOPE_GRID && b->scope == RACE_SCOPE_GRID));
}

static bool both_volatile(const RaceEvent *a, const RaceEvent *b)
{
    return a->order == RACE_VOLATILE && b->order == RACE_VOLATILE;
}

static bool happens_before(const Check *check, const RaceEvent *earlier)
{
    return earlier->kind != RACE_COPY_START &&
           race_order_before_thread(check->order, &earlier->moment, check->event->moment.thread);
}

static bool observes(const RaceEvent *read, const RaceEvent *write)
{
    return read->kind != RACE_STORE && read->kind != RACE_REDUCTION &&
           read->serial > write->serial && morally_strong(read, write);
}

/* PTX ISA 8.9.2 and 8.9.5: a write also precedes whatever follows a strong read that observed it.
 */
static bool was_observed(Check *check, const RaceEvent *write)
{
    if (write->kind == RACE_LOAD || write->order == RACE_WEAK)
        return false;
    if (check->observer && observes(check->observer, write))
        return true;
    for (unsigned index = 0; index < OLD_READS; index++) {
        const List *list = check->cell->lists[index];
        for (uint32_t i = list_count(list); i-- > 0 && list->events[i].serial > write->serial;) {
            const RaceEvent *read = &list->events[i];
            /* A volatile read does not excuse the next one. */
            if (observes(read, write) && happens_before(check, read) &&
                !(both_volatile(read, check->event) && check->event->kind == RACE_LOAD)) {
                check->observer = read;
                return true;
            }
        }
    }
    return false;
}

/* The manual makes volatile accesses strong, but a program that shares data through them with no
 * fence at all relies on timing. Fences never stand in for __syncwarp. */
static bool volatile_is_fenced(const Check *check, const RaceEvent *earlier)
{
    const RaceEvent *later = check->event;
    bool same_warp = earlier->moment.block == later->moment.block &&
                     earlier->moment.thread / RACE_LANES == later->moment.thread / RACE_LANES;
    bool one_reads = earlier->kind == RACE_LOAD || later->kind == RACE_LOAD;
    if (same_warp && one_reads)
        return false;
    const RaceEvent *write = later->kind == RACE_LOAD ? earlier : later;
    return write->moment.after_fence || race_order_published(check->order, &earlier->moment);
}

static bool races_with(Check *check, const RaceEvent *earlier)
{
    if (happens_before(check, earlier))
        return false;
    if (morally_strong(earlier, check->event) &&
        (!both_volatile(earlier, check->event) || volatile_is_fenced(check, earlier)))
        return false;
    return !was_observed(check, earlier);
}

/* The first event of the list that needs a check of its own. */
static uint32_t first_to_check(const Check *check, unsigned index)
{
    List *list = check->cell->lists[index];
    if (!list || !list->count)
        return 0;
    Strength strength = index % STRENGTHS;
    uint64_t block = check->event->moment.block;
    if (strength != PLAIN && check->strength != PLAIN &&
        (strength == ATOMIC || check->strength == ATOMIC))
        return list->count;
    if (list->one_team && check->event->order != RACE_WEAK && list->events[0].moment.block == block)
        return list->count;

    if (list->settled_block != block)
        list->settled = 0;
    list->settled_block = block;
    while (list->settled < list->count && list->events[list->settled].kind != RACE_COPY_START &&
           race_order_before_block(check->order, &list->events[list->settled].moment))
        list->settled++;
    return list->settled;
}

static void report(const Check *check, const RaceEvent *access, const RaceEvent *write)
{
    RacePair pair = check->place;
    pair.access = *access;
    pair.write = *write;
    check->history->sink->found(check->history->sink->context, &pair);
}

static const RaceEvent *find_racing_write(Check *check, Strength strength)
{
    const List *list = check->cell->lists[WRITES + strength];
    uint32_t first = first_to_check(check, WRITES + strength);
    for (uint32_t i = list_count(list); i-- > first;) {
        if (races_with(check, &list->events[i]))
            return &list->events[i];
    }
    return nullptr;
}

/* A read gets the same value whichever way it falls if the racing writes only repeat a value that
 * it was already sure to see. */
static bool value_is_certain(const Check *check, Strength strength)
{
    const List *list = check->cell->lists[WRITES + strength];
    if (!list->one_value || list->value != check->held)
        return false;
    if (!check->cell->changed)
        return true;
    for (uint32_t i = list->count; i-- > 0;) {
        if (happens_before(check, &list->events[i]))
            return true;
    }
    return false;
}

/* Replaces the thread's last attempt, if it is polling, so that a long wait takes no memory. */
static void record(const Check *check, unsigned index)
{
    List **slot = &check->cell->lists[index];
    const RaceEvent *event = check->event;
    List *list = *slot;
    if (list && event->order != RACE_WEAK && event->kind != RACE_STORE) {
        uint32_t oldest = MAX(list->settled, list->count - MIN(list->count, SPIN_WINDOW));
        for (uint32_t i = list->count; i-- > oldest;) {
            const RaceEvent *last = &list->events[i];
            if (last->site != event->site || last->moment.thread != event->moment.thread ||
                last->moment.block != event->moment.block)
                continue;
            memmove(&list->events[i], &list->events[i + 1], (--list->count - i) * sizeof *event);
            break;
        }
    }
    list_append(check->history, slot, event);
}

static void check_read(Check *check)
{
    for (Strength strength = 0; strength < STRENGTHS; strength++) {
        const RaceEvent *write = find_racing_write(check, strength);
        if (write && !value_is_certain(check, strength)) {
            report(check, check->event, write);
            break;
        }
    }
    record(check, READS + check->strength);
}

/* Reports the reads that race with this write, and forgets them. */
static void check_earlier_reads(Check *check, unsigned index)
{
    List *list = check->cell->lists[index];
    uint32_t kept = first_to_check(check, index);
    for (uint32_t i = kept; i < list_count(list); i++) {
        if (races_with(check, &list->events[i]))
            report(check, &list->events[i], check->event);
        else
            list->events[kept++] = list->events[i];
    }
    if (list)
        list->count = kept;
}

/* A store that changes the value comes after all that it was checked against, so it can stand for
 * them. A volatile one is not checked against atomics, so it stands only for its like. */
static void forget_overwritten(const Check *check)
{
    List **lists = check->cell->lists;
    list_drop(check->history, &lists[OLD_READS]);
    if (check->strength == PLAIN)
        lists[OLD_READS] = g_steal_pointer(&lists[READS + PLAIN]);
    for (Strength strength = 0; strength < STRENGTHS; strength++) {
        if (check->strength == PLAIN || strength == VOLATILE) {
            list_drop(check->history, &lists[READS + strength]);
            list_drop(check->history, &lists[WRITES + strength]);
        }
    }
}

static bool changes_value(const Check *check)
{
    if (!check->has_value || !check->cell->defined)
        return true;
    /* The bytes of a copy, or of another lane of this instruction, may not be in memory yet. */
    const List *writes = check->cell->lists[WRITES + check->strength];
    const RaceEvent *last = list_count(writes) ? &writes->events[writes->count - 1] : nullptr;
    bool pending = last && writes->one_value &&
                   (last->kind == RACE_COPY_START ||
                    last->serial / RACE_LANES == check->event->serial / RACE_LANES);
    return check->stored != (pending ? writes->value : check->held);
}

static void check_write(Check *check)
{
    Cell *cell = check->cell;
    for (Strength strength = 0; strength < STRENGTHS; strength++) {
        const List *list = cell->lists[WRITES + strength];
        if (!list || (check->has_value && list->one_value && list->value == check->stored))
            continue;
        const RaceEvent *write = find_racing_write(check, strength);
        if (write)
            report(check, write, check->event);
    }
    bool changes = changes_value(check);
    for (Strength strength = 0; changes && strength < STRENGTHS; strength++)
        check_earlier_reads(check, READS + strength);
    if (!changes)
        check_earlier_reads(check, OLD_READS);
    else if (check->event->order <= RACE_VOLATILE)
        forget_overwritten(check);
    cell->changed |= changes;
    cell->defined = true;

    List **slot = &cell->lists[WRITES + check->strength];
    bool one_value =
        check->has_value && (!*slot || ((*slot)->one_value && (*slot)->value == check->stored));
    record(check, WRITES + check->strength);
    (*slot)->one_value = one_value;
    (*slot)->value = check->stored;
}

/* From here on the copy is a store that its thread has just made. */
static void end_copy(const Check *check)
{
    List *list = check->cell->lists[WRITES + PLAIN];
    for (uint32_t i = 0; i < list_count(list); i++) {
        RaceEvent *copy = &list->events[i];
        if (copy->kind == RACE_COPY_START && copy->moment.thread == check->event->moment.thread) {
            copy->kind = RACE_COPY_END;
            copy->moment = check->event->moment;
            return;
        }
    }
}

static Strength strength_of(const RaceAccess *access)
{
    if (access->order <= RACE_VOLATILE)
        return access->order == RACE_WEAK ? PLAIN : VOLATILE;
    return access->scope == RACE_SCOPE_GRID || access->region == RACE_SHARED ? ATOMIC : PLAIN;
}

static void check_cell(Check check, const RaceAccess *access, uint64_t offset, uint32_t size_bytes)
{
    uint32_t lane = check.event->moment.thread % RACE_LANES;
    uint64_t within = offset - (access->addresses[lane] - access->base);
    check.place = (RacePair){.region = access->region, .size_bytes = size_bytes, .offset = offset};
    memcpy(&check.held, access->memory + offset, size_bytes);
    check.has_value =
        access->values && (access->kind == RACE_STORE || access->kind == RACE_COPY_START);
    if (check.has_value)
        memcpy(&check.stored, access->values + lane * access->size_bytes + within, size_bytes);

    cell_catch_up(check.history, check.cell);
    if (access->kind == RACE_LOAD)
        check_read(&check);
    else if (access->kind == RACE_COPY_END)
        end_copy(&check);
    else
        check_write(&check);
}

void race_history_access(RaceHistory *history, const RaceBlockOrder *order,
                         const RaceAccess *access, const RaceEvent *event, uint64_t offset)
{
    void *key = GSIZE_TO_POINTER(((size_t)access->region << 40) + offset / WORD_BYTES);
    Cell *cell = g_hash_table_lookup(history->cells, key);
    if (!cell) {
        cell = g_new0(Cell, 1);
        cell->defined = access->region != RACE_SHARED;
        history->sink->held_bytes += sizeof(Cell) + OVERHEAD_BYTES;
        g_hash_table_insert(history->cells, key, cell);
    }
    uint32_t size_bytes = MIN(access->size_bytes, WORD_BYTES);
    if (size_bytes < WORD_BYTES && !cell->bytes)
        cell_split(history, cell);

    Check check = {.history = history,
                   .order = order,
                   .event = event,
                   .cell = cell,
                   .strength = strength_of(access)};
    if (!cell->bytes)
        check_cell(check, access, offset, size_bytes);
    for (uint32_t i = 0; cell->bytes && i < size_bytes; i++) {
        check.cell = &cell->bytes[(offset + i) % WORD_BYTES];
        check_cell(check, access, offset + i, 1);
    }
}
