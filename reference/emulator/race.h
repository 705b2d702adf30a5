/* The race detector, as the emulator drives it: happens-before under the PTX memory model.
 *
 * A run is made in passes, each over all its launches and from the initial memory:
 *
 *     do {
 *         reset memory and taints; run every launch, calling the hooks below;
 *     } while (race_next_pass(detector));
 *     if (race_report(detector)) the verdict is `race`, whatever the last pass came to;
 *
 * Most runs take one pass. Call race_next_pass after a fault or a hang too, as a race may be its
 * cause. All serial passes must make the same calls in the same order, up to where they stop.
 *
 * Hooks of different blocks may run on different host threads unless race_serial holds. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct RaceDetector RaceDetector;
typedef struct RaceBlock RaceBlock;

enum {
    RACE_LANES = 32,
    RACE_BARRIERS = 16,
};

/* The region of a block's shared memory. Local, constant and parameter memory have no hooks. */
#define RACE_SHARED UINT32_MAX

typedef enum {
    RACE_LOAD,
    RACE_STORE,
    RACE_ATOMIC,     /* atom, and an mbarrier's arrive */
    RACE_CAS,        /* atom.cas */
    RACE_REDUCTION,  /* red, which never acquires */
    RACE_COPY_START, /* the destination of cp.async at its issue; the source is a RACE_LOAD */
    RACE_COPY_END,   /* the same lanes and addresses when the copy is waited for, or at exit */
} RaceKind;

typedef enum {
    RACE_WEAK,
    RACE_VOLATILE,
    RACE_RELAXED, /* the default of atom and red */
    RACE_ACQUIRE,
    RACE_RELEASE,
    RACE_ACQ_REL,
} RaceOrder;

typedef enum {
    RACE_SCOPE_BLOCK, /* .cta and .cluster */
    RACE_SCOPE_GRID,  /* .gpu, .sys and volatile; the default of atom and red */
} RaceScope;

/* One instruction of one warp, within one region. The lanes' accesses are in bounds and aligned. */
typedef struct {
    RaceKind kind;
    RaceOrder order;
    RaceScope scope; /* ignored if weak */
    uint32_t site;   /* names the instruction to RaceNames */
    uint32_t warp;   /* within the block */
    uint32_t lanes;
    uint32_t size_bytes; /* of one lane's whole vector: a power of two up to 32 */
    uint32_t region;
    uint64_t base;             /* addresses[lane] - base is the offset in the region */
    const uint64_t *addresses; /* RACE_LANES of them; those outside `lanes` may be anything */
    const uint8_t *memory;     /* the region's bytes, before this instruction changes them */
    /* What lane n stores or copies, at n * size_bytes. Read only if race_serial. */
    const uint8_t *values;
} RaceAccess;

/* How reports name things. Each function appends to `text`. */
typedef struct {
    /* "kernel.ptx:41 (kernel.cu:12)" */
    void (*site)(const void *context, uint32_t site, GString *text);
    /* "tile+16", the shared variable that holds this offset in the launch under way */
    void (*shared)(const void *context, uint64_t offset, GString *text);
    const void *context;
} RaceNames;

RaceDetector *race_new(const RaceNames *names);
void race_free(RaceDetector *detector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RaceDetector, race_free)

/* A buffer or a .global variable; before the first pass. Regions are numbered from 0 in the order
 * added. `input` says that it is probably never written: a wrong guess costs a pass. */
uint32_t race_add_region(RaceDetector *detector, const char *name, uint64_t size_bytes, bool input);

/* This pass must run on one host thread, under the seeded and fair schedule. Constant in a pass. */
bool race_serial(const RaceDetector *detector);

/* Nothing more can be learnt from this pass, so it may stop. Any thread may ask, at any time. */
bool race_pass_over(const RaceDetector *detector);

/* Ends a pass, and says whether another is needed. */
bool race_next_pass(RaceDetector *detector);

/* The emulator abandons this pass for its own reasons, and will run it again. */
void race_restart_pass(RaceDetector *detector);

/* After the last pass: the race in words, or null. */
const char *race_report(const RaceDetector *detector);

/* Orders everything before it with everything after. Every earlier block has been freed. */
void race_launch(RaceDetector *detector, const uint32_t grid[3], const uint32_t block[3],
                 uint32_t shared_bytes);

/* `index` is x + grid.x * (y + grid.y * z). Any number of blocks may be alive at once. */
RaceBlock *race_block_new(RaceDetector *detector, uint64_t index);
void race_block_free(RaceBlock *block);

/* Call it before the access is made. Returns the lanes whose loaded value races, with an earlier
 * write or (known from an earlier pass) a later one; always 0 unless race_serial. The emulator
 * taints those values with one bit that travels as "uninitialised" does, through registers and
 * memory, and calls race_used when it arrives somewhere. */
uint32_t race_access(RaceBlock *block, const RaceAccess *access);

/* For a lane that race_access has just returned: a bit for each byte of its vector that races. */
uint32_t race_racing_bytes(const RaceBlock *block, uint32_t lane);

typedef enum {
    RACE_USE_OUTPUT, /* left in an output buffer, or printed */
    RACE_USE_ADDRESS,
    RACE_USE_BRANCH, /* or the guard of a store, barrier, call or trap */
} RaceUse;

/* A tainted value arrived, and the pass is over. The detector finds out which load it came from.
 * For a value found in an output at the end, `site` is RACE_NO_SITE. */
#define RACE_NO_SITE UINT32_MAX
void race_used(RaceDetector *detector, RaceUse use, uint32_t site);

/* fence and membar. */
void race_fence(RaceBlock *block, uint32_t warp, uint32_t lanes, RaceScope scope);

/* bar.warp.sync, once all have arrived. `lanes` is its member mask, exited lanes included. */
void race_warp_sync(RaceBlock *block, uint32_t warp, uint32_t lanes);

/* shfl, in which lane n of `lanes` reads from[n]. */
void race_shuffle(RaceBlock *block, uint32_t warp, uint32_t lanes, const uint32_t *from);

/* A barrier with no thread count, or one of the whole block, completed with every thread either
 * waiting at it or exited. */
void race_block_sync(RaceBlock *block);

/* Any other barrier: each arrival, whether it waits or not, and then its completion.
 * `waiting` has a lane mask for each warp of the block. */
void race_barrier_arrive(RaceBlock *block, uint32_t barrier, uint32_t warp, uint32_t lanes);
void race_barrier_complete(RaceBlock *block, uint32_t barrier, const uint32_t *waiting);
