/* A candidate: code with its launches and inputs. It is edited, then sealed, then judged once. */
#pragma once

#include "harness/engine/engine.h"

/* Compared in this order. Each step of a reduction lowers it, so the reduction ends. */
typedef enum {
    COST_CODE,
    COST_LAUNCH,
    COST_LENGTH,
    COST_DATA,
    COST_COUNT,
} Cost;

typedef struct {
    Source *source;
    Trial *trial;

    /* Set by candidate_seal. */
    uint64_t cost[COST_COUNT];
    unsigned size;  /* as in Reduction */
    Hash code_hash; /* of all that decides its builds */
    Hash hash;

    /* Set by the oracle, as are the trial's expected bits. */
    CellRecord *cell;
    Mismatch *mismatch;
    GHashTable *builds; /* as Job.prebuilt takes them */
} ReduceCandidate;

/* Copies both, without the expected bits. */
ReduceCandidate *candidate_new(const Source *source, const Trial *trial);

/* A copy of `base`, with other code unless `text` is null. Takes `text`. */
ReduceCandidate *candidate_derive(const ReduceCandidate *base, char *text);

ReduceCandidate *candidate_ref(const ReduceCandidate *candidate);
void candidate_unref(ReduceCandidate *candidate);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReduceCandidate, candidate_unref)

/* Drops the buffers and entries that nothing uses, and measures what is left. */
void candidate_seal(ReduceCandidate *candidate);
bool candidate_is_smaller(const ReduceCandidate *candidate, const ReduceCandidate *than);

const char *candidate_text(const ReduceCandidate *candidate);
Step *candidate_step(const ReduceCandidate *candidate, guint index);
Buffer *candidate_buffer(const ReduceCandidate *candidate, guint index);

/* Both take their last argument. */
void candidate_set_text(ReduceCandidate *candidate, char *text);
void candidate_set_buffer(ReduceCandidate *candidate, guint index, GBytes *content);

/* A copy that shares the buffers' bytes. */
Trial *trial_copy(const Trial *trial, bool with_expected_bits);

uint64_t step_thread_count(const Step *step);
