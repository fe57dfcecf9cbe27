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
    PgFileKind kind; /* what will be written; set it before opening, unless it is PG_FILE_OTHER */
    FILE *stream;

    char *name;           /* as the user gave it */
    char *target;         /* the file behind its links; NULL if `stream` goes straight to it */
    char *draft;          /* the name under which `stream` waits for the commit, if it has one */
    gboolean is_nameless; /* `stream` waits beside the target, in a file that has no name yet */
    gboolean is_copied;   /* `stream` waits elsewhere, and the commit copies it into the target */
} PgOutput;

/*
 * Every program calls this first. It puts a stand-in, which can be neither read nor written, at
 * each standard descriptor that is closed, so that no file is opened there and taken for it. A
 * command that the program runs finds them closed still.
 */
void pg_hold_standard_fds(void);

/* The descriptor that `path` stands for, as "-" and "/dev/fd/3" do; -1 for any other path. */
int pg_output_descriptor(const char *path);

/* A usage error if `path` is NULL or empty, or is one of `inputs` under any name, "-" included. */
gboolean pg_output_check(const char *path, char *const *inputs, GError **error);

gboolean pg_output_open(PgOutput *output, const char *path, GError **error);

/* Closes the stream, and fails if any write to it did. */
gboolean pg_output_commit(PgOutput *output, GError **error);

/* Discards what was not committed. */
void pg_output_clear(PgOutput *output);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PgOutput, pg_output_clear)

/* Opens, writes and commits an output of PG_FILE_OTHER. */
gboolean pg_output_save(const char *path, const GString *content, GError **error);
