/* Compute-once tables. An entry is immutable from the moment that it is done. */
#include "harness/engine/memo.h"

typedef struct {
    bool done;
    GCond finished;
    void *value;
    GDestroyNotify free_value;
    GError *error;
} Entry;

struct Memo {
    GMutex lock;
    GHashTable *entries;
};

static void entry_free(void *data)
{
    Entry *entry = data;
    if (entry->value)
        entry->free_value(entry->value);
    g_clear_error(&entry->error);
    g_cond_clear(&entry->finished);
    g_free(entry);
}

Memo *memo_new(void)
{
    Memo *memo = g_new0(Memo, 1);
    memo->entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, entry_free);
    return memo;
}

void memo_free(Memo *memo)
{
    g_hash_table_unref(memo->entries);
    g_mutex_clear(&memo->lock);
    g_free(memo);
}

void *memo_get(Memo *memo, const char *key, MemoCompute *compute, void *context,
               GDestroyNotify free_value, GError **error)
{
    g_mutex_lock(&memo->lock);
    Entry *entry = g_hash_table_lookup(memo->entries, key);
    if (!entry) {
        entry = g_new0(Entry, 1);
        g_hash_table_insert(memo->entries, g_strdup(key), entry);
        g_mutex_unlock(&memo->lock);
        entry->value = compute(context, &entry->error);
        entry->free_value = free_value;
        g_mutex_lock(&memo->lock);
        entry->done = true;
        g_cond_broadcast(&entry->finished);
    }
    while (!entry->done)
        g_cond_wait(&entry->finished, &memo->lock);
    g_mutex_unlock(&memo->lock);
    if (!entry->value)
        g_propagate_error(error, g_error_copy(entry->error));
    return entry->value;
}

void memo_foreach(Memo *memo, GHFunc visit, void *context)
{
    GHashTableIter rows;
    g_hash_table_iter_init(&rows, memo->entries);
    for (void *key, *entry; g_hash_table_iter_next(&rows, &key, &entry);) {
        if (((Entry *)entry)->value)
            visit(key, ((Entry *)entry)->value, context);
    }
}
