/* Follows a collector's list of runs, on a thread of its own. */
#pragma once

#include "viewer/data/run.h"

typedef struct RunWatch RunWatch;

/* `listed` gets each new array of Pagein__RunInfo, oldest first, from the main loop. */
RunWatch *run_watch_start(const char *host, const RunOptions *options,
                          void (*listed)(GPtrArray *runs, void *data), void *data);

/* Returns at once; `listed` is not called again. */
void run_watch_stop(RunWatch *watch);
