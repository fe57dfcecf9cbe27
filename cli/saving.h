/* Saves any kind of source as a recording, frame by frame. */
#pragma once

#include "stream/source.h"

/* `output` may be "-". Returns the exit status; after damage, the file holds what was read. */
int cli_save_source(PgSource *source, const char *output, GError **error);
