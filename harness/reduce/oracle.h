/* Whether a candidate counts. The anchor (the good front end's unoptimised build, or the PTX
 * itself) must run cleanly in the emulator, and gives the expected outputs. Against those, the bad
 * cell must fail as it did at first, and the good cell must pass. Source must be free of undefined
 * behaviour too. */
#pragma once

#include "harness/reduce/candidate.h"
#include "harness/reduce/reduce.h"

typedef struct Oracle Oracle;

/* Learns from `original`, which is sealed, how it fails and which checks apply, and judges it. A
 * check that cannot be made adds a sentence to `notes`. */
Oracle *oracle_new(const ReduceCase *task, const EngineOptions *options, ReduceCandidate *original,
                   GString *notes, GError **error);
void oracle_free(Oracle *oracle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Oracle, oracle_free)

/* Thread-safe. A refusal is DK_ERROR_INPUT with the reason; any other error is a real one. The
 * builds of `relative`, which may be null, are used again if its code is the same. */
bool oracle_accepts(const Oracle *oracle, ReduceCandidate *candidate,
                    const ReduceCandidate *relative, GError **error);

/* The anchor's outcome, or null unless it ran to its end. */
Outcome *oracle_emulate(const Oracle *oracle, const ReduceCandidate *candidate, bool checked);
