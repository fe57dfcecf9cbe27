/* Reads the page faults in a file of `perf record -d` as a run, through `perf script`. */
#pragma once

#include "lib/recording/source.h"

#define PG_PERF_MAGIC "PERFILE2"

/* perf reads the file several times, so it cannot be a pipe. */
PgSource *pg_perf_source_open(const char *path, GError **error);
