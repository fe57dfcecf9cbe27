/* Finds a path by which the probe can reach the file that another process has mapped. */
#pragma once

#include "lib/base/procfs.h"

/*
 * Returns a new path that leads to the area's file, or NULL if none is found. `pids` are those of
 * the process and then of its ancestors: a short-lived process is gone by now, but its parent most
 * likely has the same root.
 */
char *probe_opener_find(const PgProcArea *area, const pid_t *pids, size_t count);

/* Returns whether the file at `opener` was written or replaced after its mapping at `time_ns`. */
gboolean probe_opener_has_changed(const char *opener, const PgProcArea *area, uint64_t time_ns);
