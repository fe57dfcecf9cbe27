/* Follows a source on a thread of its own, into a summary that can be looked at meanwhile. */
#pragma once

#include "cli/filters.h"
#include "cli/reading.h"
#include "lib/analysis/summary/summary.h"
#include "lib/base/thread.h"

/* While `lock` is held, all but the source may be read. */
typedef struct {
    CliReading reading;
    PgSummary *summary;
    double progress;
    gboolean caught_up;
    gboolean finished;
    gboolean is_stopped; /* The user has quit before the end of the run. */
    char *trouble; /* with the connection now, or with the run once it is finished; may be NULL */

    GError *failure;
    GThread *thread;
    GPollFD cancel;
    PgFairLock lock;
    GCond done;
} CliFeed;

/* `feed` must be all zeroes, and stay where it is. */
gboolean cli_feed_start(CliFeed *feed, const char *name, CliInput *input, GError **error);

/* Stops and frees the feed, and returns the exit status as cli_reading_finish() does. */
int cli_feed_finish(CliFeed *feed, GError **error);
