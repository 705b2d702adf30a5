/* A run's journal: it saves cells as they finish, and reports a cell as done only once it is
 * saved, so a kill loses none of those. All functions but _new and _free are thread-safe. */
#pragma once

#include "reports/store.h"

typedef struct {
    unsigned total; /* of the requested cells */
    unsigned done;
    unsigned failing;
    const char *kernel; /* of the latest one */
} Progress;

/* Called one at a time. */
typedef void ProgressFunc(const Progress *progress, void *context);

typedef struct Journal Journal;

/* Borrows `store` and `run`, which has begun. `report` may be null. */
Journal *journal_new(Store *store, const RunRecord *run, Progress start, ProgressFunc *report,
                     void *context);
void journal_free(Journal *journal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Journal, journal_free)

/* For EngineOptions, with the journal as the observer. */
void journal_add_blob(GBytes *blob, void *data);
void journal_add_cell(const CellRecord *cell, void *data);

/* Saves all that is pending, then `cells` (may be null) as they now are, and gives an ID to each
 * that has none. Also reports a failure of any earlier save. */
bool journal_save(Journal *journal, GPtrArray *cells, GError **error);
