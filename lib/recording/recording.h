/* Writes a .pagein file: a magic number, a version, and frames. */
#pragma once

#include "lib/recording/item.h"

typedef struct PgRecordingWriter PgRecordingWriter;

/*
 * A usage error if recording `command` into `path` could destroy something. Nobody knows yet which
 * files the command will read, so `path` must be new, empty, a recording or named like one. It must
 * not be an argument of the command either, nor one of its standard streams. `command` may be NULL.
 */
gboolean pg_recording_check_output(const char *path, const char *const *command, GError **error);

/*
 * Creates or replaces `path`, private to its owner, and locks it to show that it is growing.
 * Fails, and leaves the file alone, if another writer has it or it is of another valuable kind.
 * "-" and the like are taken as by pg_output_descriptor().
 */
PgRecordingWriter *pg_recording_writer_new(const char *path, GError **error);

/* Writes to a copy of `fd`, from where that stands. Messages call it `name`. */
PgRecordingWriter *pg_recording_writer_new_on(int fd, const char *name, GError **error);

void pg_recording_writer_free(PgRecordingWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgRecordingWriter, pg_recording_writer_free)

/* Appends an encoded frame. After a failure the file is as it was, and the call can be repeated. */
gboolean pg_recording_writer_append(PgRecordingWriter *writer, GBytes *frame, GError **error);

/* A new descriptor that reads and writes the same file, or -1 if it is not a regular one. */
int pg_recording_writer_reopen(const PgRecordingWriter *writer);
