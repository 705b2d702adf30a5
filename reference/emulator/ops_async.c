/* cp.async (PTX ISA 9.7.9.25.3). The bytes move at once. The race detector is told when the copy
 * starts and when it is waited for, so any use in between is a race. */
#include <string.h>

#include "reference/emulator/memory.h"

/* The sources of a copy. */
enum {
    COPY_FROM = 1,
    COPY_FROM_OFFSET,
    COPY_SIZE,
    COPY_LIMIT, /* how many bytes to read, or whether to read none */
};

enum {
    COPY_WORD_LIMIT = 4,
    PENDING_COPY_LIMIT = 4096,
};

typedef struct {
    const Op *op;
    uint32_t lanes;
    uint32_t words;
    uint32_t groups[WARP_LANES];
    uint64_t addresses[WARP_LANES];
} PendingCopy;

static uint32_t bytes_to_read(const Exec *x, uint32_t lane)
{
    uint32_t size_bytes = x->s[COPY_SIZE]->u32[0];
    if (x->op->source_count <= COPY_LIMIT || x->op->sources[COPY_LIMIT].type == PTX_B64)
        return size_bytes;
    uint32_t limit = x->s[COPY_LIMIT]->u32[lane];
    return x->op->sources[COPY_LIMIT].type != PTX_PRED ? limit : limit ? 0 : size_bytes;
}

/* The rest of the destination gets zeros. */
static bool read_part(Exec *x, uint32_t lane, uint64_t *addresses, Register *words)
{
    uint32_t size_bytes = bytes_to_read(x, lane);
    if (size_bytes > x->s[COPY_SIZE]->u32[0]) {
        exec_fault(x, lane, "'cp.async' reads %u bytes, more than it copies", size_bytes);
        return false;
    }
    Datum data[WARP_LANES];
    for (uint32_t i = 0; i < size_bytes; i++, addresses[lane]++) {
        if (!memory_load(x, 1u << lane, addresses, 1, data))
            return false;
        Datum word = register_get(&words[i / WORD_BYTES], lane, 32);
        word.bits |= data[lane].bits << i % WORD_BYTES * 8;
        word.suspect_bits |= data[lane].suspect_bits << i % WORD_BYTES * 8;
        word.marks |= data[lane].marks;
        word.origin = x->op;
        register_put(&words[i / WORD_BYTES], lane, 32, word);
    }
    return true;
}

static void remember(Exec *x, uint32_t words)
{
    Warp *warp = x->warp;
    PendingCopy copy = {.op = x->op, .lanes = x->mask, .words = words};
    memcpy(copy.groups, warp->copy_groups, sizeof copy.groups);
    memcpy(copy.addresses, x->address, sizeof copy.addresses);
    if (!warp->copies)
        warp->copies = g_array_new(false, false, sizeof copy);
    if (warp->copies->len == PENDING_COPY_LIMIT)
        exec_unsupported(x, "%d copies of one warp are under way", PENDING_COPY_LIMIT);
    g_array_append_val(warp->copies, copy);
}

SCALAR_HANDLER(start_copy)
{
    for (unsigned i = COPY_FROM; i < MIN(x->op->source_count, COPY_LIMIT + 1); i++) {
        uint32_t lanes = x->mask;
        FOR_LANES (lane, i == COPY_FROM ? x->mask : 0)
            lanes &= ~((uint32_t)(bytes_to_read(x, lane) == 0) << lane);
        if (x->op->sources[i].type != PTX_B64 && !exec_require(x, i, lanes, "an address or a size"))
            return;
    }
    uint32_t size_bytes = x->s[COPY_SIZE]->u32[0];
    if (size_bytes != 4 && size_bytes != 8 && size_bytes != 16) {
        exec_unsupported(x, "it copies %u bytes", size_bytes);
        return;
    }
    Register words[COPY_WORD_LIMIT] = {};
    Register *each[COPY_WORD_LIMIT] = {&words[0], &words[1], &words[2], &words[3]};
    uint64_t from[WARP_LANES] = {};
    Access access = {from, 0, WORD_BYTES, size_bytes / WORD_BYTES, RACE_LOAD, .space = PTX_GLOBAL};
    FOR_LANES (lane, x->mask) {
        from[lane] = x->s[COPY_FROM]->u64[lane] + x->s[COPY_FROM_OFFSET]->u64[lane];
        if (bytes_to_read(x, lane) == size_bytes)
            access.lanes |= 1u << lane;
        else if (!read_part(x, lane, from, words))
            return;
    }
    if (!memory_read(x, &access, each) || !memory_resolve(x))
        return;
    access = (Access){x->address,   x->mask,         WORD_BYTES,
                      access.count, RACE_COPY_START, .space = PTX_SHARED};
    if (memory_write(x, &access, (const Register *const *)each) && x->block->race)
        remember(x, access.count);
}

