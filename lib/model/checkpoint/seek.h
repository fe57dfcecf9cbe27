/* Opens a long recording near a given time, without replaying all that came before. */
#pragma once

#include "lib/recording/source.h"

/*
 * Does as pg_file_source_open(), but a long run starts at the last checkpoint up to the options'
 * `from_time_ns`. If the file has none near that time, this replays the file up to there, and keeps
 * the checkpoints that it makes on the way in an index (index.h) for the next time.
 */
PgSource *pg_file_source_seek(const char *path, const PgSourceOptions *options, GError **error);
