/* The SQLite store. One thread at a time may use a Store; many processes may share its file. */
#pragma once

#include <glib.h>
#include <stdbool.h>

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
 * each kept once under its hash_bytes). Either array may be NULL. */
bool store_save_cells(Store *store, const RunRecord *run, GPtrArray *cells, GPtrArray *blobs,
                      GError **error);

/* Saves the run's findings, environment, duration and `finished`, replacing any saved before, and
 * sets the findings' IDs. */
bool store_finish_run(Store *store, RunRecord *run, GError **error);

/* A run with its cells and findings, without attachments. ID 0 is the latest. */
RunRecord *store_load_run(Store *store, int64_t id, GError **error);

/* Sets `id` to the latest unfinished run of this plan and shard, or to 0. */
bool store_find_unfinished(Store *store, Hash plan, unsigned shard, unsigned shard_count,
                           int64_t *id, GError **error);

/* The content is followed by a NUL. */
GBytes *store_load_blob(Store *store, Hash hash, GError **error);
