/* What a run does to the history of findings.
 *
 * Each failing cell is outstanding until a later run has the same cell, and it passes or fails in
 * the same finding. A finding is fixed by the run that leaves it with none outstanding. A cell
 * that is missing, unsupported, not run or wrong in some other way therefore fixes nothing. */
#include <string.h>

#include "reports/store/sql.h"

typedef struct {
    int64_t finding;
    int64_t run;
    int64_t cell;
} Failure;

static void add_id(GHashTable *set, int64_t id)
{
    g_hash_table_add(set, GSIZE_TO_POINTER(id));
}

/* Undoes an earlier save of this run. Attachments wait until the findings are known. */
static void withdraw(Store *store, int64_t run, GHashTable *touched)
{
    if (!sql_do(store, "SELECT findings IS NOT NULL FROM runs WHERE id = ?", SQL_INT(run)))
        return;
    sqlite3_stmt *rows =
        sql_query(store, "DELETE FROM history WHERE run = ? RETURNING finding", SQL_INT(run));
    while (sql_next(store, rows))
        add_id(touched, sqlite3_column_int64(rows, 0));
    sql_do(store, "DELETE FROM failures WHERE run = ?", SQL_INT(run));
    sql_do(store, "UPDATE failures SET closed_run = NULL WHERE closed_run = ?", SQL_INT(run));
}

static int64_t save_fingerprint(Store *store, const FindingRecord *finding)
{
    SqlValue values[] = {
        SQL_TEXT(finding->kernel),
        SQL_TEXT(blame_names[finding->blame]),
        SQL_TEXT(finding->family ? finding->family : ""),
        SQL_TEXT(verdict_names[finding->verdict]),
        SQL_TEXT(finding->output ? finding->output : ""),
    };
    const char *find = "SELECT id FROM findings"
                       " WHERE (kernel, blame, family, verdict, output) = (?, ?, ?, ?, ?)";
    const char *add = "INSERT INTO findings (kernel, blame, family, verdict, output)"
                      " VALUES (?, ?, ?, ?, ?) RETURNING id";
    int64_t id = sql_finish(store, sql_bind(store, find, values, G_N_ELEMENTS(values)));
    return id ? id : sql_finish(store, sql_bind(store, add, values, G_N_ELEMENTS(values)));
}

void history_attach(Store *store, int64_t finding, int64_t run, const char *name, GBytes *content)
{
    Hash hash = blob_save(store, content);
    sql_do(store, "REPLACE INTO attachments VALUES (?, ?, ?, ?)", SQL_INT(finding), SQL_INT(run),
           SQL_TEXT(name), SQL_HASH(hash));
}

/* A finding that was loaded without its attachments keeps them. */
static void save_attachments(Store *store, int64_t run, const FindingRecord *finding)
{
    if (g_hash_table_size(finding->attachments) == 0)
        return;
    sql_do(store, "DELETE FROM attachments WHERE finding = ? AND run = ?", SQL_INT(finding->id),
           SQL_INT(run));
    GHashTableIter iter;
    gpointer name;
    gpointer content;
    g_hash_table_iter_init(&iter, finding->attachments);
    while (g_hash_table_iter_next(&iter, &name, &content))
        history_attach(store, finding->id, run, name, content);
}

/* A control cell may never be asked for again, so it is closed from the start, unless the finding
 * has no other cell. */
static void save_failures(Store *store, int64_t run, const FindingRecord *finding)
{
    bool has_requested = false;
    for (guint i = 0; i < finding->cells->len; i++)
        has_requested |= !(((CellRecord *)finding->cells->pdata[i])->flags & CELL_CONTROL);
    for (guint i = 0; i < finding->cells->len; i++) {
        const CellRecord *cell = finding->cells->pdata[i];
        int64_t closed_run = has_requested && (cell->flags & CELL_CONTROL) ? run : 0;
        sql_do(store, "REPLACE INTO failures VALUES (?, ?, ?, ?)", SQL_INT(finding->id),
               SQL_INT(run), SQL_INT(cell->id), SQL_ID(closed_run));
    }
}

static void save_finding(Store *store, int64_t run, FindingRecord *finding)
{
    finding->id = save_fingerprint(store, finding);
    finding->last_run = run;
    finding->fixed_run = 0;
    finding->returned_us =
        sql_do(store,
               "SELECT iif(fixed, ?, returned_us) FROM history WHERE finding = ? AND run < ?"
               " ORDER BY run DESC LIMIT 1",
               SQL_INT(g_get_real_time()), SQL_INT(finding->id), SQL_INT(run));
    finding->state = finding->returned_us ? FINDING_BACK : FINDING_NEW;
    Hash mismatch = blob_save_mismatch(store, finding->mismatch);
    int64_t failing = finding->failing ? finding->failing->id : 0;
    int64_t passing = finding->passing ? finding->passing->id : 0;
    sql_do(store, "REPLACE INTO history VALUES (?, ?, 0, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
           SQL_INT(finding->id), SQL_INT(run), SQL_INT(finding->cells->len),
           SQL_INT(finding->returned_us), SQL_ID(failing), SQL_ID(passing), SQL_HASH(mismatch),
           SQL_TEXT(finding->summary), SQL_TEXT(finding->evidence), SQL_TEXT(finding->rerun),
           SQL_TEXT(finding->experiment));
    save_failures(store, run, finding);
    save_attachments(store, run, finding);
}

