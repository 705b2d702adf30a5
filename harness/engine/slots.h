/* A counting semaphore that serves its callers in order. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Zero it, then give it its slots. */
typedef struct {
    GMutex lock;
    GCond changed;
    unsigned free;
    uint64_t next_ticket;
    uint64_t serving;
} Slots;

/* Waits for one slot. If nobody else is waiting, it takes up to `most`. Returns how many. */
unsigned slots_take(Slots *slots, unsigned most);
void slots_give(Slots *slots, unsigned count);
