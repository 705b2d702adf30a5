/* Writing runs. Each public function is one transaction. */
#include "reports/store/sql.h"

static void save_setting(Store *store, const RunRecord *run)
{
    GHashTableIter iter;
    gpointer key;
    gpointer value;
    sql_do(store, "DELETE FROM environment WHERE run = ?", SQL_INT(run->id));
    g_hash_table_iter_init(&iter, run->environment);
    while (g_hash_table_iter_next(&iter, &key, &value))
        sql_do(store, "INSERT INTO environment VALUES (?, ?, ?)", SQL_INT(run->id), SQL_TEXT(key),
               SQL_TEXT(value));
    for (guint i = 0; i < run->kernels->len; i++) {
        const KernelRecord *kernel = run->kernels->pdata[i];
        sql_do(store, "REPLACE INTO kernels VALUES (?, ?, ?, ?, ?)", SQL_INT(run->id),
               SQL_TEXT(kernel->name), SQL_INT(i), SQL_TEXT(kernel->selector),
               SQL_HASH(kernel->source));
    }
}

bool store_begin_run(Store *store, RunRecord *run, GError **error)
{
    sql_begin_write(store);
    run->id = sql_do(store,
                     "INSERT INTO runs (started, command, plan, shard, shard_count)"
                     " VALUES (?, ?, ?, ?, ?) RETURNING id",
                     SQL_INT(run->started), SQL_TEXT(run->command), SQL_HASH(run->plan),
                     SQL_INT(run->shard), SQL_INT(run->shard_count));
    save_setting(store, run);
    for (guint i = 0; i < run->cells->len; i++)
        ((CellRecord *)run->cells->pdata[i])->id = 0;
    cells_save(store, run->id, run->cells);
    return sql_end(store, error);
}

/* Commits. If that fails, the `added` cells lose their IDs, which another writer may now take. */
static bool end_adding(Store *store, GPtrArray *added, GError **error)
{
    if (sql_end(store, error))
        return true;
    for (guint i = 0; i < added->len; i++)
        ((CellRecord *)added->pdata[i])->id = 0;
    return false;
}

static GPtrArray *unsaved_cells(GPtrArray *cells)
{
    GPtrArray *unsaved = g_ptr_array_new();
    for (guint i = 0; cells && i < cells->len; i++) {
        if (!((CellRecord *)cells->pdata[i])->id)
            g_ptr_array_add(unsaved, cells->pdata[i]);
    }
    return unsaved;
}

bool store_save_cells(Store *store, const RunRecord *run, GPtrArray *cells, GPtrArray *blobs,
                      GError **error)
{
    g_autoptr(GPtrArray) added = unsaved_cells(cells);
    sql_begin_write(store);
    for (guint i = 0; blobs && i < blobs->len; i++)
        blob_save(store, blobs->pdata[i]);
    if (cells)
        cells_save(store, run->id, cells);
    return end_adding(store, added, error);
}

static void save_totals(Store *store, const RunRecord *run)
{
    unsigned counts[VERDICT_COUNT];
    unsigned listed = run_record_count(run, counts);
    sql_do(store,
           "UPDATE runs SET seconds = ?, finished = ?, findings = ?, cells = ?, passed = ?,"
           " not_run = ? WHERE id = ?",
           SQL_REAL(run->seconds), SQL_INT(run->finished), SQL_INT(run->findings->len),
           SQL_INT(listed), SQL_INT(counts[VERDICT_PASS]), SQL_INT(counts[VERDICT_NOT_RUN]),
           SQL_INT(run->id));
}

bool store_finish_run(Store *store, RunRecord *run, GError **error)
{
    g_autoptr(GPtrArray) added = unsaved_cells(run->cells);
    sql_begin_write(store);
    save_setting(store, run);
    cells_save(store, run->id, added);
    history_save(store, run);
    save_totals(store, run);
    load_fixed_findings(store, run);
    return end_adding(store, added, error);
}

bool store_attach(Store *store, int64_t finding, const char *name, GBytes *content, GError **error)
{
    sql_begin_write(store);
    if (!sql_do(store, "SELECT 1 FROM findings WHERE id = ?", SQL_INT(finding)))
        sql_fail(store, "there is no finding %" G_GINT64_FORMAT, finding);
    sql_do(store, "DELETE FROM attachments WHERE finding = ? AND run = 0 AND name = ?",
           SQL_INT(finding), SQL_TEXT(name));
    if (content)
        history_attach(store, finding, 0, name, content);
    return sql_end(store, error);
}
