/* The race detector's first stage: fast, compact and safe on many host threads. It knows only
 * program order, whole-block barriers and whole-warp syncs, so it may suspect memory that is
 * ordered by other means, but memory that it clears has no race. */
#pragma once

#include "reference/emulator/race.h"

/* The state of one region, for one launch (global memory) or one block (shared memory). */
typedef struct RaceScreen RaceScreen;

/* Where a warp stands. */
typedef struct {
    uint64_t block;
    uint32_t block_syncs;
    uint32_t warp_syncs;
} RacePhase;

RaceScreen *race_screen_new(uint64_t size_bytes);
void race_screen_free(RaceScreen *screen);

/* Forgets every access, in time proportional to the memory touched. */
void race_screen_reset(RaceScreen *screen);

/* Records the access, and returns the lanes whose memory may have a race. */
uint32_t race_screen_access(RaceScreen *screen, const RaceAccess *access, const RacePhase *phase);
