/* Seeded changes to one instruction of a PTX module. */
#pragma once

#include <glib.h>

#include "support/rng.h"

typedef enum {
    MUTATION_OPERAND,
    MUTATION_PREDICATE,
    MUTATION_WIDTH,
    MUTATION_SIGN,
    MUTATION_BARRIER,
} MutationKind;
enum {
    MUTATION_KIND_COUNT = MUTATION_BARRIER + 1
};

extern const char *const mutation_kind_names[MUTATION_KIND_COUNT];

/* The changed module, or null if no instruction suits this kind. Appends the instruction, as it was
 * and as it is, to `description`. */
char *mutate_ptx(const char *ptx, MutationKind kind, Rng *rng, GString *description);
