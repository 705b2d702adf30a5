/* Reading runs and findings. Each public function is one transaction, and its cost depends on what
 * it returns, not on the size of the database. */
#include "reports/store/sql.h"

#define FINDING_COLUMNS                                                                            \
    "findings.id, kernel, blame, family, verdict, output, first_run, fixed_run, history.run, "     \
    "returned_us, failing, passing, mismatch, summary, evidence, rerun, experiment"
enum {
    COLUMN_FIXED_RUN = 7,
    COLUMN_FAILING = 10,
    COLUMN_PASSING = 11,
    COLUMN_MISMATCH = 12,
};

#define KERNELS_OF_RUN "SELECT name, selector, source FROM kernels WHERE run = ?"
#define LATEST_SIGHTING " FROM findings JOIN history ON finding = findings.id AND run = last_run"

/* Fills one record, in which each cell appears once. */
typedef struct {
    Store *store;
    RunRecord *run;
    GHashTable *cells; /* by ID */
} Loader;

static Loader loader_begin(Store *store)
{
    sql_begin_read(store);
    return (Loader){store, run_record_new(), g_hash_table_new(nullptr, nullptr)};
}

static RunRecord *loader_end(Loader *loader, GError **error)
{
    g_hash_table_unref(loader->cells);
    if (!sql_end(loader->store, error))
        g_clear_pointer(&loader->run, run_record_free);
    return loader->run;
}

static void add_cells(Loader *loader, sqlite3_stmt *rows)
{
    while (sql_next(loader->store, rows)) {
        CellRecord *cell = cells_read(loader->store, rows);
        g_ptr_array_add(loader->run->cells, cell);
        g_hash_table_insert(loader->cells, GSIZE_TO_POINTER(cell->id), cell);
    }
}

static CellRecord *get_cell(Loader *loader, int64_t id)
{
    if (id && !g_hash_table_contains(loader->cells, GSIZE_TO_POINTER(id)))
        add_cells(loader,
                  sql_query(loader->store, "SELECT " CELL_COLUMNS " FROM cells WHERE id = ?",
                            SQL_INT(id)));
    return g_hash_table_lookup(loader->cells, GSIZE_TO_POINTER(id));
}

/* Everything but cells and findings. A null `kernel` takes all. */
static void load_header(Loader *loader, int64_t id, const char *kernel)
{
    Store *store = loader->store;
    RunRecord *run = loader->run;
    sqlite3_stmt *rows = sql_query(store,
                                   "SELECT started, seconds, finished, trimmed, command, plan,"
                                   " shard, shard_count FROM runs WHERE id = ?",
                                   SQL_INT(id));
    if (!sql_next(store, rows)) {
        sql_fail(store, "there is no run %" G_GINT64_FORMAT "; 'diffkern list --runs' lists them",
                 id);
        return;
    }
    run->id = id;
    run->started = sqlite3_column_int64(rows, 0);
    run->seconds = sqlite3_column_double(rows, 1);
    run->finished = sqlite3_column_int(rows, 2);
    run->trimmed = sqlite3_column_int(rows, 3);
    run->command = sql_text(rows, 4);
    run->plan = sql_hash(rows, 5);
    run->shard = (unsigned)sqlite3_column_int(rows, 6);
    run->shard_count = (unsigned)sqlite3_column_int(rows, 7);
    rows = sql_query(store, "SELECT key, ifnull(value, '') FROM environment WHERE run = ?",
                     SQL_INT(id));
    while (sql_next(store, rows))
        g_hash_table_insert(run->environment, sql_text(rows, 0), sql_text(rows, 1));
    rows = kernel ? sql_query(store, KERNELS_OF_RUN " AND name = ?", SQL_INT(id), SQL_TEXT(kernel))
                  : sql_query(store, KERNELS_OF_RUN " ORDER BY position", SQL_INT(id));
    while (sql_next(store, rows))
        run_record_add_kernel(run, sql_interned(rows, 0),
                              (const char *)sqlite3_column_text(rows, 1), sql_hash(rows, 2));
}

static const char *optional_name(sqlite3_stmt *rows, int column)
{
    const char *name = sql_interned(rows, column);
    return name && *name ? name : nullptr;
}

/* From FINDING_COLUMNS, as its run saw it, without cells. */
static FindingRecord *read_finding(Store *store, sqlite3_stmt *rows)
{
    FindingRecord *finding = finding_record_new(sql_interned(rows, 1));
    finding->id = sqlite3_column_int64(rows, 0);
    finding->blame = (Blame)sql_name(store, rows, 2, blame_names);
    finding->family = optional_name(rows, 3);
    finding->verdict = (Verdict)sql_name(store, rows, 4, verdict_names);
    finding->output = optional_name(rows, 5);
    finding->first_run = sqlite3_column_int64(rows, 6);
    finding->last_run = sqlite3_column_int64(rows, 8);
    finding->returned_us = sqlite3_column_int64(rows, 9);
    finding->state = finding->returned_us ? FINDING_BACK : FINDING_NEW;
    finding->summary = sql_text(rows, 13);
    finding->evidence = sql_text(rows, 14);
    finding->rerun = sql_text(rows, 15);
    finding->experiment = sql_text(rows, 16);
    return finding;
}

