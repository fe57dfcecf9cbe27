/*
 * Recognises the kinds of file that are valuable, because they are hard to get back. No output
 * replaces such a file with one of another kind, since that is far more often a slip of the hand
 * than a wish.
 */
#pragma once

#include <glib.h>

typedef enum {
    PG_FILE_OTHER,
    PG_FILE_RECORDING,
    PG_FILE_PERF_DATA,
    PG_FILE_PROGRAM, /* an ELF file, a static library or a script */
    PG_FILE_KEY,
    PG_FILE_DATABASE,
} PgFileKind;

/* Returns a file's kind. It is PG_FILE_OTHER if the file is missing, unreadable or not regular. */
PgFileKind pg_file_kind(const char *path);

/* Fails with a usage error if `path` is a file of any valuable kind other than `kind`. */
gboolean pg_file_check_replaceable(const char *path, PgFileKind kind, GError **error);

/*
 * Takes the lock that shows a recording to be growing, and holds it until `fd` is closed. Fails if
 * another process is writing the file, which the message calls `name`.
 */
gboolean pg_file_lock(int fd, const char *name, GError **error);