static void end_copy(Exec *x, const PendingCopy *copy, uint32_t lanes)
{
    const Op *op = x->op;
    Access access = {copy->addresses, lanes,         WORD_BYTES,
                     copy->words,     RACE_COPY_END, .space = PTX_SHARED};
    Register words[COPY_WORD_LIMIT] = {};
    const Register *each[COPY_WORD_LIMIT] = {&words[0], &words[1], &words[2], &words[3]};
    x->op = copy->op;
    for (Area area; lanes && memory_find(x, &access, lanes, &area); lanes &= ~area.lanes) {
        FOR_LANES (lane, race_serial(x->machine->race) ? area.lanes : 0) {
            for (unsigned i = 0; i < access.count; i++)
                words[i].u32[lane] = (uint32_t)memory_get(x, &access, &area, 0, lane, i).bits;
        }
        memory_announce(x, &access, &area, each);
    }
    x->op = op;
}

/* Ends the lanes' copies, but for those of the last `kept` groups, counting the open one. */
static void wait_for(Exec *x, uint32_t lanes, uint64_t kept)
{
    GArray *copies = x->warp->copies;
    guint left = 0;
    for (guint i = 0; copies && i < copies->len; i++) {
        PendingCopy *copy = &g_array_index(copies, PendingCopy, i);
        uint32_t ended = 0;
        FOR_LANES (lane, copy->lanes & lanes)
            ended |= (uint32_t)(x->warp->copy_groups[lane] - copy->groups[lane] >= kept) << lane;
        if (ended)
            end_copy(x, copy, ended);
        copy->lanes &= ~ended;
        if (copy->lanes)
            g_array_index(copies, PendingCopy, left++) = *copy;
    }
    if (copies)
        g_array_set_size(copies, left);
}

void copies_finish(Exec *x, uint32_t lanes)
{
    wait_for(x, lanes, 0);
}

SCALAR_HANDLER(commit)
{
    FOR_LANES (lane, x->mask)
        x->warp->copy_groups[lane]++;
}

SCALAR_HANDLER(wait_group)
{
    wait_for(x, x->mask, (uint64_t)x->s[0]->u32[0] + 1);
}

SCALAR_HANDLER(wait_all)
{
    commit_body(x);
    copies_finish(x, x->mask);
}

#define COPY "cp.async(.ca|.cg)(.shared|.shared::cta).global{.L2::64B|.L2::128B|.L2::256B}"
#define ROW(spelling, operands, handler) {spelling, operands, handler, FORM_EFFECT, .min_sm = 80}

const Form async_forms[] = {
    ROW(COPY, "[] [] #u32 pred", &start_copy),
    ROW(COPY, "[] [] #u32 u32?", &start_copy),
    ROW(COPY ".L2::cache_hint", "[] [] #u32 b64", &start_copy),
    ROW(COPY ".L2::cache_hint", "[] [] #u32 pred b64", &start_copy),
    ROW(COPY ".L2::cache_hint", "[] [] #u32 u32 b64", &start_copy),
    ROW("cp.async.commit_group", "", &commit),
    ROW("cp.async.wait_group", "#u32", &wait_group),
    ROW("cp.async.wait_all", "", &wait_all),
    {},
};
