/* One 64-bit cell sums up the accesses to a granule of memory at three levels: the grid since the
 * launch, the block since its last barrier, and the warp since its last sync. Each level has the
 * kinds of access seen, and whether more than one member (block, warp or lane) made them.
 *
 * A cell names only its last accessor. That loses nothing: once a level has many members and no
 * conflict, none of the accesses within one member conflict either. Phases are compared for
 * equality, so when they wrap the screen only suspects more.
 *
 * A page's granule is the smallest access made to it, so an access usually costs one cell. */
#include "reference/emulator/race_screen.h"

typedef uint64_t Cell;

/* The bits of one level. A strong load conflicts with weak writes alone, so it needs no bit. */
enum {
    WEAK_READ = 1,
    STRONG_WRITE = 2,
    WEAK_WRITE = 4,
    MANY = 8,
};

/* The fields of a cell, from the narrowest to the widest. */
enum {
    WARP_LEVEL = 0,
    BLOCK_LEVEL = 4,
    GRID_LEVEL = 8,
    COPYING_SHIFT = 12,
    LANE_SHIFT = 13,
    WARP_SYNCS_SHIFT = 18,
    WARP_SHIFT = 24,
    BLOCK_SYNCS_SHIFT = 29,
    BLOCK_SHIFT = 39,
    CELL_BITS = 63, /* so that vector units can compare cells as signed */
};

enum {
    PAGE_SHIFT = 10,
    PAGE_BYTES = 1 << PAGE_SHIFT,
    EVERY_LEVEL = 1 << WARP_LEVEL | 1 << BLOCK_LEVEL | 1 << GRID_LEVEL,
    COPYING = 1 << COPYING_SHIFT,
};

typedef struct Page {
    Cell *cells; /* null until touched */
    struct Page *next_touched;
    gint lock;
    uint32_t granule_shift;
} Page;

struct RaceScreen {
    Page *touched;
    Page pages[];
};

RaceScreen *race_screen_new(uint64_t size_bytes)
{
    return g_malloc0(sizeof(RaceScreen) + (size_bytes / PAGE_BYTES + 1) * sizeof(Page));
}

void race_screen_reset(RaceScreen *screen)
{
    for (Page *page = g_steal_pointer(&screen->touched); page; page = page->next_touched)
        g_clear_pointer(&page->cells, g_free);
}

void race_screen_free(RaceScreen *screen)
{
    if (!screen)
        return;
    race_screen_reset(screen);
    g_free(screen);
}

static inline Cell field(uint64_t value, unsigned shift, unsigned next_shift)
{
    return (value & ((UINT64_C(1) << (next_shift - shift)) - 1)) << shift;
}

static Cell kind_bits(const RaceAccess *access, bool strong)
{
    if (access->kind == RACE_LOAD)
        return strong ? 0 : WEAK_READ;
    return strong ? STRONG_WRITE : WEAK_WRITE;
}

/* The cell that this access would leave in untouched memory, for lane 0. */
static Cell stamp_of(const RaceAccess *access, const RacePhase *phase)
{
    bool strong = access->order > RACE_VOLATILE;
    Cell stamp = kind_bits(access, strong) * (1 << WARP_LEVEL | 1 << BLOCK_LEVEL) |
                 kind_bits(access, strong && access->scope == RACE_SCOPE_GRID) << GRID_LEVEL;
    uint64_t last_block = (UINT64_C(1) << (CELL_BITS - BLOCK_SHIFT)) - 1;
    if (phase->block >= last_block && access->region != RACE_SHARED)
        stamp |= MANY << GRID_LEVEL;
    return stamp | field(phase->warp_syncs, WARP_SYNCS_SHIFT, WARP_SHIFT) |
           field(access->warp, WARP_SHIFT, BLOCK_SYNCS_SHIFT) |
           field(phase->block_syncs, BLOCK_SYNCS_SHIFT, BLOCK_SHIFT) |
           MIN(phase->block + 1, last_block) << BLOCK_SHIFT;
}

/* Has no branch, so that a loop over cells becomes vector code. */
static inline Cell merge(Cell old, Cell stamp)
{
    int64_t differs = (int64_t)(old ^ stamp);
    Cell kept = (old & (0xf * EVERY_LEVEL | COPYING));
    Cell many = differs >= INT64_C(1) << LANE_SHIFT ? MANY << WARP_LEVEL : 0;
    Cell stale = 0;
    stale = differs >= INT64_C(1) << WARP_SYNCS_SHIFT ? 0xf << WARP_LEVEL : stale;
    many = differs >= INT64_C(1) << WARP_SHIFT ? MANY << BLOCK_LEVEL : many;
    stale = differs >= INT64_C(1) << BLOCK_SYNCS_SHIFT ? 0xff << WARP_LEVEL : stale;
    many = differs >= INT64_C(1) << BLOCK_SHIFT ? MANY << GRID_LEVEL : many;
    many = old ? many : 0;
    return stamp | ((kept | many) & ~stale);
}

static inline Cell conflicts(Cell cell)
{
    return (cell >> 3 & (cell >> 2 | (cell & cell >> 1)) & EVERY_LEVEL) | (cell & COPYING);
}

