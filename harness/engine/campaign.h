/* A campaign: the plans of one run, carried out and stored. */
#pragma once

#include "harness/engine/engine.h"
#include "harness/engine/journal.h"

typedef struct {
    EngineOptions engine;  /* without an observer */
    Builder *disassembler; /* may be null */
    Store *store;
    GBytes *other_shards; /* borrowed; null in a whole run */
    bool resume;          /* go on with the latest unfinished run of this plan, if there is one */
    ProgressFunc *report;
    void *report_context;
} Campaign;

/* Records the machine and the tools that a run can use. `gpu` may be null. */
void campaign_describe_machine(RunRecord *run, const Toolbox *toolbox, const GpuInfo *gpu);

/* Sets `run->plan` from the whole plans, and then cuts them to the run's shard. For a shard,
 * it returns Campaign.other_shards. */
GBytes *campaign_divide(RunRecord *run, const Toolbox *toolbox, GPtrArray *plans);

/* Moves the cells of each Plan into `run` as it runs them, and adds the findings. After a failure
 * or Ctrl-C, the store holds what was finished. */
bool campaign_run(const Campaign *campaign, GPtrArray *plans, RunRecord *run, GError **error);
