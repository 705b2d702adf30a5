/* What a program is made of. The traits of reduced programs group them by cause, and say which
 * later programs would only find that cause again. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    /* What an optimiser would treat alike: "add.sat" for add.sat and sub.sat, "minmax". It names
     * the finding. Borrowed for as long as the generator is open. */
    const char *family;
    /* Glue that bugs of every kind need, such as a move, an add, a comparison or a selection. */
    bool is_plain;
} FuzzOperation;

typedef struct {
    unsigned instructions;
    GArray *operations; /* FuzzOperation, each family once */
    GArray *spellings;  /* uint64_t hashes */
    GArray *links;      /* likewise */
    GArray *folds;      /* likewise */
} FuzzTraits;

void fuzz_traits_init(FuzzTraits *traits);
void fuzz_traits_clear(FuzzTraits *traits);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FuzzTraits, fuzz_traits_clear)

/* One instruction. `spelling` tells it from others of its family: "sub.sat.s32". */
void fuzz_traits_add(FuzzTraits *traits, FuzzOperation operation, const char *spelling);

/* An instruction of the family `consumer` reads the result of one of the family `producer`, which
 * may also be a word such as "constant". */
void fuzz_traits_link(FuzzTraits *traits, const char *producer, const char *consumer);

/* A link whose two instructions a compiler merges by a rewrite of its own, such as a negation that
 * becomes a modifier of its reader. Bugs with a fold are told from those without. */
void fuzz_traits_fold(FuzzTraits *traits, const char *producer, const char *consumer);

bool fuzz_traits_has_family(const FuzzTraits *traits, const char *family);

/* Whether every hash of `part` is in `whole`. */
bool fuzz_hashes_include(const GArray *whole, const GArray *part);
