/*
 * Lets another program finish a copy of the store that it makes in steps, as sqlite3's `.backup`
 * does. Such a copy starts again after every commit, so on a busy collector it would never end. A
 * reader that keeps one snapshot, as --backup and VACUUM INTO do, needs no pause and gets none.
 */
#pragma once

#include <glib.h>
#include <sqlite3.h>

/* What the writer knows of such a copy. The struct begins as all zeroes. */
typedef struct {
    gboolean is_suspected; /* another process was reading just before the latest commit */
    gint64 given_up_us;    /* when the copy that outlasted a pause was last seen, or 0 */
} CopyPause;

/*
 * Looks whether another process is reading the store. The writer calls this just before it commits
 * a change.
 */
void copy_pause_look(CopyPause *pause, sqlite3 *handle);

/*
 * Waits a few seconds at most for a copy in steps to end. The writer calls this before a
 * transaction. Returns TRUE if it has moved the log into the store.
 */
gboolean copy_pause_wait(CopyPause *pause, sqlite3 *handle);
