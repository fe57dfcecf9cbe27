/* Reads a run from a collector, and resumes where it was after an outage. */
#pragma once

#include "lib/recording/source.h"

/*
 * Opens pagein://HOST[:PORT]/RUN, a recording or "-", and reads its header. Returns a new source,
 * or NULL on failure. `options` may be NULL. The source of a collector's run is named with the
 * run's number, even if the URL said `last`. A file that is not a recording fails with
 * PG_ERROR_FORMAT; pg_open() in lib/import/open.h reads other formats too.
 */
PgSource *pg_source_open(const char *name, const PgSourceOptions *options, GError **error);
