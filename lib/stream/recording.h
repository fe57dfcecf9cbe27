/* Writes a .pagein file: a magic number, a version, and frames. */
#pragma once

#include "stream/item.h"

#define PG_FILE_MAGIC "\x89pagein\n"
#define PG_FILE_MAGIC_BYTES 8
#define PG_FILE_HEAD_BYTES 12

typedef struct PgRecordingWriter PgRecordingWriter;

/*
 * Creates or replaces `path`, private to its owner, and locks it to show that it is growing.
 * Fails, and leaves the file alone, if another writer has it.
 */
PgRecordingWriter *pg_recording_writer_new(const char *path, GError **error);
void pg_recording_writer_free(PgRecordingWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgRecordingWriter, pg_recording_writer_free)

/* Appends an encoded frame. After a failure the file is as it was, and the call can be repeated. */
gboolean pg_recording_writer_append(PgRecordingWriter *writer, GBytes *frame, GError **error);

/* A new descriptor that reads and writes the same file, or -1 if it is not a regular one. */
int pg_recording_writer_reopen(const PgRecordingWriter *writer);
