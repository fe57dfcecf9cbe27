/* Reads a pagein.PID text file as a run. */
#pragma once

#include "lib/recording/source.h"

/*
 * Takes `fd`. Fails with PG_ERROR_FORMAT if no page's line comes near the start. Later lines that
 * cannot be read are skipped, and then the source ends in a PG_ERROR_DAMAGED that names them.
 */
PgSource *pg_text_source_open(const char *name, int fd, GError **error);
