/* Reads a .pagein file, and finds the next intact frame after damage. */
#pragma once

#include "lib/recording/source.h"

/* `path` may be "-", for standard input. */
PgSource *pg_file_source_open(const char *path, const PgSourceOptions *options, GError **error);
