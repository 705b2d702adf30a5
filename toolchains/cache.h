/* The build cache, in $XDG_CACHE_HOME/diffkern/builds: what a compiler did, by a key that covers
 * all it read. Any number of threads and processes may share it. Nothing here can fail: a damaged
 * entry is a miss, and an entry that cannot be written is dropped. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "support/hash.h"
#include "support/process.h"

char *cache_folder(void);

bool cache_load(Hash key, ProcessResult *result);

/* The entry holds only while each of `headers` (paths; may be null) keeps its size and time. */
void cache_store(Hash key, const ProcessResult *result, const GPtrArray *headers);

typedef struct {
    uint64_t max_age_s;      /* since an entry's last use; UINT64_MAX is no limit */
    uint64_t max_size_bytes; /* of what is kept, most recently used first; likewise */
    bool dry_run;
} CacheTrim;

typedef struct {
    uint64_t freed_entries;
    uint64_t freed_bytes;
    uint64_t kept_entries;
    uint64_t kept_bytes;
} CacheTotals;

CacheTotals cache_trim(const CacheTrim *trim);
