/* Rows of `cells`, and the `configs` that hold their axis values. */
#include <string.h>

#include "reports/store/sql.h"

/* A config is every axis before the seed, and then the variant. */
static_assert(AXIS_SEED == 9 && AXIS_COUNT == 10);

typedef struct {
    Axes axes;
    Variant variant;
} Config;

static int64_t save_config(Store *store, const CellRecord *cell)
{
    SqlValue values[AXIS_COUNT];
    for (int axis = 0; axis < AXIS_SEED; axis++)
        values[axis] = SQL_TEXT(cell->axes.value[axis]);
    values[AXIS_SEED] = SQL_TEXT(variant_names[cell->variant]);
    const char *find = "SELECT id FROM configs WHERE frontend IS ? AND opt IS ? AND bounds IS ?"
                       " AND fp IS ? AND host_cpu IS ? AND arch IS ? AND ptxas IS ?"
                       " AND ptxas_opt IS ? AND \"on\" IS ? AND variant = ?";
    int64_t id = sql_finish(store, sql_bind(store, find, values, AXIS_COUNT));
    if (id)
        return id;
    const char *add = "INSERT INTO configs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    sql_finish(store, sql_bind(store, add, values, AXIS_COUNT));
    return sqlite3_last_insert_rowid(store->db);
}

Variant cells_read_config(Store *store, int64_t id, Axes *axes)
{
    Config *config = g_hash_table_lookup(store->configs, GSIZE_TO_POINTER(id));
    if (!config) {
        config = g_new0(Config, 1);
        g_hash_table_insert(store->configs, GSIZE_TO_POINTER(id), config);
        sqlite3_stmt *rows = sql_query(store, "SELECT * FROM configs WHERE id = ?", SQL_INT(id));
        if (sql_next(store, rows)) {
            for (int axis = 0; axis < AXIS_SEED; axis++)
                config->axes.value[axis] = sql_interned(rows, 1 + axis);
            config->variant = (Variant)sql_name(store, rows, 1 + AXIS_SEED, variant_names);
        } else {
            sql_fail(store, "the database is damaged: a cell has no axis values");
        }
    }
    *axes = config->axes;
    return config->variant;
}

CellRecord *cells_read(Store *store, sqlite3_stmt *rows)
{
    CellRecord *cell = g_new0(CellRecord, 1);
    cell->id = sqlite3_column_int64(rows, 0);
    cell->kernel = sql_interned(rows, 1);
    cell->variant = cells_read_config(store, sqlite3_column_int64(rows, 2), &cell->axes);
    cell->axes.value[AXIS_SEED] = sql_interned(rows, 3);
    cell->flags = (unsigned)sqlite3_column_int(rows, 4);
    cell->verdict = (Verdict)sql_name(store, rows, 5, verdict_names);
    cell->stage = (Stage)CLAMP(sqlite3_column_int(rows, 6), STAGE_FRONTEND, STAGE_LAUNCH);
    cell->detail = sql_text(rows, 7);
    cell->output = sql_interned(rows, 8);
    cell->ptx = sql_hash(rows, 9);
    cell->cubin = sql_hash(rows, 10);
    cell->log = sql_hash(rows, 11);
    cell->result = sql_hash(rows, 12);
    return cell;
}

/* Axis values are interned, so their addresses stand for them. */
static guint hash_config(gconstpointer cell)
{
    return (guint)hash_data(&((const CellRecord *)cell)->axes, AXIS_SEED * sizeof(char *)).low;
}

static gboolean has_same_config(gconstpointer first, gconstpointer second)
{
    const CellRecord *a = first;
    const CellRecord *b = second;
    return a->variant == b->variant && memcmp(&a->axes, &b->axes, AXIS_SEED * sizeof(char *)) == 0;
}

void cells_save(Store *store, int64_t run, GPtrArray *cells)
{
    g_autoptr(GHashTable) configs = g_hash_table_new(hash_config, has_same_config);
    for (guint i = 0; i < cells->len; i++) {
        CellRecord *cell = cells->pdata[i];
        int64_t config = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(configs, cell));
        if (!config) {
            config = save_config(store, cell);
            g_hash_table_insert(configs, cell, GSIZE_TO_POINTER(config));
        }
        sql_do(store, "REPLACE INTO cells VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               SQL_ID(cell->id), SQL_INT(run), SQL_TEXT(cell->kernel), SQL_INT(config),
               SQL_TEXT(cell->axes.value[AXIS_SEED]), SQL_INT(cell->flags),
               SQL_TEXT(verdict_names[cell->verdict]), SQL_INT(cell->stage), SQL_TEXT(cell->detail),
               SQL_TEXT(cell->output), SQL_HASH(cell->ptx), SQL_HASH(cell->cubin),
               SQL_HASH(cell->log), SQL_HASH(cell->result));
        if (!store->failure)
            cell->id = sqlite3_last_insert_rowid(store->db);
    }
}
