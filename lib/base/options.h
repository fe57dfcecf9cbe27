/* Reads a command line by tables of options, from which --help and the man pages are made too. */
#pragma once

#include <glib.h>

typedef struct {
    const char *name;        /* The name as the user types it, such as "pagein report". */
    const char *operands;    /* The end of the usage line, or NULL if there are no operands. */
    const char *summary;     /* The first line of the summary says what the program does. */
    const char *details;     /* The text that ends the help. It holds the examples. */
    gboolean runs_a_command; /* If this is set, the options stop at the first operand. */
} PgSyntax;

/*
 * Parses `argv`, and returns the operands as a new vector, or NULL if an option is wrong. The list
 * `tables` ends with NULL. Given --help or --version, this function prints the answer and exits. An
 * option that takes text should use G_OPTION_ARG_FILENAME, which leaves the bytes alone.
 */
GStrv pg_options_parse(const PgSyntax *syntax, const GOptionEntry *const *tables, char **argv,
                       GError **error);

/*
 * The build makes the manual by running each program with this hidden option. The answer is the
 * text of a GVariant: the operands, the summary, the details, and each option's letter, name, value
 * and description.
 */
#define PG_DESCRIBE "describe-options"
#define PG_DESCRIPTION_TYPE "(sssa(ysss))"

/* These are the options of every program that connects to a collector. */
#define PG_KEY_OPTIONS(file_arg, key_file, insecure)                                               \
    {"key-file", 0,        0,                                                                      \
     file_arg,   key_file, "The collector's key (default: from $XDG_CONFIG_HOME/pagein)",          \
     "FILE"},                                                                                      \
    {                                                                                              \
        "insecure", 0, 0, G_OPTION_ARG_NONE, insecure,                                             \
            "Use no key, with a collector that was started with --insecure", NULL                  \
    }
