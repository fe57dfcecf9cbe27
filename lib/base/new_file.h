/*
 * A private file that must replace no other, and must outlast a power cut: a key, or a backup. It
 * is written as a draft beside its place, and gets its name only once it is whole.
 * lib/recording/output.h serves all other outputs.
 */
#pragma once

#include <glib.h>

typedef struct {
    char *path;
    char *draft; /* another library may write the draft through this name */
    int fd;      /* of the draft, for reading and writing */
} PgNewFile;

/* Fails if anything has the name `path` already. Clear the file even on failure. */
gboolean pg_new_file_open(PgNewFile *file, const char *path, GError **error);

gboolean pg_new_file_write(PgNewFile *file, const void *data, size_t size_bytes, GError **error);

/* Syncs the draft and gives it its name, unless another file has taken that meanwhile. */
gboolean pg_new_file_commit(PgNewFile *file, GError **error);

/* Removes a draft that was not committed. */
void pg_new_file_clear(PgNewFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PgNewFile, pg_new_file_clear)
