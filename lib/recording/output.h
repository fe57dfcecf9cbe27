/*
 * The file that a program writes for an output option, where "-" is standard output:
 *
 *     if (!pg_output_check(path, operands, error))
 *         return 2;
 *     g_auto(PgOutput) output = {0};
 *     if (!pg_output_open(&output, path, error))
 *         return 1;
 *     ... write to output.stream, without checking ...
 *     if (!pg_output_commit(&output, error))
 *         return 1;
 *
 * A regular file is created or replaced only by the commit, so a failure leaves the old one as it
 * was. A file of a valuable kind is replaced only by another of that kind (see file_kind.h).
 */
#pragma once

#include <stdio.h>

#include "lib/recording/file_kind.h"

typedef struct {
    /* The kind of file to write. Set it before opening, unless it is PG_FILE_OTHER. */
    PgFileKind kind;
    FILE *stream;

    char *name;           /* The output's name as the user gave it, for messages. */
    char *target;         /* The path with its links followed, or NULL if there is no draft. */
    char *draft;          /* The name of the draft that `stream` writes, if it has one. */
    gboolean is_nameless; /* The draft lies beside the target, and has no name yet. */
    gboolean is_copied;   /* The commit copies the draft into the target, and does not rename it. */
} PgOutput;

/*
 * Every program calls this first. It opens a stand-in, which can be neither read nor written, at
 * each standard descriptor that is closed. Otherwise a file could be opened there, and be taken for
 * a standard stream. A command that the program runs still finds those descriptors closed.
 */
void pg_hold_standard_fds(void);

/* Returns the descriptor that a path such as "-" or "/dev/fd/3" stands for, or -1 if none. */
int pg_output_descriptor(const char *path);

/*
 * Fails with a usage error if `path` is NULL or empty, or names a descriptor that is not open. It
 * also fails if `path` is the same file as one of `inputs`, under any name, "-" included.
 */
gboolean pg_output_check(const char *path, char *const *inputs, GError **error);

gboolean pg_output_open(PgOutput *output, const char *path, GError **error);

/* Puts the file in place and closes the stream. Fails if that, or any earlier write, failed. */
gboolean pg_output_commit(PgOutput *output, GError **error);

/* Releases what `output` holds, and discards whatever was written but not committed. */
void pg_output_clear(PgOutput *output);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PgOutput, pg_output_clear)

/* Opens an output of the kind PG_FILE_OTHER, writes `content` to it, and commits it. */
gboolean pg_output_save(const char *path, const GString *content, GError **error);
