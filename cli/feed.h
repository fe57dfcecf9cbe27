/* Follows a source on a thread of its own, into a summary that can be looked at meanwhile. */
#pragma once

#include "analysis/summary.h"
#include "reading.h"

/* Between cli_feed_lock() and cli_feed_unlock(), all but the source may be read. */
typedef struct {
    CliReading reading;
    PgSummary *summary;
    double progress;
    gboolean caught_up;
    gboolean finished;
    char *trouble; /* with the connection now, or with the run once it is finished; may be NULL */

    GError *failure;
    GThread *thread;
    GPollFD cancel;
    GMutex lock;
    GMutex queue; /* held while waiting for `lock`, so that a busy reader cannot keep it */
    GCond done;
} CliFeed;

/* `feed` must be all zeroes, and stay where it is. */
gboolean cli_feed_start(CliFeed *feed, const char *name, PgSourceOptions options, GError **error);

void cli_feed_lock(CliFeed *feed);
void cli_feed_unlock(CliFeed *feed);

/* Stops and frees the feed, and returns the exit status as cli_reading_finish() does. */
int cli_feed_finish(CliFeed *feed, GError **error);
