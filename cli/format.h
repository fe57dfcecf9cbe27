/* The options --format and --json, of the commands whose reports can be sent to someone. */
#pragma once

#include "cli/command.h"

/* All zeroes is text. */
typedef struct {
    char *name; /* This is the value of --format, or NULL. */
    gboolean json;
} CliFormat;

/* These are the two entries for a command's table of options. */
#define CLI_FORMAT_OPTIONS(format, json_help)                                                      \
    {"format",                                                                                     \
     0,                                                                                            \
     0,                                                                                            \
     G_OPTION_ARG_FILENAME,                                                                        \
     &(format)->name,                                                                              \
     "What to print; text is the default",                                                         \
     "text|json|markdown|html"},                                                                   \
    {                                                                                              \
        "json", 0, 0, G_OPTION_ARG_NONE, &(format)->json, json_help, NULL                          \
    }

/* Fails with a usage error if the format is unknown, or if the two options disagree. */
gboolean cli_format_check(const CliFormat *format, GError **error);

/* Tells whether a document in this format will show pictures. */
static inline gboolean cli_format_has_pictures(const CliFormat *format)
{
    return g_strcmp0(format->name, "html") == 0;
}

/*
 * Returns a new document on standard output, in a format that has been checked. `subject` names
 * what the command has read.
 */
PgDocument *cli_format_document(const CliFormat *format, const CliCommand *command,
                                const char *subject);

static inline void cli_format_clear(CliFormat *format)
{
    g_free(format->name);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CliFormat, cli_format_clear)
