/* Seeded random numbers (SplitMix64). Stored seeds regenerate inputs, so the sequence is part of
 * the file formats and must not change. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "support/hash.h"

typedef struct {
    uint64_t state;
} Rng;

/* An independent stream for each `purpose`, such as a buffer's name. */
static inline Rng rng_new(uint64_t seed, const char *purpose)
{
    return (Rng){hash_add_text((Hash){.low = seed}, purpose).low};
}

static inline uint64_t rng_next(Rng *rng)
{
    uint64_t z = rng->state += 0x9e3779b97f4a7c15u;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
    return z ^ (z >> 31);
}

/* In [0, limit). */
static inline uint64_t rng_below(Rng *rng, uint64_t limit)
{
    return (uint64_t)(((unsigned __int128)rng_next(rng) * limit) >> 64);
}

/* In [0, 1). */
static inline double rng_unit(Rng *rng)
{
    return (double)(rng_next(rng) >> 11) * 0x1p-53;
}
