#include "store/database.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>

#include "base/lock.h"
#include "base/paths.h"
#include "wire/fd.h"

enum {
    SCHEMA_VERSION = 1,
    LOG_ROOM = 5 << 20, /* SQLite starts its log over once that has 1000 pages of 4 KiB */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static const char *const kinds[] = {
    [TABLE_SANDBOXES] = "sandbox", [TABLE_LAYERS] = "layer",         [TABLE_SNAPSHOTS] = "snapshot",
    [TABLE_IMAGES] = "image",      [TABLE_WORKSPACES] = "workspace", [TABLE_TOKENS] = "token",
    [TABLE_RUNNERS] = "runner",    [TABLE_USERS] = "user",
};

struct Database {
    GMutex mutex;
    sqlite3 *connection;
    sqlite3_stmt *put, *delete;
};

static bool fail_sqlite(const Database *database, GError **error)
{
    int code = sqlite3_errcode(database->connection);
    bool full = code == SQLITE_FULL || sqlite3_system_errno(database->connection) == ENOSPC;
    return fail(error, full ? ERROR_DISK_FULL : ERROR_INTERNAL, "%s: %s",
                sqlite3_db_filename(database->connection, "main"),
                sqlite3_errmsg(database->connection));
}

static bool execute(const Database *database, const char *sql, GError **error)
{
    return sqlite3_exec(database->connection, sql, NULL, NULL, NULL) == SQLITE_OK ||
           fail_sqlite(database, error);
}

static bool prepare(const Database *database, const char *sql, sqlite3_stmt **statement,
                    GError **error)
{
    return sqlite3_prepare_v2(database->connection, sql, -1, statement, NULL) == SQLITE_OK ||
           fail_sqlite(database, error);
}

static bool migrate(const Database *database, GError **error)
{
    g_autoptr(sqlite3_stmt) query = NULL;
    if (!prepare(database, "PRAGMA user_version", &query, error))
        return false;
    if (sqlite3_step(query) != SQLITE_ROW)
        return fail_sqlite(database, error);
    int version = sqlite3_column_int(query, 0);
    sqlite3_reset(query);
    if (version > SCHEMA_VERSION)
        return fail(error, ERROR_UNSUPPORTED,
                    "this home has format %d and this Hutch knows up to %d; upgrade Hutch", version,
                    SCHEMA_VERSION);
    return version == SCHEMA_VERSION ||
           execute(database,
                   "BEGIN; CREATE TABLE records (kind TEXT NOT NULL, id TEXT NOT NULL, "
                   "record TEXT NOT NULL, UNIQUE (kind, id)); PRAGMA user_version = 1; COMMIT",
                   error);
}

/* To free a full disk one removes things, which has to be recorded first. With its room taken
 * ahead, the log needs no more. A disk that is already full, or cannot do this, goes without. */
static void reserve_log(const Database *database)
{
    const char *path = sqlite3_filename_wal(sqlite3_db_filename(database->connection, "main"));
    auto_fd log = open(path, O_WRONLY | O_CLOEXEC);
    fallocate(log, FALLOC_FL_KEEP_SIZE, 0, LOG_ROOM);
}

Database *database_open(const char *home, GError **error)
{
    g_autofree char *path = g_build_filename(home, DAEMON_DATABASE, NULL);
    Database *database = g_new0(Database, 1);
    /* hutchd is the only writer. An exclusive lock spares each write the shared-memory index. */
    if ((sqlite3_open(path, &database->connection) == SQLITE_OK || fail_sqlite(database, error)) &&
        execute(database, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL", error) &&
        migrate(database, error) && execute(database, "PRAGMA synchronous = NORMAL", error) &&
        prepare(database,
                "INSERT INTO records VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET record = ?3",
                &database->put, error) &&
        prepare(database, "DELETE FROM records WHERE kind = ?1 AND id = ?2", &database->delete,
                error)) {
        reserve_log(database);
        return database;
    }
    database_close(database);
    return NULL;
}

void database_close(Database *database)
{
    if (!database)
        return;
    sqlite3_finalize(database->put);
    sqlite3_finalize(database->delete);
    sqlite3_close(database->connection);
    g_free(database);
}

json_t *database_load(Database *database, Table table, GError **error)
{
    HOLD(&database->mutex);
    g_autoptr(sqlite3_stmt) query = NULL;
    if (!prepare(database, "SELECT id, record FROM records WHERE kind = ? ORDER BY rowid", &query,
                 error))
        return NULL;
    sqlite3_bind_text(query, 1, kinds[table], -1, SQLITE_STATIC);
    json_auto_t *records = json_object();
    int result;
    while ((result = sqlite3_step(query)) == SQLITE_ROW) {
        const char *id = (const char *)sqlite3_column_text(query, 0);
        const char *text = (const char *)sqlite3_column_text(query, 1);
        json_t *record = json_parse_object(text, strlen(text), error);
        if (!record) {
            g_prefix_error(error, "the record of %s %s: ", kinds[table], id);
            return NULL;
        }
        json_object_set_new(records, id, record);
    }
    return result == SQLITE_DONE || fail_sqlite(database, error) ? g_steal_pointer(&records) : NULL;
}

static bool change_one(const Database *database, Table table, const char *id, const json_t *record,
                       GError **error)
{
    sqlite3_stmt *statement = json_is_null(record) ? database->delete : database->put;
    sqlite3_bind_text(statement, 1, kinds[table], -1, SQLITE_STATIC);
    sqlite3_bind_text(statement, 2, id, -1, SQLITE_STATIC);
    if (statement == database->put)
        sqlite3_bind_text(statement, 3, json_text(record), -1, g_free);
    bool done = sqlite3_step(statement) == SQLITE_DONE || fail_sqlite(database, error);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return done;
}

static bool change_all(const Database *database, Table table, json_t *changes, GError **error)
{
    bool several = json_object_size(changes) > 1;
    bool done = !several || execute(database, "BEGIN", error);
    const char *id;
    json_t *record;
    json_object_foreach (changes, id, record)
        done = done && change_one(database, table, id, record, error);
    done = done && (!several || execute(database, "COMMIT", error));
    if (!sqlite3_get_autocommit(database->connection))
        execute(database, "ROLLBACK", NULL);
    return done;
}

bool database_change(Database *database, Table table, json_t *changes, Durability durability,
                     GError **error)
{
    HOLD(&database->mutex);
    if (durability == SURVIVES_CRASH)
        return change_all(database, table, changes, error);
    bool done = execute(database, "PRAGMA synchronous = FULL", error) &&
                change_all(database, table, changes, error);
    execute(database, "PRAGMA synchronous = NORMAL", NULL);
    return done;
}

bool database_put(Database *database, Table table, const char *id, json_t *record,
                  Durability durability, GError **error)
{
    json_auto_t *changes = json_object();
    json_object_set_new(changes, id, record ? record : json_null());
    return database_change(database, table, changes, durability, error);
}
