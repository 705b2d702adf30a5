/* Statements and transactions. */
#include "reports/store/sql.h"

#include <string.h>

#include "support/error.h"

void sql_fail(Store *store, const char *format, ...)
{
    if (store->failure)
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    error_set(&store->failure, DK_ERROR_INPUT, "%s: %s", store->path, message);
}

static void check(Store *store, int status)
{
    if (status == SQLITE_OK || status == SQLITE_DONE || store->failure)
        return;
    bool is_from_system = status == SQLITE_IOERR || status == SQLITE_CANTOPEN;
    int cause = is_from_system ? sqlite3_system_errno(store->db) : 0;
    error_set(&store->failure, DK_ERROR_ENVIRONMENT, "%s: %s%s%s", store->path,
              sqlite3_errmsg(store->db), cause ? ": " : "", cause ? g_strerror(cause) : "");
}

static int bind_value(sqlite3_stmt *statement, int index, const SqlValue *value)
{
    switch (value->kind) {
    case SQL_KIND_NULL:
        break;
    case SQL_KIND_INT:
        return sqlite3_bind_int64(statement, index, value->integer);
    case SQL_KIND_REAL:
        return sqlite3_bind_double(statement, index, value->real);
    case SQL_KIND_TEXT:
        return sqlite3_bind_text(statement, index, value->text, -1, SQLITE_STATIC);
    case SQL_KIND_HASH: {
        if (hash_is_none(value->hash))
            break;
        uint64_t words[] = {GUINT64_TO_BE(value->hash.high), GUINT64_TO_BE(value->hash.low)};
        return sqlite3_bind_blob(statement, index, words, sizeof words, SQLITE_TRANSIENT);
    }
    case SQL_KIND_BYTES:
        return sqlite3_bind_blob64(statement, index, g_bytes_get_data(value->bytes, nullptr),
                                   g_bytes_get_size(value->bytes), SQLITE_STATIC);
    }
    return sqlite3_bind_null(statement, index);
}

sqlite3_stmt *sql_bind(Store *store, const char *text, const SqlValue *values, size_t count)
{
    sqlite3_stmt *statement = g_hash_table_lookup(store->statements, text);
    if (!statement && !store->failure) {
        check(store, sqlite3_prepare_v2(store->db, text, -1, &statement, nullptr));
        if (statement)
            g_hash_table_insert(store->statements, (gpointer)text, statement);
    }
    if (store->failure)
        return nullptr;
    sqlite3_reset(statement);
    g_assert((size_t)sqlite3_bind_parameter_count(statement) == count);
    for (size_t i = 0; i < count; i++)
        check(store, bind_value(statement, (int)i + 1, &values[i]));
    return statement;
}

bool sql_next(Store *store, sqlite3_stmt *rows)
{
    if (store->failure)
        return false;
    int status = sqlite3_step(rows);
    if (status != SQLITE_ROW)
        check(store, status);
    return status == SQLITE_ROW;
}

int64_t sql_finish(Store *store, sqlite3_stmt *rows)
{
    if (!sql_next(store, rows))
        return 0;
    int64_t first = sqlite3_column_int64(rows, 0);
    check(store, sqlite3_reset(rows));
    return first;
}

void sql_script(Store *store, const char *text)
{
    if (!store->failure)
        check(store, sqlite3_exec(store->db, text, nullptr, nullptr, nullptr));
}

void sql_begin_read(Store *store)
{
    sql_do(store, "BEGIN");
}

/* Taking the lock first lets writers queue. One that upgrades a read lock fails at once. */
void sql_begin_write(Store *store)
{
    sql_do(store, "BEGIN IMMEDIATE");
}

bool sql_end(Store *store, GError **error)
{
    GHashTableIter iter;
    gpointer statement;
    g_hash_table_iter_init(&iter, store->statements);
    while (g_hash_table_iter_next(&iter, nullptr, &statement))
        sqlite3_reset(statement);
    if (!sqlite3_get_autocommit(store->db))
        sql_do(store, "COMMIT");
    if (!store->failure)
        return true;
    sqlite3_exec(store->db, "ROLLBACK", nullptr, nullptr, nullptr);
    g_hash_table_remove_all(store->configs);
    g_propagate_error(error, g_steal_pointer(&store->failure));
    return false;
}

const char *sql_interned(sqlite3_stmt *rows, int column)
{
    return g_intern_string((const char *)sqlite3_column_text(rows, column));
}

char *sql_text(sqlite3_stmt *rows, int column)
{
    return g_strdup((const char *)sqlite3_column_text(rows, column));
}

Hash sql_hash(sqlite3_stmt *rows, int column)
{
    uint64_t words[2] = {};
    const void *data = sqlite3_column_blob(rows, column);
    if (sqlite3_column_bytes(rows, column) == sizeof words)
        memcpy(words, data, sizeof words);
    return (Hash){GUINT64_FROM_BE(words[0]), GUINT64_FROM_BE(words[1])};
}

int sql_name(Store *store, sqlite3_stmt *rows, int column, const char *const *names)
{
    const char *text = (const char *)sqlite3_column_text(rows, column);
    int index = names_find(names, text);
    if (index < 0)
        sql_fail(store, "the database is damaged: unknown %s '%s'",
                 sqlite3_column_name(rows, column), text ? text : "");
    return MAX(index, 0);
}