static void set_fixed(FindingRecord *finding, int64_t run)
{
    finding->fixed_run = run;
    if (run)
        finding->state = FINDING_FIXED;
}

static FindingRecord *add_finding(Loader *loader, sqlite3_stmt *rows)
{
    FindingRecord *finding = read_finding(loader->store, rows);
    g_ptr_array_add(loader->run->findings, finding);
    finding->failing = get_cell(loader, sqlite3_column_int64(rows, COLUMN_FAILING));
    finding->passing = get_cell(loader, sqlite3_column_int64(rows, COLUMN_PASSING));
    sqlite3_stmt *members =
        sql_query(loader->store, "SELECT cell FROM failures WHERE finding = ? AND run = ?",
                  SQL_INT(finding->id), SQL_INT(finding->last_run));
    while (sql_next(loader->store, members)) {
        CellRecord *cell = get_cell(loader, sqlite3_column_int64(members, 0));
        if (cell)
            g_ptr_array_add(finding->cells, cell);
    }
    return finding;
}

/* Makes a finding speak for all runs. */
static void load_standing(Store *store, sqlite3_stmt *rows, FindingRecord *finding)
{
    set_fixed(finding, sqlite3_column_int64(rows, COLUMN_FIXED_RUN));
    finding->outstanding = g_array_new(FALSE, FALSE, sizeof(Axes));
    sqlite3_stmt *configs = sql_query(store,
                                      "SELECT DISTINCT config"
                                      " FROM failures INDEXED BY failures_outstanding"
                                      " JOIN cells ON cells.id = cell"
                                      " WHERE finding = ? AND closed_run IS NULL",
                                      SQL_INT(finding->id));
    while (sql_next(store, configs)) {
        Axes axes;
        cells_read_config(store, sqlite3_column_int64(configs, 0), &axes);
        g_array_append_val(finding->outstanding, axes);
    }
}

static void load_attachments(Store *store, FindingRecord *finding)
{
    sqlite3_stmt *rows = sql_query(store,
                                   "SELECT name, content FROM attachments"
                                   " WHERE finding = ? AND run IN (?, 0) ORDER BY run DESC",
                                   SQL_INT(finding->id), SQL_INT(finding->last_run));
    while (sql_next(store, rows)) {
        GBytes *content = blob_load(store, sql_hash(rows, 1));
        if (content)
            finding_record_attach(finding, sql_interned(rows, 0), content);
    }
}

void load_fixed_findings(Store *store, RunRecord *run)
{
    g_ptr_array_set_size(run->fixed, 0);
    sqlite3_stmt *rows =
        sql_query(store,
                  "SELECT " FINDING_COLUMNS " FROM findings JOIN history ON finding = findings.id"
                  " WHERE findings.id IN (SELECT finding FROM history WHERE run = ?1 AND fixed)"
                  " AND run = (SELECT max(run) FROM history WHERE finding = findings.id"
                  "            AND run < ?1) ORDER BY findings.id",
                  SQL_INT(run->id));
    while (sql_next(store, rows)) {
        FindingRecord *finding = read_finding(store, rows);
        set_fixed(finding, run->id);
        g_ptr_array_add(run->fixed, finding);
    }
}

RunRecord *store_load_run(Store *store, int64_t id, GError **error)
{
    Loader loader = loader_begin(store);
    if (!id && !(id = sql_do(store, "SELECT max(id) FROM runs")))
        sql_fail(store, "the database holds no run");
    load_header(&loader, id, nullptr);
    add_cells(&loader,
              sql_query(store, "SELECT " CELL_COLUMNS " FROM cells WHERE run = ? ORDER BY id",
                        SQL_INT(id)));
    sqlite3_stmt *rows =
        sql_query(store,
                  "SELECT " FINDING_COLUMNS " FROM history JOIN findings ON finding = findings.id"
                  " WHERE run = ? AND NOT fixed ORDER BY history.rowid",
                  SQL_INT(id));
    while (sql_next(store, rows)) {
        FindingRecord *finding = add_finding(&loader, rows);
        finding->mismatch = blob_load_mismatch(store, sql_hash(rows, COLUMN_MISMATCH));
    }
    load_fixed_findings(store, loader.run);
    return loader_end(&loader, error);
}