static bool settles(Store *store, int64_t run, const CellRecord *again, int64_t finding)
{
    return again->verdict == VERDICT_PASS || cell_record_is_built(again) ||
           sql_do(store, "SELECT 1 FROM failures WHERE (finding, run, cell) = (?, ?, ?)",
                  SQL_INT(finding), SQL_INT(run), SQL_INT(again->id));
}

static GArray *find_settled_failures(Store *store, const RunRecord *run)
{
    GArray *settled = g_array_new(FALSE, FALSE, sizeof(Failure));
    g_autoptr(GHashTable) cells = run_record_index_cells(run);
    sqlite3_stmt *rows = sql_query(store,
                                   "SELECT " CELL_COLUMNS ", finding, failures.run"
                                   " FROM failures INDEXED BY failures_outstanding"
                                   " JOIN cells ON cells.id = cell"
                                   " WHERE closed_run IS NULL AND failures.run < ?",
                                   SQL_INT(run->id));
    while (sql_next(store, rows)) {
        g_autoptr(CellRecord) failed = cells_read(store, rows);
        Failure failure = {sqlite3_column_int64(rows, CELL_COLUMN_COUNT),
                           sqlite3_column_int64(rows, CELL_COLUMN_COUNT + 1), failed->id};
        const CellRecord *again = g_hash_table_lookup(cells, failed);
        if (again && settles(store, run->id, again, failure.finding))
            g_array_append_val(settled, failure);
    }
    return settled;
}

static void close_failures(Store *store, const RunRecord *run, GHashTable *touched)
{
    g_autoptr(GArray) settled = find_settled_failures(store, run);
    for (guint i = 0; i < settled->len; i++) {
        const Failure *failure = &g_array_index(settled, Failure, i);
        sql_do(store, "UPDATE failures SET closed_run = ? WHERE (finding, run, cell) = (?, ?, ?)",
               SQL_INT(run->id), SQL_INT(failure->finding), SQL_INT(failure->run),
               SQL_INT(failure->cell));
        add_id(touched, failure->finding);
    }
}

/* Records a fix if there is one, and brings the finding's row up to date with its history. */
static void summarise(Store *store, int64_t run, int64_t finding)
{
    sql_do(store,
           "INSERT OR IGNORE INTO history (finding, run, fixed) SELECT ?1, ?2, 1"
           " WHERE NOT EXISTS (SELECT 1 FROM failures INDEXED BY failures_outstanding"
           "                   WHERE finding = ?1 AND closed_run IS NULL)"
           " AND (SELECT NOT fixed AND run < ?2 FROM history WHERE finding = ?1"
           "      ORDER BY run DESC LIMIT 1)",
           SQL_INT(finding), SQL_INT(run));
    sql_do(store,
           "DELETE FROM attachments WHERE finding = ?1 AND run = ?2 AND NOT EXISTS"
           " (SELECT 1 FROM history WHERE finding = ?1 AND run = ?2 AND NOT fixed)",
           SQL_INT(finding), SQL_INT(run));
    sql_do(store,
           "UPDATE findings SET"
           " first_run = (SELECT min(run) FROM history WHERE finding = ?1),"
           " last_run = (SELECT run FROM history WHERE finding = ?1 AND NOT fixed"
           "             ORDER BY run DESC LIMIT 1),"
           " fixed_run = (SELECT iif(fixed, run, NULL) FROM history WHERE finding = ?1"
           "              ORDER BY run DESC LIMIT 1)"
           " WHERE id = ?1",
           SQL_INT(finding));
    if (sql_do(store, "DELETE FROM findings WHERE id = ? AND last_run IS NULL RETURNING id",
               SQL_INT(finding))) {
        sql_do(store, "DELETE FROM attachments WHERE finding = ?", SQL_INT(finding));
        sql_do(store, "DELETE FROM history WHERE finding = ?", SQL_INT(finding));
    }
}

void history_save(Store *store, RunRecord *run)
{
    g_autoptr(GHashTable) touched = g_hash_table_new(nullptr, nullptr);
    withdraw(store, run->id, touched);
    for (guint i = 0; i < run->findings->len; i++) {
        FindingRecord *finding = run->findings->pdata[i];
        save_finding(store, run->id, finding);
        add_id(touched, finding->id);
    }
    close_failures(store, run, touched);

    GHashTableIter iter;
    gpointer id;
    g_hash_table_iter_init(&iter, touched);
    while (g_hash_table_iter_next(&iter, &id, nullptr))
        summarise(store, run->id, (int64_t)GPOINTER_TO_SIZE(id));
    for (guint i = 0; i < run->findings->len; i++) {
        FindingRecord *finding = run->findings->pdata[i];
        finding->first_run =
            sql_do(store, "SELECT first_run FROM findings WHERE id = ?", SQL_INT(finding->id));
    }
}
