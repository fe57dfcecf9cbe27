/*
 * The index of a recording that lacks checkpoints: a file in the user's cache that holds some for
 * it, as frames in the order of their times. An index may be removed at any time.
 */
#pragma once

#include "lib/recording/file_search.h"

typedef struct PgIndex PgIndex;

/* Returns a new handle of the index of a recording's file. That creates nothing yet. */
PgIndex *pg_index_new(const PgScanner *recording, const Pagein__RunHeader *header);
void pg_index_free(PgIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgIndex, pg_index_free)

/*
 * Returns the index's last checkpoint up to `time_ns`, with its offset in the recording. The result
 * has no parts if there is none. An index that no longer fits the recording is removed.
 */
PgFileCheckpoint pg_index_find(PgIndex *index, PgScanner *recording, uint64_t time_ns);

/*
 * Adds a checkpoint's encoded parts, unless the index has a later one, or another reader is adding
 * to it. If the index cannot be written, this says so once.
 */
void pg_index_add(PgIndex *index, const GPtrArray *parts, uint64_t time_ns);
