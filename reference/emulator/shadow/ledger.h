/* The shadows of one region of global or shared memory. Blocks on other threads add to it at any
 * time, but never at the same offset. */
#pragma once

#include "reference/emulator/shadow/sheet.h"

enum {
    CHUNK_ENTRIES = 256,
    CHUNK_BYTES = CHUNK_ENTRIES * 8, /* of the region */
};

/* Each of the four cells of an aligned eight bytes has its own plane, so that an array of doubles
 * fills one and leaves three unallocated. */
typedef struct {
    size_t chunk_count;
    unsigned planes_in_use;
    uint64_t version; /* it changes with any entry */
    GMutex lock;      /* for the next three, and for adding a chunk */
    GPtrArray *slabs;
    Shadow *spare; /* what is left of the last slab */
    size_t spare_chunks;
    Shadow *chunks[][REGISTER_CELLS];
} Ledger;

Ledger *ledger_new(uint64_t size_bytes);
void ledger_free(Ledger *ledger);

/* For ledger_entry. */
Shadow *ledger_add_chunk(Ledger *ledger, size_t index, unsigned plane);

/* The entry whose top byte is at `offset`. null beyond the end, or if there is none and `create` is
 * false. */
static inline Shadow *ledger_entry(Ledger *ledger, uint64_t offset, bool create)
{
    if (offset / CHUNK_BYTES >= ledger->chunk_count)
        return nullptr;
    unsigned plane = offset / 2 % REGISTER_CELLS;
    Shadow *chunk = g_atomic_pointer_get(&ledger->chunks[offset / CHUNK_BYTES][plane]);
    if (!chunk && create)
        chunk = ledger_add_chunk(ledger, offset / CHUNK_BYTES, plane);
    return chunk ? &chunk[offset / 8 % CHUNK_ENTRIES] : nullptr;
}

/* null unless there is a shadow. `ledger` may be null. */
static inline const Shadow *ledger_find(const Ledger *ledger, uint64_t offset)
{
    const Shadow *entry = ledger ? ledger_entry((Ledger *)ledger, offset, false) : nullptr;
    return entry && entry->sigma != 0 ? entry : nullptr;
}

/* Before an entry is changed. */
static inline void ledger_touch(Ledger *ledger)
{
    __atomic_fetch_add(&ledger->version, 1, __ATOMIC_RELAXED);
}
