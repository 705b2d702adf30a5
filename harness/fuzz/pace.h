/* How long ptxas has lately taken. It hangs on some programs, and a fixed limit that suits a slow
 * machine would use up a fast one. Threads may share a Pace. */
#pragma once

#include <stdint.h>

enum {
    PACE_KERNEL_INSTRUCTIONS = 12, /* that take as long as a kernel's frame, besides its own */
};

typedef struct {
    _Atomic uint64_t ns_per_instruction; /* 0 until a build has ended */
} Pace;

/* After which a build of this many instructions counts as hung. */
uint64_t pace_limit_ms(const Pace *pace, uint64_t instructions);

/* Learns from a build that succeeded. */
void pace_note(Pace *pace, uint64_t instructions, uint64_t taken_us);
