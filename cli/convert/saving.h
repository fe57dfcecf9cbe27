/* Saves a source as a recording, for `pagein pull` and `pagein import`. */
#pragma once

#include "lib/recording/source.h"

/*
 * Returns the exit status. The file appears once it is whole, unless it `grows`: then others can
 * read it while it is written, and it keeps what has come if the program is stopped.
 */
int cli_save_source(PgSource *source, const char *path, gboolean grows, GError **error);
