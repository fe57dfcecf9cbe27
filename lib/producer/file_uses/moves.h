/* Remembers the folders that a run has renamed, since what it uses in one was there before. */
#pragma once

#include <glib.h>

typedef struct PgFileMoves PgFileMoves;

PgFileMoves *pg_file_moves_new(void);
void pg_file_moves_free(PgFileMoves *moves);

/* All paths are resolved. `from` is an origin, if the folder has been renamed before. */
void pg_file_moves_add(PgFileMoves *moves, const char *from, const char *to);

/* The path has been removed, renamed or made anew. */
void pg_file_moves_forget(PgFileMoves *moves, const char *path);

/* A new string: the path before any renaming of it or of a folder above. NULL if there was none. */
char *pg_file_moves_origin(const PgFileMoves *moves, const char *path);
