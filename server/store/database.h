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

/* A connection that `writes` creates the file and its tables, and brings them to this version. */
Database *database_open(const char *path, gboolean writes, GError **error);
void database_free(Database *database);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Database, database_free)

/* Opens a store of any known version for reading. Messages call it `name`. */
Database *database_open_to_copy(const char *path, const char *name, GError **error);

/* Writes one snapshot of the store into the empty file `path`, and holds up no writer. */
gboolean database_copy(Database *database, const char *path, GError **error);

/* Reads the whole store, and fails if it is damaged. */
gboolean database_check(Database *database, GError **error);

void database_begin(Database *database);

/* Commits, durably, or rolls back and fails with the cause STORE. */
gboolean database_end(Database *database, GError **error);

/*
 * Binds one argument for each letter of `types`: 'i' takes a uint64_t, and 'b' a GBytes, which must
 * last until the transaction ends. `sql` must be a literal; its statement is prepared only once.
 */
sqlite3_stmt *database_query(Database *database, const char *sql, const char *types, ...);

/* Moves to the next row; FALSE after the last. */
gboolean database_step(Database *database, sqlite3_stmt *statement);

/* Steps once, and gives the first column, or 0 if there is no row. */
uint64_t database_run(Database *database, sqlite3_stmt *statement);

GBytes *database_bytes(sqlite3_stmt *statement, int column);

/* Call it before adding data. Fails with the cause STORE rather than take what removals need. */
gboolean database_claim_room(Database *database, uint64_t size_bytes, GError **error);

/* Empties the write-ahead log, to give its room back. Call it between transactions. */
void database_compact(Database *database);
