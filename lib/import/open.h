/* Opens whatever a user may call a SOURCE. */
#pragma once

#include "lib/recording/source.h"

/* A recording, a pagein.PID text file, a perf.data, "-" or pagein://HOST[:PORT]/RUN. `options` may
 * be NULL. */
PgSource *pg_open(const char *name, const PgSourceOptions *options, GError **error);
