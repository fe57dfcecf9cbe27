#include "server/store/database.h"

#include <inttypes.h>
#include <string.h>
#include <sys/statvfs.h>

#include "lib/recording/frame.h"
#include "server/refusal.h"
#include "server/store/copy_pause.h"
#include "server/store/disk_writes.h"
#include "server/store/write_log.h"

#define APPLICATION_ID 1885825390 /* "pgin" */
#define SCHEMA_VERSION 2
/* The tables are the same, but a run requires facts, which a collector of version 2 would ignore.
 */
#define GUARDED_VERSION 3
#define BUSY_TIMEOUT_MS 1000

/* A log of this many pages is moved into the store. Each move costs three syncs. */
#define FULL_LOG_PAGES 4000

/* Removing rows takes room in the log before it gives any back. */
#define RESERVE_BYTES (UINT64_C(32) << 20)

/* Frames are stored as they are sent. AUTOINCREMENT keeps a run's number from being reused. */
/* clang-format off */
static const char schema[] =
    "BEGIN;"
    "CREATE TABLE runs (run INTEGER PRIMARY KEY AUTOINCREMENT, id BLOB NOT NULL UNIQUE,"
    " ended INTEGER DEFAULT 0, batch_count INTEGER DEFAULT 0, event_count INTEGER DEFAULT 0,"
    " missing_count INTEGER DEFAULT 0, lost_count INTEGER DEFAULT 0, size_bytes INTEGER DEFAULT 0,"
    " last_time_ns INTEGER DEFAULT 0, updated_s INTEGER, trimmed_batch_count INTEGER DEFAULT 0,"
    " tail_after_batch INTEGER DEFAULT 0, tail_event_count INTEGER DEFAULT 0,"
    " tail_bytes INTEGER DEFAULT 0, tail_since_s INTEGER, checkpoint_bytes INTEGER DEFAULT 0);"
    "CREATE INDEX runs_by_age ON runs (updated_s);"
    "CREATE TABLE headers (run INTEGER PRIMARY KEY, frame BLOB NOT NULL);"
    "CREATE TABLE ends (run INTEGER PRIMARY KEY, frame BLOB NOT NULL);"
    "CREATE TABLE batches (run INTEGER, number INTEGER, stored_s INTEGER, frame BLOB NOT NULL,"
    " UNIQUE (run, number));"
    "CREATE TABLE checkpoints (run INTEGER, batch_count INTEGER, part INTEGER, part_count INTEGER,"
    " time_ns INTEGER, event_count INTEGER, span_bytes INTEGER, stored_s INTEGER,"
    " frame BLOB NOT NULL, UNIQUE (run, batch_count, part));"
    "CREATE INDEX checkpoints_by_age ON checkpoints (stored_s) WHERE part = 0;"
    "CREATE TABLE removed (run INTEGER PRIMARY KEY);"
    "CREATE TABLE unforwarded (run INTEGER PRIMARY KEY, copy INTEGER UNIQUE DEFAULT " RANDOM_ID ","
    " sent_batches INTEGER DEFAULT 0, sent_events INTEGER DEFAULT 0,"
    " dropped_events INTEGER DEFAULT 0);"
    
    "CREATE TABLE ticket (store INTEGER, sequence INTEGER, insert_id INTEGER);"
    "INSERT INTO ticket VALUES (" RANDOM_ID ", 1, " RANDOM_ID ");"
    "PRAGMA application_id = " G_STRINGIFY(APPLICATION_ID) ";"
    "PRAGMA user_version = " G_STRINGIFY(SCHEMA_VERSION) ";"
    "COMMIT";
/* clang-format on */

struct Database {
    sqlite3 *handle;
    char *path;
    gboolean writes;
    GHashTable *statements; /* by the address of their SQL */
    char *failure;
    gboolean damaged;    /* that failure is in the file itself */
    uint64_t free_bytes; /* the disk's room beyond the reserve and this transaction's claims */
    gboolean has_claims;

