/*
 * Creates a private file that must replace no other and must outlast a power cut, such as a key or
 * a backup. The file is written as a draft in the same folder, and gets its name only once it is
 * whole. lib/recording/output.h serves all other outputs.
 */
#pragma once

#include <glib.h>

typedef struct {
    char *path;
    char *draft; /* Another library may write the draft through this name. */
    int fd;      /* The draft is open here for reading and writing. */
} PgNewFile;

/*
 * Creates the draft. Fails if that cannot be done, or if something has the name `path` already. The
 * caller must clear `file` even after a failure.
 */
gboolean pg_new_file_open(PgNewFile *file, const char *path, GError **error);

gboolean pg_new_file_write(PgNewFile *file, const void *data, size_t size_bytes, GError **error);

/* Syncs the draft and gives it its name. Fails if another file has taken that name meanwhile. */
gboolean pg_new_file_commit(PgNewFile *file, GError **error);

/* Releases what `file` holds, and removes the draft if it was not committed. */
void pg_new_file_clear(PgNewFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PgNewFile, pg_new_file_clear)
