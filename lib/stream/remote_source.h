/* Reads a run from a collector, and resumes where it was after an outage. */
#pragma once

#include "stream/source.h"

/* Its name is the URL with the run's number, also when `url` said `last`. */
PgSource *pg_remote_source_open(const char *url, const PgSourceOptions *options, GError **error);
