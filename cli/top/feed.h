/* Follows a source on a thread of its own, into analyses that can be looked at meanwhile. */
#pragma once

#include "cli/filters.h"
#include "cli/reading.h"
#include "lib/analysis/findings/findings.h"
#include "lib/analysis/summary/summary.h"
#include "lib/base/thread.h"

/* Another thread may read any field while it holds `lock`, except for the reading's source. */
typedef struct {
    CliReading reading;
    PgSummary *summary;
    PgInquiry *inquiry;
    double progress;
    gboolean caught_up;
    gboolean finished;
    gboolean is_stopped; /* The user has quit before the end of the run. */
    /*
     * This says what is wrong with the connection now, or with the run once it is finished. It is
     * NULL if nothing is.
     */
    char *trouble;

    GError *failure;
    GThread *thread;
    GPollFD cancel;
    PgFairLock lock;
    GCond done;
} CliFeed;

/*
 * Opens the source `name`, and starts the thread that follows it. It fails if either cannot be
 * done. `feed` must be all zeroes, and must not move afterwards.
 */
gboolean cli_feed_start(CliFeed *feed, const char *name, CliInput *input, GError **error);

/* Stops and frees the feed, and returns the exit status as cli_reading_finish() does. */
int cli_feed_finish(CliFeed *feed, GError **error);
