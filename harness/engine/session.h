/* The engine's insides. Each cell runs as straight-line code on a thread of its own, and blocks on
 * memos for the work that it shares. There are more such threads than cores, so heavy work takes a
 * CPU slot first, and nothing waits on a memo while it holds one. */
#pragma once

#include "harness/engine/engine.h"
#include "harness/engine/memo.h"
#include "harness/engine/slots.h"

struct Engine {
    EngineOptions options;
    GThreadPool *pool;
    Slots cpu;
};

struct Session {
    Engine *engine;
    const Plan *plan;
    Memo *builds;
    unsigned hazards; /* of the source */

    GMutex lock; /* over all that follows */
    GCond progressed;
    GHashTable *kept;    /* seed to Sample: a few that had failures, for control cells to reuse */
    GHashTable *rulings; /* CellRecord to a Ruling, where there is more to know than the record */
    unsigned pending_cells;
    unsigned live_samples;
    GError *error;
    int gpu_hangs; /* atomic: of PTX that hangs in the emulator too */
};

/* One seed's large data: trials, bounds and outcomes. It goes when its cells are done. */
typedef struct {
    Session *session;
    const char *seed;
    unsigned step_count;
    Memo *memo;
    unsigned pending_cells;
    bool had_failure;
} Sample;

Sample *sample_new(Session *session, const char *seed, unsigned step_count);
void sample_free(Sample *sample);

/* All that these return belongs to the sample. */
const Trial *sample_trial(Sample *sample, const char *host_cpu, GError **error);

typedef struct {
    Bounds *bounds; /* null if no unoptimised build runs to its end in the emulator */
    Hash ptx;
    char *problem; /* why there are no bounds */
} Donor;

const Donor *sample_donor(Sample *sample, const Axes *cell, GError **error);

typedef struct {
    Outcome *outcome;
    Hash result;   /* of the output bits */
    Hash identity; /* of all that the judge looks at */
} Execution;

const Execution *sample_emulate(Sample *sample, const Trial *trial, const Build *ptx);

/* The first launch of this image, which equal cubins share. */
const Execution *sample_launch(Sample *sample, const Trial *trial, const GpuLaunch *launch);

/* One more launch, for the caller to free. */
Execution *sample_launch_again(Sample *sample, const GpuLaunch *launch);
void execution_free(Execution *execution);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Execution, execution_free)

/* What an execution comes to, once judged. */
typedef struct {
    Verdict verdict;
    char *detail;
    unsigned flags; /* CellFlag */
    Mismatch *mismatch;
    Hash result;
    bool decided_nothing;
    unsigned wrong_launches; /* on a GPU */
    unsigned launches;
} Ruling;

Ruling *ruling_copy(const Ruling *ruling);
void ruling_free(Ruling *ruling);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ruling, ruling_free)

/* `emulated`, if not null, is the emulator's run of the PTX that a GPU `execution` came from. */
const Ruling *sample_rule(Sample *sample, const Axes *cell, const Execution *execution,
                          const Execution *emulated, GError **error);

/* Builds the cell, and unless `sample` is null, runs and judges it. `ruling` is set if it ran. */
bool cell_evaluate(Session *session, Sample *sample, CellRecord *cell, const Ruling **ruling,
                   GError **error);

/* The command and log of a failed build, as the store keeps them. */
GBytes *build_transcript(const Build *build);
