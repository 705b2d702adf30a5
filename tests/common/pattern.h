/* Runs a kernel that takes (int *out, int *g) in the emulator. Both buffers hold PATTERN_INTS
 * zeros, and both are outputs. */
#pragma once

#include "reference/emulator/emulator.h"

enum {
    PATTERN_BLOCKS = 4,
    PATTERN_THREADS = 64,
    PATTERN_INTS = PATTERN_BLOCKS * PATTERN_THREADS,
};

Outcome *pattern_run(const EmuProgram *program, const char *entry, EmuOptions options);

/* The same verdict, words and buffers. */
bool pattern_same_outcome(const Outcome *a, const Outcome *b);

int pattern_out(const Outcome *outcome, size_t index);
