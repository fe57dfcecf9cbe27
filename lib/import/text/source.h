/* Reads a pagein.PID text file as a run. */
#pragma once

#include "lib/recording/source.h"

/*
 * Returns a new source, and takes over `fd` even on failure. It fails with PG_ERROR_FORMAT if no
 * line about a page comes near the start of the file. Otherwise, lines that cannot be read are
 * skipped, and the source ends in a PG_ERROR_DAMAGED that names them.
 */
PgSource *pg_text_source_open(const char *name, int fd, GError **error);