RunRecord *store_load_finding(Store *store, int64_t id, GError **error)
{
    Loader loader = loader_begin(store);
    sqlite3_stmt *rows = sql_query(
        store, "SELECT " FINDING_COLUMNS LATEST_SIGHTING " WHERE findings.id = ?", SQL_INT(id));
    if (!sql_next(store, rows)) {
        sql_fail(store, "there is no finding %" G_GINT64_FORMAT "; 'diffkern list' lists them", id);
        return loader_end(&loader, error);
    }
    const char *kernel = sql_interned(rows, 1);
    int64_t run = sqlite3_column_int64(rows, COLUMN_FIXED_RUN + 1);
    load_header(&loader, run, kernel);
    add_cells(&loader, sql_query(store,
                                 "SELECT " CELL_COLUMNS
                                 " FROM cells WHERE run = ? AND kernel = ? ORDER BY id",
                                 SQL_INT(run), SQL_TEXT(kernel)));
    FindingRecord *finding = add_finding(&loader, rows);
    finding->mismatch = blob_load_mismatch(store, sql_hash(rows, COLUMN_MISMATCH));
    load_standing(store, rows, finding);
    load_attachments(store, finding);
    return loader_end(&loader, error);
}

RunRecord *store_load_findings(Store *store, unsigned limit, unsigned *total, GError **error)
{
    Loader loader = loader_begin(store);
    if (total)
        *total = (unsigned)sql_do(store, "SELECT count(*) FROM findings");
    sqlite3_stmt *rows =
        sql_query(store,
                  "SELECT " FINDING_COLUMNS LATEST_SIGHTING " WHERE findings.id IN"
                  " (SELECT id FROM findings"
                  "  ORDER BY fixed_run IS NOT NULL, last_run DESC, id DESC LIMIT ?)"
                  " ORDER BY fixed_run IS NOT NULL, last_run DESC, first_run DESC, findings.id",
                  SQL_INT(limit ? (int64_t)limit : -1));
    while (sql_next(store, rows))
        load_standing(store, rows, add_finding(&loader, rows));
    return loader_end(&loader, error);
}

RunRecord *store_load_cell(Store *store, int64_t id, GError **error)
{
    Loader loader = loader_begin(store);
    const CellRecord *cell = get_cell(&loader, id);
    if (cell)
        load_header(&loader, sql_do(store, "SELECT run FROM cells WHERE id = ?", SQL_INT(id)),
                    cell->kernel);
    else
        sql_fail(store, "there is no cell %" G_GINT64_FORMAT "; 'diffkern list --cells' lists them",
                 id);
    return loader_end(&loader, error);
}

bool store_find_unfinished(Store *store, Hash plan, unsigned shard, unsigned shard_count,
                           int64_t *id, GError **error)
{
    *id = sql_do(store,
                 "SELECT max(id) FROM runs WHERE NOT finished AND NOT trimmed"
                 " AND (plan, shard, shard_count) = (?, ?, ?)",
                 SQL_HASH(plan), SQL_INT(shard), SQL_INT(shard_count));
    return sql_end(store, error);
}

GArray *store_list_runs(Store *store, GError **error)
{
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(RunSummary));
    sqlite3_stmt *rows =
        sql_query(store, "SELECT id, started, finished, plan, shard, shard_count,"
                         " findings, cells, passed, not_run FROM runs ORDER BY id");
    while (sql_next(store, rows)) {
        RunSummary run = {
            .id = sqlite3_column_int64(rows, 0),
            .started = sqlite3_column_int64(rows, 1),
            .finished = sqlite3_column_int(rows, 2),
            .plan = sql_hash(rows, 3),
            .shard = (unsigned)sqlite3_column_int(rows, 4),
            .shard_count = (unsigned)sqlite3_column_int(rows, 5),
            .findings = (unsigned)sqlite3_column_int(rows, 6),
            .cells = (unsigned)sqlite3_column_int(rows, 7),
            .passed = (unsigned)sqlite3_column_int(rows, 8),
            .not_run = (unsigned)sqlite3_column_int(rows, 9),
        };
        g_array_append_val(runs, run);
    }
    return sql_end(store, error) ? g_steal_pointer(&runs) : nullptr;
}

GArray *store_load_history(Store *store, int64_t finding, int64_t first_run, GError **error)
{
    g_autoptr(GArray) history = g_array_new(FALSE, FALSE, sizeof(Sighting));
    sqlite3_stmt *rows = sql_query(store,
                                   "SELECT run, iif(fixed, 0, max(failing_cells, 1)) FROM history"
                                   " WHERE finding = ? AND run >= ? ORDER BY run",
                                   SQL_INT(finding), SQL_INT(first_run));
    while (sql_next(store, rows)) {
        Sighting sighting = {sqlite3_column_int64(rows, 0), (unsigned)sqlite3_column_int(rows, 1)};
        g_array_append_val(history, sighting);
    }
    return sql_end(store, error) ? g_steal_pointer(&history) : nullptr;
}