/* The warp-wide path: lane n has cells[n]. */
#ifndef __SANITIZE_THREAD__
[[gnu::target_clones("avx512f", "avx2", "default")]]
#endif
static Cell update_row(Cell *cells, Cell stamp)
{
    Cell found = 0;
    for (uint64_t lane = 0; lane < RACE_LANES; lane++) {
        cells[lane] = merge(cells[lane], stamp | lane << LANE_SHIFT);
        found |= conflicts(cells[lane]);
    }
    return found;
}

/* Until an asynchronous copy ends, any other access to its destination is suspect. */
static Cell update_copy(Cell *cell, Cell stamp, RaceKind kind)
{
    *cell = merge(kind == RACE_COPY_END ? *cell & ~(Cell)COPYING : *cell, stamp);
    Cell found = conflicts(*cell);
    if (kind == RACE_COPY_START)
        *cell |= COPYING;
    return found;
}

static void refine_page(RaceScreen *screen, Page *page, uint32_t granule_shift)
{
    size_t count = PAGE_BYTES >> granule_shift;
    Cell *cells = g_new0(Cell, count);
    if (page->cells) {
        for (size_t i = 0; i < count; i++)
            cells[i] = page->cells[i >> (page->granule_shift - granule_shift)];
        g_free(page->cells);
    } else {
        page->next_touched = __atomic_exchange_n(&screen->touched, page, __ATOMIC_RELAXED);
    }
    page->cells = cells;
    page->granule_shift = granule_shift;
}

/* Only global memory is shared between host threads. */
static inline Page *open_page(RaceScreen *screen, const RaceAccess *access, uint64_t offset)
{
    Page *page = &screen->pages[offset >> PAGE_SHIFT];
    if (access->region != RACE_SHARED)
        g_bit_lock(&page->lock, 0);
    uint32_t size_shift = (uint32_t)__builtin_ctz(access->size_bytes);
    if (!page->cells || page->granule_shift > size_shift)
        refine_page(screen, page, size_shift);
    return page;
}

static inline void close_page(Page *page, const RaceAccess *access)
{
    if (access->region != RACE_SHARED)
        g_bit_unlock(&page->lock, 0);
}

static inline Cell *cell_at(const Page *page, uint64_t offset)
{
    return &page->cells[offset % PAGE_BYTES >> page->granule_shift];
}

static uint32_t screen_lanes(RaceScreen *screen, const RaceAccess *access, Cell stamp)
{
    bool copy = access->kind == RACE_COPY_START || access->kind == RACE_COPY_END;
    const uint64_t *addresses = access->addresses;
    uint64_t base = access->base;
    uint32_t suspects = 0;
    for (uint32_t lanes = access->lanes; lanes;) {
        uint64_t first = addresses[__builtin_ctz(lanes)] - base;
        Page *page = open_page(screen, access, first);
        Page view = {.cells = page->cells, .granule_shift = page->granule_shift};
        uint32_t count = access->size_bytes >> view.granule_shift;
        for (; lanes; lanes &= lanes - 1) {
            uint32_t lane = (uint32_t)__builtin_ctz(lanes);
            uint64_t offset = addresses[lane] - base;
            if ((offset ^ first) >= PAGE_BYTES)
                break;
            Cell *cells = cell_at(&view, offset);
            Cell mine = stamp | (Cell)lane << LANE_SHIFT;
            Cell found = 0;
            for (uint32_t i = 0; i < count; i++)
                found |= copy ? update_copy(&cells[i], mine, access->kind)
                              : conflicts(cells[i] = merge(cells[i], mine));
            suspects |= (uint32_t)(found != 0) << lane;
        }
        close_page(page, access);
    }
    return suspects;
}

static bool has_stride(const RaceAccess *access, uint64_t stride)
{
    const uint64_t *addresses = access->addresses;
    if (access->lanes != UINT32_MAX || addresses[31] - addresses[0] != 31 * stride)
        return false;
    uint64_t differs = 0;
    for (uint32_t lane = 1; lane < RACE_LANES; lane++)
        differs |= (addresses[lane] - addresses[lane - 1]) ^ stride;
    return !differs;
}

/* False if the lanes do not have one cell each, side by side in a page. */
static bool screen_row(RaceScreen *screen, const RaceAccess *access, Cell stamp, uint32_t *suspects)
{
    uint64_t offset = access->addresses[0] - access->base;
    if (!has_stride(access, access->size_bytes) ||
        offset % PAGE_BYTES + RACE_LANES * access->size_bytes > PAGE_BYTES)
        return false;
    Page *page = open_page(screen, access, offset);
    bool fits = 1u << page->granule_shift == access->size_bytes;
    Cell *cells = cell_at(page, offset);
    if (fits && update_row(cells, stamp)) {
        for (uint32_t lane = 0; lane < RACE_LANES; lane++)
            *suspects |= (uint32_t)(conflicts(cells[lane]) != 0) << lane;
    }
    close_page(page, access);
    return fits;
}

uint32_t race_screen_access(RaceScreen *screen, const RaceAccess *access, const RacePhase *phase)
{
    Cell stamp = stamp_of(access, phase);
    uint32_t suspects = 0;
    if (access->kind < RACE_COPY_START && screen_row(screen, access, stamp, &suspects))
        return suspects;
    if (has_stride(access, 0)) {
        /* Two lanes at one address stand for all. */
        RaceAccess pair = *access;
        pair.lanes = 3;
        return screen_lanes(screen, &pair, stamp);
    }
    return screen_lanes(screen, access, stamp);
}
