/* Which accesses of a launch happen before which (PTX ISA 8.8 to 8.9: release and acquire patterns,
 * causality order). For serial passes only. */
#pragma once

#include "reference/emulator/race.h"

typedef struct RaceGridOrder RaceGridOrder;
typedef struct RaceBlockOrder RaceBlockOrder;

/* A point in one thread's execution. */
typedef struct {
    uint64_t block;
    uint32_t time;
    uint16_t thread;
    bool after_fence; /* the thread has made no strong write since a fence */
} RaceMoment;

RaceGridOrder *race_grid_order_new(void);
void race_grid_order_free(RaceGridOrder *grid);

RaceBlockOrder *race_block_order_new(RaceGridOrder *grid, uint64_t index, uint32_t warps);
void race_block_order_free(RaceBlockOrder *block);

/* These mirror the hooks of race.h. An access synchronises lane by lane, after it is checked. */
void race_order_access(RaceBlockOrder *block, const RaceAccess *access, uint32_t lane);
void race_order_fence(RaceBlockOrder *block, uint32_t warp, uint32_t lanes, RaceScope scope);
void race_order_warp_sync(RaceBlockOrder *block, uint32_t warp, uint32_t lanes);
void race_order_shuffle(RaceBlockOrder *block, uint32_t warp, uint32_t lanes, const uint32_t *from);
void race_order_block_sync(RaceBlockOrder *block);
void race_order_arrive(RaceBlockOrder *block, uint32_t barrier, uint32_t warp, uint32_t lanes);
void race_order_complete(RaceBlockOrder *block, uint32_t barrier, const uint32_t *waiting);

RaceMoment race_order_now(const RaceBlockOrder *block, uint32_t thread);

/* Whether `moment` happens before what every thread of the block, or this one, does next. */
bool race_order_before_block(const RaceBlockOrder *block, const RaceMoment *moment);
bool race_order_before_thread(const RaceBlockOrder *block, const RaceMoment *moment,
                              uint32_t thread);

/* Whether a fence or release whose scope includes this block has followed `moment`. */
bool race_order_published(const RaceBlockOrder *block, const RaceMoment *moment);
