/* Reads a run from a collector, and resumes where it was after an outage. */
#pragma once

#include "lib/recording/source.h"

/*
 * Opens pagein://HOST[:PORT]/RUN, or else a recording or "-", and reads its header. `options` may
 * be NULL. The name of a collector's run has its number, even if the URL said `last`. A file of
 * another kind fails with PG_ERROR_FORMAT; pg_open() in lib/import reads those too.
 */
PgSource *pg_source_open(const char *name, const PgSourceOptions *options, GError **error);
