/* A subcommand of `pagein`, and what all of them need to read their arguments. */
#pragma once

#include "lib/recording/source.h"
#include "lib/report/document.h"

typedef struct CliCommand CliCommand;

struct CliCommand {
    const char *name;
    const char *operands;    /* for the usage line, as "SOURCE..." */
    const char *summary;     /* one line, for `pagein --help` */
    const char *details;     /* ends its own --help, with examples */
    gboolean runs_a_command; /* its options stop at the first operand */
    /* Returns the exit status; with `error` set, the error decides it. argv[0] is the name. */
    int (*run)(const CliCommand *command, GStrv argv, GError **error);
};

/*
 * Reads `options`, which may be NULL, as pg_options_parse() does. If `connection` is not NULL, it
 * also takes --key-file and --insecure into that. Returns the operands, or NULL unless they number
 * from `min_count` to `max_count`.
 */
GStrv cli_parse(const CliCommand *command, GStrv argv, const GOptionEntry *options,
                PgSourceOptions *connection, guint min_count, guint max_count, GError **error);

/* Does the same with several tables of options, which end with NULL. */
GStrv cli_parse_tables(const CliCommand *command, GStrv argv, const GOptionEntry *const *tables,
                       PgSourceOptions *connection, guint min_count, guint max_count,
                       GError **error);

/* The path of another part of pagein, from this installation's prefix, as "bin/pagein-probe". */
char *cli_installed_path(const char *relative);

/* Returns a new document that is drawn on `out` as JSON, or else as text for its terminal. */
PgDocument *cli_document_new(gboolean json, FILE *out);
