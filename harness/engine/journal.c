/* Saving cells in batches while a run goes on. */
#include "harness/engine/journal.h"

enum {
    SAVE_INTERVAL_US = G_USEC_PER_SEC / 10
};

struct Journal {
    GMutex lock;
    GCond closed;
    GThread *saver; /* null tells it to end */
    Store *store;
    const RunRecord *run;
    GPtrArray *cells; /* copies, because their kernel's thread may yet revise the originals */
    GPtrArray *blobs;
    bool has_news; /* a cell has finished since the last save */
    GError *error;
    Progress progress;
    ProgressFunc *report;
    void *context;
};

static void save_pending(Journal *journal, GPtrArray *cells)
{
    if (!journal->error)
        store_save_cells(journal->store, journal->run, cells, journal->blobs, &journal->error);
    g_ptr_array_set_size(journal->cells, 0);
    g_ptr_array_set_size(journal->blobs, 0);
    if (journal->has_news && journal->report && !journal->error)
        journal->report(&journal->progress, journal->context);
    journal->has_news = false;
}

/* On a thread of its own, because the next cell to finish may be hours away. */
static void *save_regularly(void *data)
{
    Journal *journal = data;
    g_mutex_lock(&journal->lock);
    while (journal->saver) {
        if (journal->has_news)
            save_pending(journal, journal->cells);
        g_cond_wait_until(&journal->closed, &journal->lock,
                          g_get_monotonic_time() + SAVE_INTERVAL_US);
    }
    g_mutex_unlock(&journal->lock);
    return nullptr;
}

Journal *journal_new(Store *store, const RunRecord *run, Progress start, ProgressFunc *report,
                     void *context)
{
    Journal *journal = g_new(Journal, 1);
    *journal = (Journal){
        .store = store,
        .run = run,
        .cells = g_ptr_array_new_with_free_func((GDestroyNotify)cell_record_free),
        .blobs = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
        .progress = start,
        .report = report,
        .context = context,
    };
    g_mutex_lock(&journal->lock);
    journal->saver = g_thread_new("journal", save_regularly, journal);
    g_mutex_unlock(&journal->lock);
    return journal;
}

void journal_free(Journal *journal)
{
    g_mutex_lock(&journal->lock);
    GThread *saver = g_steal_pointer(&journal->saver);
    g_cond_signal(&journal->closed);
    g_mutex_unlock(&journal->lock);
    g_thread_join(saver);
    g_ptr_array_unref(journal->cells);
    g_ptr_array_unref(journal->blobs);
    g_clear_error(&journal->error);
    g_free(journal);
}

void journal_add_blob(GBytes *blob, void *data)
{
    Journal *journal = data;
    g_mutex_lock(&journal->lock);
    if (!g_ptr_array_find_with_equal_func(journal->blobs, blob, g_bytes_equal, nullptr))
        g_ptr_array_add(journal->blobs, g_bytes_ref(blob));
    g_mutex_unlock(&journal->lock);
}

void journal_add_cell(const CellRecord *cell, void *data)
{
    Journal *journal = data;
    g_mutex_lock(&journal->lock);
    if (cell->id)
        g_ptr_array_add(journal->cells, cell_record_copy(cell));
    if (!(cell->flags & CELL_CONTROL) && !cell_record_only_builds(cell)) {
        journal->progress.done++;
        journal->progress.failing += verdict_is_failure(cell->verdict);
    }
    journal->progress.kernel = cell->kernel;
    journal->has_news = true;
    g_mutex_unlock(&journal->lock);
}

bool journal_save(Journal *journal, GPtrArray *cells, GError **error)
{
    g_mutex_lock(&journal->lock);
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_ptr_array_extend(all, journal->cells, nullptr, nullptr);
    if (cells)
        g_ptr_array_extend(all, cells, nullptr, nullptr);
    save_pending(journal, all);
    bool saved = !journal->error;
    if (!saved)
        g_propagate_error(error, g_error_copy(journal->error));
    g_mutex_unlock(&journal->lock);
    return saved;
}
