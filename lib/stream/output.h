/*
 * The file that a subcommand writes for -o, where "-" is standard output:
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
 * A regular file is replaced only by the commit, so a failure leaves the old one as it was.
 */
#pragma once

#include <glib.h>
#include <stdio.h>

typedef struct {
    FILE *stream;
    char *name;   /* as the user gave it */
    char *target; /* the file behind its links */
    char *draft;  /* where `stream` goes until the commit; NULL if straight to the target, or: */
    gboolean is_nameless; /* it goes to a file that has no name yet */
} PgOutput;

/* A usage error if `path` is NULL or empty, or is one of `inputs` under any name, "-" included. */
gboolean pg_output_check(const char *path, char *const *inputs, GError **error);

gboolean pg_output_open(PgOutput *output, const char *path, GError **error);

/* Closes the stream, and fails if any write to it did. */
gboolean pg_output_commit(PgOutput *output, GError **error);

/* Discards what was not committed. */
void pg_output_clear(PgOutput *output);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PgOutput, pg_output_clear)

/* Opens, writes and commits. */
gboolean pg_output_save(const char *path, const GString *content, GError **error);
