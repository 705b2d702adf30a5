/* What the store's files share: the connection, and statements with a sticky error. After the first
 * failure every statement does nothing and gives no rows, and sql_end reports it. */
#pragma once

#include <sqlite3.h>

#include "reports/store.h"

struct Store {
    sqlite3 *db;
    char *path;
    GError *failure;
    GHashTable *statements; /* by the address of their text */
    GHashTable *configs;    /* ID to Config, for reading */
};

typedef struct {
    enum {
        SQL_KIND_NULL,
        SQL_KIND_INT,
        SQL_KIND_REAL,
        SQL_KIND_TEXT,
        SQL_KIND_HASH,
        SQL_KIND_BYTES,
    } kind;
    union {
        int64_t integer;
        double real;
        const char *text;
        Hash hash;
        GBytes *bytes;
    };
} SqlValue;

/* A NULL text, no hash and an ID of 0 are SQL's NULL. */
#define SQL_INT(x) ((SqlValue){.kind = SQL_KIND_INT, .integer = (x)})
#define SQL_ID(x) ((SqlValue){.kind = (x) ? SQL_KIND_INT : SQL_KIND_NULL, .integer = (x)})
#define SQL_REAL(x) ((SqlValue){.kind = SQL_KIND_REAL, .real = (x)})
#define SQL_TEXT(x) ((SqlValue){.kind = SQL_KIND_TEXT, .text = (x)})
#define SQL_HASH(x) ((SqlValue){.kind = SQL_KIND_HASH, .hash = (x)})
#define SQL_BYTES(x) ((SqlValue){.kind = SQL_KIND_BYTES, .bytes = (x)})

/* Binds a cached statement. `text` is a literal; its values must outlive the rows. */
sqlite3_stmt *sql_bind(Store *store, const char *text, const SqlValue *values, size_t count);

#define sql_query(store, text, ...)                                                                \
    sql_bind(store, text, (SqlValue[]){__VA_ARGS__},                                               \
             sizeof((SqlValue[]){__VA_ARGS__}) / sizeof(SqlValue))

bool sql_next(Store *store, sqlite3_stmt *rows);

/* Runs a statement to its end, and gives the first column of its first row, or 0. */
int64_t sql_finish(Store *store, sqlite3_stmt *rows);

#define sql_do(store, ...) sql_finish(store, sql_query(store, __VA_ARGS__))

/* Several statements, with no values. */
void sql_script(Store *store, const char *text);

void sql_begin_read(Store *store);
void sql_begin_write(Store *store);

/* Commits, or after a failure rolls back and reports it. */
bool sql_end(Store *store, GError **error);

/* The message follows the file's name. */
void sql_fail(Store *store, const char *format, ...) G_GNUC_PRINTF(2, 3);

const char *sql_interned(sqlite3_stmt *rows, int column);
char *sql_text(sqlite3_stmt *rows, int column);
Hash sql_hash(sqlite3_stmt *rows, int column);

/* The column's index in `names`. Any other text is a failure, and gives 0. */
int sql_name(Store *store, sqlite3_stmt *rows, int column, const char *const *names);

/* Blobs and cells, within a transaction. */
Hash blob_save(Store *store, GBytes *content);
GBytes *blob_load(Store *store, Hash hash);
Hash blob_save_mismatch(Store *store, const Mismatch *mismatch);
Mismatch *blob_load_mismatch(Store *store, Hash hash);

#define CELL_COLUMNS                                                                               \
    "cells.id, cells.kernel, config, seed, flags, cells.verdict, stage, detail, cells.output, "    \
    "ptx, cubin, log, result"
enum {
    CELL_COLUMN_COUNT = 13
};

/* From a row that starts with CELL_COLUMNS. */
CellRecord *cells_read(Store *store, sqlite3_stmt *rows);

/* Adds those without an ID, and updates the others. */
void cells_save(Store *store, int64_t run, GPtrArray *cells);

/* Sets the axes, but for the seed, and returns the variant. */
Variant cells_read_config(Store *store, int64_t id, Axes *axes);

/* Replaces what the run says about findings, and sets their IDs and history. */
void history_save(Store *store, RunRecord *run);

/* Fills `run->fixed`. */
void load_fixed_findings(Store *store, RunRecord *run);

void history_attach(Store *store, int64_t finding, int64_t run, const char *name, GBytes *content);
