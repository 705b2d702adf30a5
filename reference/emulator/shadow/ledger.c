/* A ledger's memory. Its chunks are cut from slabs, because page faults would otherwise be most of
 * what a large output costs. */
#include "reference/emulator/shadow/ledger.h"

#include <string.h>
#include <sys/mman.h>

#include "reference/emulator/machine.h"

enum {
    SMALL_SLABS = 64, /* of one chunk each, before the first of a huge page */
};

Ledger *ledger_new(uint64_t size_bytes)
{
    size_t chunk_count = size_bytes / CHUNK_BYTES + 1;
    Ledger *ledger = g_malloc0(sizeof *ledger + chunk_count * sizeof *ledger->chunks);
    ledger->chunk_count = chunk_count;
    ledger->slabs = g_ptr_array_new_with_free_func(g_aligned_free);
    g_mutex_init(&ledger->lock);
    return ledger;
}

void ledger_free(Ledger *ledger)
{
    if (!ledger)
        return;
    g_ptr_array_unref(ledger->slabs);
    g_mutex_clear(&ledger->lock);
    g_free(ledger);
}

static void add_slab(Ledger *ledger)
{
    size_t chunk_bytes = CHUNK_ENTRIES * sizeof(Shadow);
    bool is_huge = ledger->slabs->len >= SMALL_SLABS;
    size_t size_bytes = is_huge ? HUGE_PAGE_BYTES : chunk_bytes;
    ledger->spare = g_aligned_alloc(1, size_bytes, is_huge ? HUGE_PAGE_BYTES : alignof(Shadow));
    ledger->spare_chunks = size_bytes / chunk_bytes;
    if (is_huge)
        madvise(ledger->spare, size_bytes, MADV_HUGEPAGE);
    g_ptr_array_add(ledger->slabs, ledger->spare);
}

Shadow *ledger_add_chunk(Ledger *ledger, size_t index, unsigned plane)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
    Shadow **place = &ledger->chunks[index][plane];
    if (*place)
        return *place;
    if (ledger->spare_chunks == 0)
        add_slab(ledger);
    Shadow *chunk = memset(ledger->spare, 0, CHUNK_ENTRIES * sizeof(Shadow));
    ledger->spare += CHUNK_ENTRIES;
    ledger->spare_chunks--;
    g_atomic_int_or(&ledger->planes_in_use, 1u << plane);
    g_atomic_pointer_set(place, chunk);
    return chunk;
}
