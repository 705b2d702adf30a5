/* The state of one reduction, and the search that every pass uses. A pass numbers the edits that it
 * can make to one base; the search tries them in parallel, and joins those that work. */
#pragma once

#include "harness/reduce/oracle.h"

typedef struct {
    const ReduceOptions *options;
    const ReduceCase *task;
    Oracle *oracle;
    unsigned width;     /* candidates in a batch */
    gint64 deadline_us; /* on the monotonic clock */
    const char *stage;
    GString *notes;
    GHashTable *tried; /* hashes, in hex */

    GMutex lock; /* over the rest, while other threads call search_submit */
    ReduceCandidate *best;
    unsigned candidates;
    GError *_Atomic error; /* read without the lock */
} Search;

/* After an error, Ctrl-C or the time limit, nothing more is tried. */
bool search_is_over(const Search *search);

/* The base with `count` of the edits made, in the order they were accepted; null if there is no
 * such candidate. */
typedef ReduceCandidate *EditFunc(const void *base, const guint *edits, guint count);

/* Makes as many of the edits as it can. These three return whether `best` changed. */
bool search_sweep(Search *search, guint edit_count, EditFunc *edit, const void *base);

/* Makes one edit: the first that works, or a better one of its batch. */
bool search_choose(Search *search, guint edit_count, EditFunc *edit, const void *base);

/* Takes a rewriting that need not be smaller. */
bool search_rewrite(Search *search, ReduceCandidate *candidate);

/* Takes the candidate, keeps it if it is the smallest yet, and returns whether it counts at all.
 * Thread-safe. */
bool search_submit(Search *search, ReduceCandidate *candidate);

/* The length of the chunks to cut `count` things into, after chunks of `previous` (0 at first). */
guint search_chunk_length(const Search *search, guint count, guint previous);

/* The passes. Each returns whether `best` changed. */
bool shrink_steps(Search *search);
bool shrink_launch(Search *search, uint64_t least_threads);
bool shrink_inputs(Search *search);
bool shrink_ptx(Search *search);
bool shrink_ptx_to_one_thread(Search *search);
bool shrink_source(Search *search);

/* One statement a line, without comments. */
void tidy_source(Search *search);

/* Runs C-Vise, or for IR llvm-reduce. If it is missing, a note says so. */
void shrink_with_tool(Search *search);

const char *reduce_file_name(Language language);
