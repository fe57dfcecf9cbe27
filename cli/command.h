/* A subcommand of `pagein`, and what all of them need to read their arguments. */
#pragma once

#include "lib/recording/source.h"
#include "lib/report/document.h"

typedef struct CliCommand CliCommand;

struct CliCommand {
    const char *name;
    const char *operands;      /* The usage line shows this, as in "SOURCE...". */
    const char *summary;       /* `pagein --help` shows this one line. */
    const char *details;       /* This ends the command's own --help, and has examples. */
    gboolean runs_a_command;   /* If this is set, the options stop at the first operand. */
    gboolean needs_all_events; /* If this is set, --thread and --cause are refused. */
    gboolean reads_parts;      /* If this is set, it need not read all of a long run for a span. */
    /*
     * Runs the subcommand, whose name is argv[0], and returns the exit status. If it sets `error`,
     * the error decides the status instead.
     */
    int (*run)(const CliCommand *command, GStrv argv, GError **error);
};

/*
 * Parses `argv` as pg_options_parse() does. `options` may be NULL. If `connection` is not NULL,
 * --key-file and --insecure are accepted too, and fill it in. Returns the operands as a new list.
 * Returns NULL if an option is wrong, or if there are fewer operands than `min_count` or more than
 * `max_count`.
 */
GStrv cli_parse(const CliCommand *command, GStrv argv, const GOptionEntry *options,
                PgSourceOptions *connection, guint min_count, guint max_count, GError **error);

/* Works as cli_parse() does, but takes a NULL-terminated list of option tables. */
GStrv cli_parse_tables(const CliCommand *command, GStrv argv, const GOptionEntry *const *tables,
                       PgSourceOptions *connection, guint min_count, guint max_count,
                       GError **error);

/*
 * Is the whole of a command that has actions, each a command named "COMMAND ACTION". The list
 * `actions` ends with NULL, and `choice` names them in a message.
 */
int cli_run_action(const CliCommand *command, const CliCommand *const *actions, const char *choice,
                   GStrv argv, GError **error);

/* Returns a new document that is drawn on `out` as JSON, or else as text for its terminal. */
PgDocument *cli_document_new(gboolean json, FILE *out);
