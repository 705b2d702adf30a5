/* Vector clocks over all the threads of a grid. A clock is an immutable, reference-counted tree,
 * and null is the clock of zeros. Clocks share their equal subtrees, so copying is free and a join
 * costs what differs: a lock that every thread takes stays linear. For one host thread only. */
#pragma once

#include <stdint.h>

typedef struct RaceClock RaceClock;

RaceClock *race_clock_ref(RaceClock *clock);
void race_clock_unref(RaceClock *clock);

/* Times come in rows of 32 columns. */
uint32_t race_clock_get(const RaceClock *clock, uint64_t row, uint32_t column);

/* These replace `*clock` with one that is nowhere earlier than `other`, or than `time` in the
 * masked columns. */
void race_clock_join(RaceClock **clock, RaceClock *other);
void race_clock_raise(RaceClock **clock, uint64_t row, uint32_t columns, uint32_t time);