    /* Only the writer's connection needs the fields below. */
    int change_count;         /* SQLite's count of changed rows, when this transaction began */
    gboolean log_may_restart; /* the next commit must begin a generation; see write_log.h */
    CopyPause copy_pause;
};

static void note_failure(Database *database)
{
    int code = sqlite3_errcode(database->handle);
    int cause = sqlite3_system_errno(database->handle);
    if (database->failure)
        return;
    database->damaged = code == SQLITE_CORRUPT;
    database->failure = g_strdup((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && cause
                                     ? g_strerror(cause)
                                     : sqlite3_errmsg(database->handle));
}

static void execute(Database *database, const char *sql)
{
    if (!database->failure && sqlite3_exec(database->handle, sql, NULL, NULL, NULL) != SQLITE_OK)
        note_failure(database);
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

static void reset_all(Database *database)
{
    for (sqlite3_stmt *each = NULL; (each = sqlite3_next_stmt(database->handle, each));)
        sqlite3_reset(each);
}

static uint64_t ask(Database *database, const char *sql)
{
    return database_run(database, database_query(database, sql, ""));
}

static gboolean check_version(const Database *database, uint64_t version, GError **error)
{
    return version == SCHEMA_VERSION || version == GUARDED_VERSION ||
           pg_fail(error, PG_ERROR_VERSION,
                   "cannot open %s: it has version %" PRIu64
                   ", and this collector reads up to %d; use a %s pagein",
                   database->path, version, GUARDED_VERSION,
                   version > SCHEMA_VERSION ? "newer" : "matching");
}

void database_bar_older_collectors(Database *database)
{
    execute(database, "PRAGMA user_version = " G_STRINGIFY(GUARDED_VERSION));
}

static void begin_generation(Database *database)
{
    uint32_t cookie = write_log_next_cookie(ask(database, "PRAGMA schema_version"));
    reset_all(database);
    g_autofree char *sql = g_strdup_printf("PRAGMA schema_version = %" PRIu32, cookie);
    execute(database, sql);
}

static int after_commit(void *data, sqlite3 *handle, const char *name, int page_count)
{
    Database *database = data;
    database->log_may_restart = page_count >= FULL_LOG_PAGES;
    if (database->log_may_restart)
        sqlite3_wal_checkpoint(handle, name);
    return SQLITE_OK;
}

static gboolean prepare_to_write(Database *database, GError **error)
{
    uint64_t application = ask(database, "PRAGMA application_id");
    uint64_t version = ask(database, "PRAGMA user_version");
    gboolean is_empty = ask(database, "SELECT count(*) FROM sqlite_schema") == 0;
    reset_all(database);
    if (!is_empty && application != APPLICATION_ID)
        return pg_fail(error, PG_ERROR_FORMAT,
                       "cannot open %s: it is not a pagein store; name another folder with --data",
                       database->path);
    if (!is_empty && !check_version(database, version, error))
        return FALSE;
    if (is_empty)
        execute(database, "PRAGMA auto_vacuum = FULL");
    execute(database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                      "PRAGMA secure_delete = FAST; PRAGMA cache_size = -16384;"
                      "PRAGMA journal_size_limit = 25165824");
    if (is_empty)
        execute(database, schema);
    /* A collector that was killed may have left a commit in the log and not synced it. */
    database_compact(database);
    sqlite3_wal_hook(database->handle, after_commit, database);
    /* On a full disk this fails, and the collector must start even so. */
    if (!database->failure) {
        begin_generation(database);
        g_clear_pointer(&database->failure, g_free);
        database_compact(database);
    }
    return TRUE;
}

/* Returns a new connection even if opening fails. The cause is then in its `failure`. */
static Database *connect_to(const char *path, gboolean writes)
{
    Database *database = g_new0(Database, 1);
    database->path = g_strdup(path);
    database->writes = writes;
    database->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    int flags = writes ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
    const char *vfs = writes ? disk_writes_vfs() : NULL;
    if (sqlite3_open_v2(path, &database->handle, flags | SQLITE_OPEN_NOMUTEX, vfs) != SQLITE_OK)
        note_failure(database);
    sqlite3_busy_timeout(database->handle, BUSY_TIMEOUT_MS);
    execute(database, "PRAGMA temp_store = MEMORY");
    /* A first read opens the log, while there are surely descriptors to spare. */
    execute(database, "PRAGMA user_version");
    return database;
}

Database *database_open(const char *path, gboolean writes, GError **error)
{
    Database *database = connect_to(path, writes);
    if (database->failure || !writes || prepare_to_write(database, error)) {
        if (!database->failure)
            return database;
        pg_fail(error, PG_ERROR_IO, "cannot open %s: %s; name another folder with --data", path,
                database->failure);
    }
    database_free(database);
    return NULL;
}

Database *database_open_to_copy(const char *path, const char *name, GError **error)
{
    g_autoptr(Database) database = connect_to(path, FALSE);
    g_free(database->path);
    database->path = g_strdup(name);
    uint64_t application = ask(database, "PRAGMA application_id");
    uint64_t version = ask(database, "PRAGMA user_version");
    if (database->failure)
        pg_fail(error, PG_ERROR_IO, "cannot read %s: %s", name, database->failure);
    else if (application != APPLICATION_ID)
        pg_fail(error, PG_ERROR_FORMAT, "%s is not a pagein store", name);
    else if (check_version(database, version, error))
        return g_steal_pointer(&database);
    return NULL;
}

gboolean database_copy(Database *database, const char *path, GError **error)
{
    reset_all(database);
    char *sql = sqlite3_mprintf("VACUUM INTO %Q", path);
    execute(database, sql);
    sqlite3_free(sql);
    return !database->failure ||
           pg_fail(error, PG_ERROR_IO, "cannot copy %s: %s", database->path, database->failure);
}

/* SQLite checks its own structure, but not the bytes that it stores. */
static gboolean has_intact_frames(Database *database)
{
    sqlite3_stmt *rows =
        database_query(database,
                       "SELECT frame FROM headers UNION ALL SELECT frame FROM batches"
                       " UNION ALL SELECT frame FROM checkpoints UNION ALL SELECT frame FROM ends",
                       "");
    while (database_step(database, rows)) {
        const uint8_t *bytes = sqlite3_column_blob(rows, 0);
        size_t size_bytes = sqlite3_column_bytes(rows, 0);
        g_autoptr(Pagein__Frame) frame =
            size_bytes >= PG_FRAME_HEAD_BYTES && pg_frame_size(bytes, NULL) == size_bytes
                ? pg_frame_decode(bytes, size_bytes, NULL)
                : NULL;
        if (!frame)
            return FALSE;
    }
    return !database->failure;
}

gboolean database_check(Database *database, GError **error)
{
    sqlite3_stmt *verdict = database_query(database, "PRAGMA integrity_check(1)", "");
    gboolean is_sound = database_step(database, verdict) &&
                        g_strcmp0((const char *)sqlite3_column_text(verdict, 0), "ok") == 0;
    return (is_sound && has_intact_frames(database)) ||
           pg_fail(error, PG_ERROR_DAMAGED, "%s is damaged or cut short (%s); use another backup",
                   database->path,
                   database->failure
                       ?: (is_sound ? "a frame does not match its checksum"
                                    : "it fails SQLite's integrity check"));
}

void database_free(Database *database)
{
    g_hash_table_unref(database->statements);
    sqlite3_close(database->handle);
    g_free(database->failure);
    g_free(database->path);
    g_free(database);
}

static uint64_t measure_room(const char *path)
{
    struct statvfs disk;
    if (statvfs(path, &disk) != 0 || disk.f_blocks == 0)
        return UINT64_MAX;
    uint64_t reserve_bytes = MIN(RESERVE_BYTES, (uint64_t)disk.f_blocks * disk.f_frsize / 4);
    uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    return free_bytes - MIN(free_bytes, reserve_bytes);
}

void database_begin(Database *database)
{
    database->log_may_restart |= copy_pause_wait(&database->copy_pause, database->handle);
    database->change_count = sqlite3_total_changes(database->handle);
    database->has_claims = FALSE;
    /* What is in the log takes its room a second time when it moves to the file. */
    if (database->writes && (database->free_bytes = measure_room(database->path)) < RESERVE_BYTES) {
        database_compact(database);
        database->free_bytes = measure_room(database->path);
    }
    ask(database, database->writes ? "BEGIN IMMEDIATE" : "BEGIN");
}

gboolean database_end(Database *database, GError **error)
{
    reset_all(database);
    if (sqlite3_total_changes(database->handle) != database->change_count) {
        if (database->log_may_restart)
            begin_generation(database);
        copy_pause_look(&database->copy_pause, database->handle);
    }
    ask(database, "COMMIT");
    if (!database->failure)
        return TRUE;
    g_autofree char *failure = g_steal_pointer(&database->failure);
    if (!sqlite3_get_autocommit(database->handle))
        sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
    disk_writes_discard(database->handle);
    /*
     * The cause STORE makes a client try again. A reader of a damaged store would do so for ever,
     * so it gets another cause. A producer should try again, since it keeps its run meanwhile.
     */
    if (database->damaged && !database->writes)
        return refuse(error, CAUSE(OTHER),
                      "the collector's store is damaged (%s); restore it from a backup", failure);
    return refuse(error, CAUSE(STORE), "the collector cannot %s its store: %s",
                  database->writes ? "write" : "read", failure);
}

sqlite3_stmt *database_query(Database *database, const char *sql, const char *types, ...)
{
    sqlite3_stmt *statement = g_hash_table_lookup(database->statements, sql);
    if (!statement) {
        if (sqlite3_prepare_v3(database->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement,
                               NULL) != SQLITE_OK) {
            note_failure(database);
            return NULL;
        }
        g_hash_table_insert(database->statements, (void *)sql, statement);
    }
    sqlite3_reset(statement);

    va_list arguments;
    va_start(arguments, types);
    for (int i = 0; types[i]; i++) {
        if (types[i] == 'i') {
            uint64_t value = va_arg(arguments, uint64_t);
            sqlite3_bind_int64(statement, i + 1, MIN(value, (uint64_t)INT64_MAX));
        } else {
            GBytes *bytes = va_arg(arguments, GBytes *);
            sqlite3_bind_blob(statement, i + 1, g_bytes_get_data(bytes, NULL),
                              g_bytes_get_size(bytes), SQLITE_STATIC);
        }
    }
    va_end(arguments);
    return statement;
}

gboolean database_step(Database *database, sqlite3_stmt *statement)
{
    if (database->failure)
        return FALSE;
    int status = sqlite3_step(statement);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        note_failure(database);
    return status == SQLITE_ROW;
}

uint64_t database_run(Database *database, sqlite3_stmt *statement)
{
    return database_step(database, statement) ? sqlite3_column_int64(statement, 0) : 0;
}

GBytes *database_bytes(sqlite3_stmt *statement, int column)
{
    const void *data = sqlite3_column_blob(statement, column);
    return g_bytes_new(data, sqlite3_column_bytes(statement, column));
}

gboolean database_claim_room(Database *database, uint64_t size_bytes, GError **error)
{
    if (database->free_bytes < 2 * size_bytes)
        return refuse(error, CAUSE(STORE),
                      "the collector cannot write its store: the disk is full");
    database->free_bytes -= 2 * size_bytes;
    database->has_claims = TRUE;
    return TRUE;
}

gboolean database_is_crowded(const Database *database, uint64_t size_bytes)
{
    return database->has_claims && database->free_bytes < 2 * size_bytes;
}

void database_compact(Database *database)
{
    database->log_may_restart = TRUE;
    sqlite3_wal_checkpoint_v2(database->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
}
