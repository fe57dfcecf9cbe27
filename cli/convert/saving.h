/* Saves a source as a recording, for `pagein pull` and `pagein import`. */
#pragma once

#include "lib/recording/source.h"

/*
 * Writes `source` to `path`, and returns the exit status. Normally the file appears only once it is
 * whole. If `grows` is set, others can read the file while it is written, and it keeps what has
 * arrived if the program is stopped. A long run gets checkpoints between its batches.
 */
int cli_save_source(PgSource *source, const char *path, gboolean grows, GError **error);
