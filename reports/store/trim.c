/* Dropping old results that are evidence of nothing.
 *
 * In an old run, a kernel goes if no finding points to it and none of its cells went wrong. The run
 * goes with its last kernel. */
#include "reports/store/sql.h"

/* An unfinished run this young may still be at work, and may yet point to any blob. */
enum {
    LIVE_RUN_SECONDS = 2 * 24 * 60 * 60
};

#define OLD_RUNS "(SELECT id FROM temp.old_runs)"
/* NOT IN on a pair would scan the whole table for each row that is not in it. */
#define IS_DROPPED(table, kernel)                                                                  \
    table ".run IN " OLD_RUNS " AND NOT EXISTS (SELECT 1 FROM temp.kept_kernels AS kept"           \
          " WHERE kept.run = " table ".run AND kept.kernel = " table "." kernel ")"

static void choose(Store *store, const TrimOptions *options, int64_t live_since)
{
    sql_script(store, "CREATE TEMP TABLE old_runs (id INTEGER PRIMARY KEY);"
                      "CREATE TEMP TABLE kept_kernels (run INTEGER, kernel TEXT,"
                      " PRIMARY KEY (run, kernel)) WITHOUT ROWID");
    sql_do(store,
           "INSERT INTO temp.old_runs SELECT id FROM runs"
           " WHERE started <= ? AND NOT trimmed AND (finished OR started < ?)"
           " AND id NOT IN (SELECT id FROM runs ORDER BY id DESC LIMIT ?)",
           SQL_INT(options->started_by), SQL_INT(live_since), SQL_INT(options->keep_runs));
    sql_do(store, "INSERT INTO temp.kept_kernels"
                  " SELECT run, kernel FROM history JOIN findings ON finding = findings.id"
                  " WHERE run IN " OLD_RUNS " UNION SELECT run, kernel FROM cells"
                  " WHERE run IN " OLD_RUNS
                  " AND verdict NOT IN ('pass', 'unsupported', 'not-run', 'compile-error')");
}

static unsigned changes(const Store *store)
{
    return (unsigned)sqlite3_changes(store->db);
}

static void drop_results(Store *store, TrimResult *result)
{
    sql_do(store, "DELETE FROM cells WHERE " IS_DROPPED("cells", "kernel"));
    result->cells = changes(store);
    sql_do(store, "UPDATE runs SET trimmed = 1 WHERE id IN (SELECT run FROM kernels"
                  " WHERE " IS_DROPPED("kernels", "name") ")");
    sql_do(store, "DELETE FROM kernels WHERE " IS_DROPPED("kernels", "name"));
    sql_do(store, "DELETE FROM runs WHERE id IN " OLD_RUNS
                  " AND id NOT IN (SELECT run FROM temp.kept_kernels)");
    result->runs = changes(store);
    sql_do(store, "DELETE FROM environment WHERE run NOT IN (SELECT id FROM runs)");
}

static void drop_blobs(Store *store, TrimResult *result)
{
    sql_do(store, "DELETE FROM blobs WHERE hash NOT IN (SELECT hash FROM ("
                  " SELECT ptx AS hash FROM cells UNION SELECT cubin FROM cells"
                  " UNION SELECT log FROM cells UNION SELECT source FROM kernels"
                  " UNION SELECT mismatch FROM history UNION SELECT content FROM attachments"
                  ") WHERE hash IS NOT NULL)");
    result->blobs = changes(store);
}

bool store_trim(Store *store, const TrimOptions *options, TrimResult *result, GError **error)
{
    *result = (TrimResult){};
    int64_t live_since = g_get_real_time() / G_USEC_PER_SEC - LIVE_RUN_SECONDS;
    sql_begin_write(store);
    choose(store, options, live_since);
    drop_results(store, result);
    if (!sql_do(store, "SELECT 1 FROM runs WHERE NOT finished AND started >= ?",
                SQL_INT(live_since)))
        drop_blobs(store, result);
    sql_script(store, "DROP TABLE temp.old_runs; DROP TABLE temp.kept_kernels");
    if (options->dry_run)
        sql_script(store, "ROLLBACK");
    if (!sql_end(store, error))
        return false;
    if (!options->dry_run && result->cells + result->runs + result->blobs > 0)
        sql_script(store, "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)");
    return sql_end(store, error);
}
