/*
 * Makes SQLite's writes cheaper, and leaves its files and its syncs as they are.
 *
 * SQLite writes each page to its log in two system calls, and the disk has nothing to do until the
 * sync at the end. Here the log's writes are joined into large ones, and the disk starts on each
 * stretch of a file as soon as that is written.
 *
 * A write to the log may wait until the next sync. So a connection that uses this must sync every
 * commit, as `PRAGMA synchronous = FULL` does. Otherwise readers would look for pages too early.
 */
#pragma once

#include <sqlite3.h>

/* Returns the name of the VFS, for sqlite3_open_v2(). */
const char *disk_writes_vfs(void);

/*
 * Drops the writes that still wait. Call it after a rollback, since another program may write to
 * the same part of the log from then on. It does nothing to a connection that has another VFS.
 */
void disk_writes_discard(sqlite3 *handle);
