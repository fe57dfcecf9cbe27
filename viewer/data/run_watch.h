/* Follows a collector's list of runs, on a thread of its own. */
#pragma once

#include "viewer/data/run.h"

typedef struct RunWatch RunWatch;

/*
 * Returns a new watch on the collector at `host`. `listed` is called from the main loop with each
 * new array of Pagein__RunInfo, oldest first. It must take a reference to keep the array.
 */
RunWatch *run_watch_start(const char *host, const RunOptions *options,
                          void (*listed)(GPtrArray *runs, void *data), void *data);

/* Stops and frees the watch, without waiting for its thread. `listed` is not called again. */
void run_watch_stop(RunWatch *watch);
