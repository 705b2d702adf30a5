/* Putting the shards of a run together again. */
#pragma once

#include "reports/store.h"

/* The list of the `others`' cells that a shard keeps, so that any one shard can tell a merge what
 * the lost ones held. It is named in the run's environment; the caller stores it as a blob. */
GBytes *shards_list_others(RunRecord *run, const GPtrArray *others);

typedef struct {
    const char *path;
    Store *store;
    RunRecord *run;
} Shard;

/* Stores one run with the cells of all `shards` (Shard), which share a plan, and with blame judged
 * over them all. If `store` has that run already, it is returned and nothing changes. A whole run
 * is a single shard. */
RunRecord *shards_merge(Store *store, const GPtrArray *shards, GError **error);
