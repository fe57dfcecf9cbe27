/* Reads a .pagein file, and finds the next intact frame after damage. */
#pragma once

#include "lib/recording/file_search.h"
#include "lib/recording/source.h"

/*
 * Returns a new source that reads `path`, or standard input if that is "-". Returns NULL if the
 * file cannot be read, is not a recording, or comes from a newer pagein. It starts at the
 * beginning, whatever `from_time_ns` is.
 */
PgSource *pg_file_source_open(const char *path, const PgSourceOptions *options, GError **error);

/*
 * Does the same, but the source gives a checkpoint and then what follows it in the file. If the
 * checkpoint has no parts, the source starts at the beginning. lib/model/checkpoint/seek.h finds
 * the checkpoint for a time.
 */
PgSource *pg_file_source_open_at(const char *path, const PgSourceOptions *options,
                                 const PgFileCheckpoint *checkpoint, GError **error);
