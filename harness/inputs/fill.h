/* The initial contents of buffers. Bundles regenerate inputs from their seeds, so what a fill gives
 * for a seed is part of the file formats and must not change. */
#pragma once

#include <glib.h>

#include "support/rng.h"
#include "support/value.h"

typedef enum {
    FILL_RANDOM,
    FILL_EDGES,
    FILL_ZERO,
    FILL_IOTA,
    FILL_POISON,
    FILL_PATTERN, /* `pattern`, over and over */
} FillKind;

/* The kinds that a manifest can name. null-terminated. */
extern const char *const fill_names[];

typedef struct {
    FillKind kind;
    /* Limits random values and edges to [low, high], as bits of the element type. Without it,
     * random integers take every value and random floats lie in [-1, 1]. */
    bool has_range;
    uint64_t low;
    uint64_t high;
    GBytes *pattern;
} Fill;

/* Fails only for lack of memory. */
GBytes *fill_generate(const Fill *fill, ValueType type, size_t count, Rng rng, GError **error);

/* What an unwritten element holds: a signalling NaN for floats, which no arithmetic produces. */
uint64_t fill_poison(ValueType type);

/* Other poison, for an element whose right value is `bits`. */
uint64_t fill_poison_unlike(uint64_t bits);

/* `poison`, changed wherever it equals `expected`. */
GBytes *fill_poison_avoiding(ValueType type, GBytes *poison, GBytes *expected);

void fill_constant(ValueType type, void *elements, size_t count, uint64_t bits);
