#include "server/store/copy_pause.h"

#include "lib/base/error.h"

/* This is less than the time for which a producer that ends waits for a slow collector. */
#define LONGEST_PAUSE_S 7

#define POLL_US (2 * G_TIME_SPAN_MILLISECOND)

/*
 * A copy holds no lock between two of its steps. So it counts as ended only when this many polls in
 * a row have not seen it.
 */
#define QUIET_POLLS 10

/* A copy that outlasted its pause gets no other until it has not been seen for this long. */
#define FORGET_US (10 * G_TIME_SPAN_SECOND)

static gboolean is_being_read(sqlite3 *handle G_GNUC_UNUSED)
{
    int answer = 0;
#ifdef SQLITE_FCNTL_EXTERNAL_READER /* from SQLite 3.36 */
    sqlite3_file_control(handle, "main", SQLITE_FCNTL_EXTERNAL_READER, &answer);
#endif
    return answer;
}

/* The latest commit cannot leave the log while any reader keeps a snapshot from before it. */
static gboolean has_reader_moved_on(sqlite3 *handle)
{
    int frame_count;
    int moved_count;
    g_usleep(POLL_US);
    return sqlite3_wal_checkpoint_v2(handle, NULL, SQLITE_CHECKPOINT_PASSIVE, &frame_count,
                                     &moved_count) == SQLITE_OK &&
           moved_count == frame_count;
}

void copy_pause_look(CopyPause *pause, sqlite3 *handle)
{
    pause->is_suspected = is_being_read(handle);
    gint64 now_us = g_get_monotonic_time();
    if (pause->given_up_us && now_us - pause->given_up_us > FORGET_US)
        pause->given_up_us = 0;
    else if (pause->given_up_us && pause->is_suspected)
        pause->given_up_us = now_us;
}

gboolean copy_pause_wait(CopyPause *pause, sqlite3 *handle)
{
    if (!pause->is_suspected || pause->given_up_us)
        return FALSE;
    pause->is_suspected = FALSE;
    if (!has_reader_moved_on(handle))
        return FALSE;
    gint64 deadline_us = g_get_monotonic_time() + LONGEST_PAUSE_S * G_TIME_SPAN_SECOND;
    for (int quiet = 0; quiet < QUIET_POLLS; quiet = is_being_read(handle) ? 0 : quiet + 1) {
        if (g_get_monotonic_time() > deadline_us) {
            pause->given_up_us = g_get_monotonic_time();
            pg_say("another program has kept reading the store in steps for %d s, and commits "
                   "wait no longer; if that is sqlite3's .backup, it cannot end while runs "
                   "arrive, so use `pagein-collector --backup FILE`",
                   LONGEST_PAUSE_S);
            break;
        }
        g_usleep(POLL_US);
    }
    return TRUE;
}
