/*
 * Tells whether SQLite's write-ahead log, pagein.db-wal, belongs to the pagein.db beside it.
 *
 * SQLite does not ask. If a backup is copied over the store after a crash, it replays the old log
 * onto the backup and ruins it. So the writer gives the store a new generation each time that the
 * log may start afresh. A log then names the generations that its file can have: those in its own
 * pages, and the one before them.
 *
 * The generation lies in the high bits of the schema cookie, which is in the header of the store's
 * first page. SQLite asks only that the cookie changes when the schema does.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Returns the schema cookie that begins the generation after that of `cookie`. */
uint32_t write_log_next_cookie(uint32_t cookie);

/*
 * Returns whether a log with pages lies beside the store at `path`, and was written for another
 * file. Call it before this process opens the store, since closing a file drops SQLite's locks on
 * it.
 */
gboolean write_log_is_foreign(const char *path);

/* Returns whether a log that is not empty lies beside the store at `path`. */
gboolean write_log_exists(const char *path);
