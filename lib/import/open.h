/* Opens whatever a user may call a SOURCE. */
#pragma once

#include "lib/recording/source.h"

/*
 * Returns a new source, or NULL with `error` set. `name` is a recording, a pagein.PID text file, a
 * perf.data, "-" for standard input, or pagein://HOST[:PORT]/RUN. `options` may be NULL.
 */
PgSource *pg_open(const char *name, const PgSourceOptions *options, GError **error);
