/* What `pagein footprint` says of a server's bundle and its data. */
#pragma once

#include "lib/bundle/bundle.h"

/* Warns of what would keep an image of the recorded command from being of use as a server. */
void cli_footprint_warn_of_image(const PgBundle *bundle);

/*
 * Names the folders that may hold a server's data, since a run changed its inputs in them.
 * `directory` is the one in which the run started.
 */
void cli_footprint_suggest_data(const PgBundle *bundle, const char *directory);

/*
 * Warns of logs that are packed, and of data that may still be in use. Returns FALSE if a data
 * folder is not whole, which may be worse than having none.
 */
gboolean cli_footprint_judge_data(const PgBundle *bundle);
