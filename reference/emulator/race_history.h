/* The race detector's exact stage: the accesses to each suspected word, checked against each other
 * by happens-before. For serial passes only. */
#pragma once

#include "reference/emulator/race_order.h"

/* The words of global memory during a launch, or of one block's shared memory. */
typedef struct RaceHistory RaceHistory;

/* One lane's access. */
typedef struct {
    uint64_t serial; /* its place among all the lanes' accesses of the pass */
    RaceMoment moment;
    uint32_t site;
    uint8_t kind;  /* RaceKind; RACE_COPY_START until the copy ends */
    uint8_t order; /* RaceOrder */
    uint8_t scope; /* RaceScope */
    uint8_t size_bytes;
} RaceEvent;

/* Two accesses that nothing orders. */
typedef struct {
    RaceEvent access; /* the read, unless both write */
    RaceEvent write;
    uint32_t region;
    uint32_t size_bytes;
    uint64_t offset;
} RacePair;

/* Where the histories of a pass send what they find. */
typedef struct {
    void (*found)(void *context, const RacePair *pair);
    void *context;
    size_t held_bytes; /* by all of them */
} RaceSink;

RaceHistory *race_history_new(RaceSink *sink);
void race_history_free(RaceHistory *history);

/* Every access so far, unfinished copies aside, happens before every later one. */
void race_history_settle(RaceHistory *history);

/* Checks and records the part of one lane's access that lies in the four bytes at `offset`. */
void race_history_access(RaceHistory *history, const RaceBlockOrder *order,
                         const RaceAccess *access, const RaceEvent *event, uint64_t offset);
