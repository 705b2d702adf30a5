/* The launch and the inputs that all generated programs share, and values at the edges. */
#pragma once

#include <glib.h>

#include "support/rng.h"
#include "support/value.h"

enum {
    FUZZ_BLOCKS = 8,
    FUZZ_BLOCK_THREADS = 128,
    FUZZ_THREADS = FUZZ_BLOCKS * FUZZ_BLOCK_THREADS,
    FUZZ_OUTPUT_WORDS = 4, /* of 32 bits, for each thread */
};

/* One thread's inputs, as bits. Half of all values are edges of their type, and some repeat or
 * negate their neighbour. Floats include infinities and NaNs. */
typedef struct {
    uint32_t i32[4];
    uint16_t i16[2];
    uint16_t f16[2];
    uint32_t f32[2];
    uint64_t i64[2];
    uint64_t f64[2];
} FuzzInput;
static_assert(sizeof(FuzzInput) == 64);

/* FUZZ_THREADS of FuzzInput. */
GBytes *fuzz_inputs(uint64_t seed);

/* Zero-extended from `bits`, which is 1 to 64: small numbers of either sign, powers of two and
 * their neighbours, the limits of each width, masks and repeated bytes. */
uint64_t fuzz_edge_integer(Rng *rng, unsigned bits);

/* Zeros, subnormals, halves, infinities, a NaN, and the neighbours of integer types' limits. */
uint64_t fuzz_edge_float(Rng *rng, ValueType type);
