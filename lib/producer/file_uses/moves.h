/*
 * Remembers the folders that a run has renamed. A file that the run uses in such a folder existed
 * before the run under another path, which is called its origin.
 */
#pragma once

#include <glib.h>

typedef struct PgFileMoves PgFileMoves;

PgFileMoves *pg_file_moves_new(void);
void pg_file_moves_free(PgFileMoves *moves);

/*
 * Records that a folder was renamed. Both paths must be resolved. If the folder has been renamed
 * before, `from` must be its origin.
 */
void pg_file_moves_add(PgFileMoves *moves, const char *from, const char *to);

/* Forgets the origin of `path`. Call it when that path is removed, renamed or made anew. */
void pg_file_moves_forget(PgFileMoves *moves, const char *path);

/*
 * Returns, as a new string, the path that `path` had before it or a folder above it was renamed.
 * Returns NULL if there was no such renaming.
 */
char *pg_file_moves_origin(const PgFileMoves *moves, const char *path);
