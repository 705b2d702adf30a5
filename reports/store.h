/* The SQLite store. One thread at a time may use a Store; many processes may share its file. */
#pragma once

#include <glib.h>

#include "reports/record.h"

typedef struct Store Store;

typedef enum {
    STORE_READ,
    STORE_WRITE,  /* the file must exist */
    STORE_CREATE, /* it is made if it does not */
} StoreMode;

/* Refuses, and leaves untouched, a file that is not a diffkern database or is from a newer one. */
Store *store_open(const char *path, StoreMode mode, GError **error);
void store_close(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)

/* Records the run with its kernels and all its planned cells, and sets their IDs. */
bool store_begin_run(Store *store, RunRecord *run, GError **error);

/* In one transaction, saves `cells` of the run (one without an ID is added) and `blobs` (GBytes,
 * each kept once under its hash_bytes). Either array may be null. */
bool store_save_cells(Store *store, const RunRecord *run, GPtrArray *cells, GPtrArray *blobs,
                      GError **error);

/* Saves the run's findings, environment, duration and `finished`, replacing any saved before, and
 * sets the findings' IDs and history, and `run->fixed`. Save the cells first. */
bool store_finish_run(Store *store, RunRecord *run, GError **error);

/* A run with its cells and findings, without attachments. ID 0 is the latest. */
RunRecord *store_load_run(Store *store, int64_t id, GError **error);

/* Sets `id` to the latest unfinished run of this plan and shard, or to 0. */
bool store_find_unfinished(Store *store, Hash plan, unsigned shard, unsigned shard_count,
                           int64_t *id, GError **error);

/* The content is followed by a NUL. */
GBytes *store_load_blob(Store *store, Hash hash, GError **error);

/* A finding as its latest failing run saw it, with its attachments: the result is that run, cut
 * down to the finding's kernel, and `findings` holds only this one. */
RunRecord *store_load_finding(Store *store, int64_t id, GError **error);

/* The findings of all runs, without attachments or mismatches, in a record that is no run: its
 * `cells` are just those that the findings point to. Unfixed and recent ones come first. A `limit`
 * of 0 loads them all. `total`, if not null, is set to how many there are. */
RunRecord *store_load_findings(Store *store, unsigned limit, unsigned *total, GError **error);

/* Adds or replaces an attachment that stays with the finding through later runs; null `content`
 * removes it. `show` and the report display NAME.txt as prose; NAME.ptx, .ll, .cu and .sass as
 * code; and NAME.before.EXT with NAME.after.EXT as a diff. */
bool store_attach(Store *store, int64_t finding, const char *name, GBytes *content, GError **error);

/* The run of this cell, with `cells` holding only it, and no findings. */
RunRecord *store_load_cell(Store *store, int64_t id, GError **error);

typedef struct {
    int64_t id;
    int64_t started;
    bool finished;
    Hash plan;
    unsigned shard;
    unsigned shard_count;
    unsigned findings;
    /* Of the listed cells, as of store_finish_run. */
    unsigned cells;
    unsigned passed;
    unsigned not_run;
} RunSummary;

/* RunSummary, oldest first. */
GArray *store_list_runs(Store *store, GError **error);

typedef struct {
    int64_t run;
    unsigned failing_cells; /* 0: this run fixed it */
} Sighting;

/* A finding's Sighting in each run from `first_run` on that has one, oldest first. */
GArray *store_load_history(Store *store, int64_t finding, int64_t first_run, GError **error);

typedef struct {
    int64_t started_by; /* Unix time: later runs stay whole */
    unsigned keep_runs; /* and so do this many of the latest */
    bool dry_run;
} TrimOptions;

/* How many of each were dropped. */
typedef struct {
    unsigned runs;
    unsigned cells;
    unsigned blobs;
} TrimResult;

/* Drops the kernels of old runs in which nothing went wrong, and shrinks the file. */
bool store_trim(Store *store, const TrimOptions *options, TrimResult *result, GError **error);
