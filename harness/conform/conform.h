/* Checking the emulator against a GPU, or against a GPU's saved answers, probe by probe. */
#pragma once

#include "harness/conform/answers.h"

enum {
    CONFORM_MOST_CASES = 1 << 16
};

typedef struct {
    const Device *device; /* exactly one of these two */
    const Answers *saved;
    unsigned jobs;
    unsigned examples; /* of wrong results, in each detail */
} ConformOptions;

typedef struct {
    Standing standing;
    char *detail; /* indented lines, or null */
} ProbeResult;

/* A ProbeResult for each of `probes`. `answers` gives the target and the operands, and gets what
 * the GPU said. After an interrupt, the probes that are left have no answer. */
GArray *conform_run(const GPtrArray *probes, const ConformOptions *options, Answers *answers,
                    GError **error);
