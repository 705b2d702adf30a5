/* Opening and creating the database.
 *
 * The file's header is checked before SQLite may take a lock, replay a journal or checkpoint, so a
 * file that is not ours stays as it was. The schema is written before the file goes over to the
 * write-ahead log, so the header on disk always names the application. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reports/assets.h"
#include "reports/store/sql.h"
#include "support/error.h"

#define APPLICATION_ID 0x44694b65 /* "DiKe" */
#define SCHEMA_VERSION 1

enum {
    BUSY_TIMEOUT_MS = 120 * 1000,
    /* Byte offsets in SQLite's file header. */
    HEADER_USER_VERSION = 60,
    HEADER_APPLICATION_ID = 68,
    HEADER_SIZE = 100,
};

static void check_version(Store *store, int64_t version)
{
    if (version > SCHEMA_VERSION)
        sql_fail(store,
                 "the database is from a newer diffkern (schema %" G_GINT64_FORMAT
                 "; this one reads up to %d)",
                 version, SCHEMA_VERSION);
    else if (version < 1)
        sql_fail(store, "not a diffkern database");
}

static uint32_t header_word(const uint8_t *header, size_t offset)
{
    uint32_t word;
    memcpy(&word, header + offset, sizeof word);
    return GUINT32_FROM_BE(word);
}

/* Reads through SQLite's descriptor: closing one of our own would drop this process's locks. */
static void check_header(Store *store)
{
    sqlite3_file *file = nullptr;
    struct stat status;
    uint8_t header[HEADER_SIZE];
    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    /* SQLite itself would call a file of one byte empty. */
    if (stat(store->path, &status) == 0 && status.st_size == 0)
        return;
    if (file->pMethods->xRead(file, header, sizeof header, 0) != SQLITE_OK ||
        memcmp(header, "SQLite format 3", 16) != 0 ||
        header_word(header, HEADER_APPLICATION_ID) != APPLICATION_ID)
        sql_fail(store, "not a diffkern database");
    else
        check_version(store, header_word(header, HEADER_USER_VERSION));
}

/* An empty file has nothing to lose, so this needs no fsync. */
static void create_schema(Store *store)
{
    sql_script(store, "PRAGMA synchronous = OFF");
    sql_begin_write(store);
    if (sql_do(store, "PRAGMA user_version") == 0) {
        sql_script(store, asset_schema_sql);
        sql_script(store, "PRAGMA application_id = " G_STRINGIFY(APPLICATION_ID));
        sql_script(store, "PRAGMA user_version = " G_STRINGIFY(SCHEMA_VERSION));
    }
    sql_script(store, "COMMIT");
}

/* The change of mode does not call the busy handler. If it never succeeds, the rollback journal is
 * as safe, only slower. */
static void use_write_ahead_log(Store *store)
{
    for (int tries = 0; tries < 200 && !store->failure; tries++) {
        if (sqlite3_exec(store->db, "PRAGMA journal_mode = WAL", nullptr, nullptr, nullptr) !=
            SQLITE_BUSY)
            return;
        g_usleep(5000);
    }
}

/* Readers of a write-ahead log make files beside it. Where they cannot (a CI artifact, another
 * user's folder) and no writer is at work, the file is read as it stands. */
static bool is_frozen(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *log = g_strconcat(path, "-wal", nullptr);
    return (access(path, W_OK) != 0 || access(folder, W_OK) != 0) && access(log, F_OK) != 0;
}

static void connect_to_file(Store *store, StoreMode mode)
{
    struct stat status;
    bool exists = stat(store->path, &status) == 0;
    if (!exists && (mode != STORE_CREATE || errno != ENOENT)) {
        sql_fail(store, "%s; 'diffkern run' makes the database, and --db names another",
                 g_strerror(errno));
        return;
    }
    if (exists && !S_ISREG(status.st_mode)) {
        sql_fail(store, "expected a database file, found a folder or a device");
        return;
    }
    /* As an absolute URI, no file name means anything special to SQLite. */
    g_autofree char *folder = g_get_current_dir();
    g_autofree char *absolute = g_path_is_absolute(store->path)
                                    ? g_strdup(store->path)
                                    : g_build_filename(folder, store->path, nullptr);
    g_autofree char *escaped = g_uri_escape_string(absolute, "/", FALSE);
    bool frozen = mode == STORE_READ && is_frozen(absolute);
    g_autofree char *uri = g_strconcat("file://", escaped, frozen ? "?immutable=1" : "", nullptr);
    int flags = SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_READWRITE |
                (mode == STORE_CREATE ? SQLITE_OPEN_CREATE : 0);
    if (sqlite3_open_v2(uri, &store->db, flags, nullptr) != SQLITE_OK)
        sql_fail(store, "cannot open the database: %s",
                 g_strerror(sqlite3_system_errno(store->db)));
}

static void configure(Store *store, StoreMode mode)
{
    check_header(store);
    sqlite3_busy_timeout(store->db, BUSY_TIMEOUT_MS);
    /* The file may come from anywhere. */
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
    if (mode == STORE_CREATE && sql_do(store, "PRAGMA user_version") == 0)
        create_schema(store);
    check_version(store, sql_do(store, "PRAGMA user_version"));
    if (mode == STORE_READ) {
        sql_script(store, "PRAGMA query_only = ON");
        return;
    }
    use_write_ahead_log(store);
    /* Commits do not wait for the disk. A power cut may lose the last ones, but not the file. */
    sql_script(store, "PRAGMA synchronous = NORMAL");
}

static void finalise(gpointer statement)
{
    sqlite3_finalize(statement);
}

Store *store_open(const char *path, StoreMode mode, GError **error)
{
    g_autoptr(Store) store = g_new0(Store, 1);
    store->path = g_strdup(path);
    store->statements = g_hash_table_new_full(nullptr, nullptr, nullptr, finalise);
    store->configs = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    connect_to_file(store, mode);
    if (!store->failure)
        configure(store, mode);
    if (!store->failure)
        return g_steal_pointer(&store);
    g_propagate_error(error, g_steal_pointer(&store->failure));
    return nullptr;
}

void store_close(Store *store)
{
    if (!store)
        return;
    g_hash_table_unref(store->statements);
    g_hash_table_unref(store->configs);
    sqlite3_close(store->db);
    g_free(store->path);
    g_free(store);
}
