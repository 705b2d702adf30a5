/* A stretch of memory, with the taints of its bytes. */
#include <string.h>
#include <sys/mman.h>

#include "reference/emulator/machine.h"

bool region_init(Region *region, const char *name, uint64_t size_bytes, bool has_marks)
{
    *region = (Region){.name = name,
                       .size_bytes = size_bytes,
                       .bytes = g_try_malloc0(size_bytes + 1),
                       .marks = has_marks ? g_try_malloc0(2 * size_bytes + 1) : nullptr};
    /* Page faults are most of what a pass over a large buffer costs. */
    if (region->bytes && size_bytes >= 2 * HUGE_PAGE_BYTES) {
        size_t skipped = -(uintptr_t)region->bytes % HUGE_PAGE_BYTES;
        madvise(region->bytes + skipped, size_bytes - skipped, MADV_HUGEPAGE);
    }
    if (region->marks)
        region->suspect_bits = region->marks + size_bytes;
    return region->bytes && (region->marks || !has_marks);
}

void region_clear(Region *region)
{
    g_clear_pointer(&region->bytes, g_free);
    g_clear_pointer(&region->marks, g_free);
}

void region_mark_undefined(Region *region)
{
    if (region->marks) {
        memset(region->marks, MARK_UNDEFINED, region->size_bytes);
        region->tainted = true;
    }
}

Datum region_get(const Region *region, uint64_t offset, unsigned size_bytes)
{
    Datum datum = {.bits = bits_load(region->bytes + offset, size_bytes)};
    for (unsigned i = 0; region->marks && i < size_bytes; i++) {
        unsigned marks = region->marks[offset + i];
        datum.marks |= marks & MARK_ALL;
        if (marks & MARK_SUSPECT)
            datum.suspect_bits |=
                (uint64_t)(marks & BYTE_PARTIAL ? region->suspect_bits[offset + i] : 0xff) << 8 * i;
    }
    return datum;
}

void region_put(Region *region, uint64_t offset, unsigned size_bytes, Datum datum, unsigned extra)
{
    memcpy(region->bytes + offset, &datum.bits, size_bytes);
    if (!region->marks)
        return;
    if (datum.marks && !g_atomic_int_get(&region->tainted))
        g_atomic_int_set(&region->tainted, true);
    for (unsigned i = 0; i < size_bytes; i++) {
        uint8_t suspect = (uint8_t)(datum.suspect_bits >> 8 * i);
        unsigned marks =
            suspect ? datum.marks | BYTE_PARTIAL : datum.marks & ~(unsigned)MARK_SUSPECT;
        region->marks[offset + i] = (uint8_t)(marks | BYTE_WRITTEN | extra);
        if (suspect)
            region->suspect_bits[offset + i] = suspect;
    }
}
