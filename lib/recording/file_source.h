/* Reads a .pagein file, and finds the next intact frame after damage. */
#pragma once

#include "lib/recording/source.h"

/*
 * Returns a new source that reads `path`, or standard input if that is "-". Returns NULL if the
 * file cannot be read, is not a recording, or comes from a newer pagein.
 */
PgSource *pg_file_source_open(const char *path, const PgSourceOptions *options, GError **error);
