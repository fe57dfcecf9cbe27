/* Reads the page faults in a file of `perf record -d` as a run, through `perf script`. */
#pragma once

#include "lib/recording/source.h"

#define PG_PERF_MAGIC "PERFILE2"

/*
 * Returns a new source, or NULL with `error` set. `path` cannot be a pipe, because perf reads the
 * file several times.
 */
PgSource *pg_perf_source_open(const char *path, GError **error);
