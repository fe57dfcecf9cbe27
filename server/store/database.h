/*
 * One thread's connection to the SQLite file. Within a transaction the first failure sticks: later
 * statements do nothing and give no rows, and database_end() reports it.
 */
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdint.h>

typedef struct Database Database;

/* SQL for 63 random bits. */
#define RANDOM_ID "(random() & 0x7fffffffffffffff)"

/*
 * Returns a new connection, or NULL if the store cannot be opened. A connection that `writes`
 * creates the file and its tables if need be, and refuses a store of another version.
 */
Database *database_open(const char *path, gboolean writes, GError **error);
void database_free(Database *database);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Database, database_free)

/*
 * Returns a new connection that only reads, or NULL if the file is not a readable store of this
 * collector's version. Messages call the store `name`.
 */
Database *database_open_to_copy(const char *path, const char *name, GError **error);

/* Writes one snapshot of the store into the empty file `path`, and holds up no writer. */
gboolean database_copy(Database *database, const char *path, GError **error);

/* Reads the whole store, and fails if it is damaged. */
gboolean database_check(Database *database, GError **error);

/* Makes collectors that take no notice of a run's required facts refuse the store from now on. */
void database_bar_older_collectors(Database *database);

void database_begin(Database *database);

/*
 * Commits the transaction durably, or rolls it back and fails. The failure's cause is STORE, except
 * that a reader of a damaged store gets OTHER.
 */
gboolean database_end(Database *database, GError **error);

/*
 * Returns the statement for `sql`, which the database owns, with one argument bound for each letter
 * of `types`. 'i' takes a uint64_t. 'b' takes a GBytes, which must last until the transaction ends.
 * `sql` must be a literal, since its statement is prepared only once and then found by its address.
 */
sqlite3_stmt *database_query(Database *database, const char *sql, const char *types, ...);

/* Moves to the statement's next row. Returns FALSE after the last row, and after any failure. */
gboolean database_step(Database *database, sqlite3_stmt *statement);

/* Steps a statement once, and returns its first column, or 0 if there is no row. */
uint64_t database_run(Database *database, sqlite3_stmt *statement);

GBytes *database_bytes(sqlite3_stmt *statement, int column);

/*
 * Claims room on the disk for `size_bytes` of new data. Call it before adding the data. It fails
 * with the cause STORE rather than take the room that removals need.
 */
gboolean database_claim_room(Database *database, uint64_t size_bytes, GError **error);

/*
 * Returns whether a claim would fail now, and yet may succeed in the next transaction. A claim
 * holds room in both the log and the file, and the log's share comes back after the commit.
 */
gboolean database_is_crowded(const Database *database, uint64_t size_bytes);

/* Empties the write-ahead log, to give its room back. Call it between transactions. */
void database_compact(Database *database);
