/* A table that computes each value once. Threads that ask for a value under way wait for it. */
#pragma once

#include <glib.h>

typedef struct Memo Memo;

Memo *memo_new(void);
void memo_free(Memo *memo);

/* Returns null only with an error. */
typedef void *MemoCompute(void *context, GError **error);

/* The value of `key`, which the memo owns and frees with `free_value`. A failure is remembered
 * like a value. */
void *memo_get(Memo *memo, const char *key, MemoCompute *compute, void *context,
               GDestroyNotify free_value, GError **error);

/* Calls `visit` with each key and value. No other thread may be using the memo. */
void memo_foreach(Memo *memo, GHFunc visit, void *context);
