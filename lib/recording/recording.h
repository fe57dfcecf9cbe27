/* Writes a .pagein file: a magic number, a version, and frames. */
#pragma once

#include "lib/recording/item.h"

typedef struct PgRecordingWriter PgRecordingWriter;

/*
 * Fails with a usage error if recording `command` into `path` could destroy something. Nobody knows
 * yet which files the command will read, so `path` must be new, empty, a recording or named like
 * one. It must not be an argument of the command either, nor one of its standard streams. `command`
 * may be NULL.
 */
gboolean pg_recording_check_output(const char *path, const char *const *command, GError **error);

/*
 * Creates or replaces `path`, and returns a new writer for it. The file is private to its owner,
 * and is locked to show that it is growing. A path such as "-" names a descriptor, as
 * pg_output_descriptor() decides.
 *
 * Returns NULL if the file cannot be written. If another writer has the file, or it is of another
 * valuable kind, this returns NULL and leaves the file alone.
 */
PgRecordingWriter *pg_recording_writer_new(const char *path, GError **error);

/*
 * Returns a new writer that writes to a duplicate of `fd`, from its present offset. Returns NULL if
 * `fd` is a terminal or cannot be written. Messages call the file `name`.
 */
PgRecordingWriter *pg_recording_writer_new_on(int fd, const char *name, GError **error);

void pg_recording_writer_free(PgRecordingWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgRecordingWriter, pg_recording_writer_free)

/*
 * Appends an encoded frame. The first must be the run's header, which decides the file's version.
 * After a failure the file has no part of the frame, and the call can be repeated.
 */
gboolean pg_recording_writer_append(PgRecordingWriter *writer, GBytes *frame, GError **error);

/*
 * Returns a new descriptor that reads and writes the writer's file. Returns -1 if that is not a
 * regular file that the recording fills from its start, or if it cannot be opened.
 */
int pg_recording_writer_reopen(const PgRecordingWriter *writer);
