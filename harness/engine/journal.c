/* Saving cells in batches while a run goes on. */
#include "harness/engine/journal.h"

enum {
    SAVE_INTERVAL_US = 2 * G_USEC_PER_SEC
};

struct Journal {
    GMutex lock;
    Store *store;
    const RunRecord *run;
    GPtrArray *cells; /* copies, because their kernel's thread may yet revise the originals */
    GPtrArray *blobs;
    gint64 saved_us;
    GError *error;
    Progress progress;
    ProgressFunc *report;
    void *context;
};

Journal *journal_new(Store *store, const RunRecord *run, Progress start, ProgressFunc *report,
                     void *context)
{
    Journal *journal = g_new(Journal, 1);
    *journal = (Journal){
        .store = store,
        .run = run,
        .cells = g_ptr_array_new_with_free_func((GDestroyNotify)cell_record_free),
        .blobs = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
        .saved_us = g_get_monotonic_time(),
        .progress = start,
        .report = report,
        .context = context,
    };
    return journal;
}

void journal_free(Journal *journal)
{
    g_ptr_array_unref(journal->cells);
    g_ptr_array_unref(journal->blobs);
    g_clear_error(&journal->error);
    g_free(journal);
}

static void save_pending(Journal *journal, GPtrArray *cells)
{
    if (!journal->error)
        store_save_cells(journal->store, journal->run, cells, journal->blobs, &journal->error);
    g_ptr_array_set_size(journal->cells, 0);
    g_ptr_array_set_size(journal->blobs, 0);
    journal->saved_us = g_get_monotonic_time();
}

void journal_add_blob(GBytes *blob, void *data)
{
    Journal *journal = data;
    g_mutex_lock(&journal->lock);
    if (!g_ptr_array_find_with_equal_func(journal->blobs, blob, g_bytes_equal, NULL))
        g_ptr_array_add(journal->blobs, g_bytes_ref(blob));
    g_mutex_unlock(&journal->lock);
}

void journal_add_cell(const CellRecord *cell, void *data)
{
    Journal *journal = data;
    g_mutex_lock(&journal->lock);
    if (cell->id)
        g_ptr_array_add(journal->cells, cell_record_copy(cell));
    if (g_get_monotonic_time() - journal->saved_us > SAVE_INTERVAL_US)
        save_pending(journal, journal->cells);
    if (!(cell->flags & CELL_CONTROL) && !cell_record_only_builds(cell)) {
        journal->progress.done++;
        journal->progress.failing +=
            verdict_is_wrong(cell->verdict) || cell->verdict == VERDICT_COMPILER_CRASH;
    }
    journal->progress.kernel = cell->kernel;
    if (journal->report)
        journal->report(&journal->progress, journal->context);
    g_mutex_unlock(&journal->lock);
}

bool journal_save(Journal *journal, GPtrArray *cells, GError **error)
{
    g_mutex_lock(&journal->lock);
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_ptr_array_extend(all, journal->cells, NULL, NULL);
    if (cells)
        g_ptr_array_extend(all, cells, NULL, NULL);
    save_pending(journal, all);
    bool saved = !journal->error;
    if (!saved)
        g_propagate_error(error, g_error_copy(journal->error));
    g_mutex_unlock(&journal->lock);
    return saved;
}
