/* The options of every command that analyses a SOURCE: where it is, and which part of it counts. */
#pragma once

#include "cli/command.h"
#include "lib/analysis/filter.h"

/* All zeroes reads the whole of a source, with the default key. */
typedef struct {
    PgSourceOptions source;
    PgFilter *filter; /* It is NULL if no filter was given. */
    GStrv words;      /* These are the options that made the filter, such as "--pid" and "12". */
    char *from;       /* These two are as they were typed, or NULL. */
    char *until;
    /* Of a long run, only the part around the span is read. --read-all takes this back. */
    gboolean reads_part;
    /* A command may set this to a further moment that it looks at, which the reading then places.
     */
    PgMoment *at;
} CliInput;

void cli_input_clear(CliInput *input);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CliInput, cli_input_clear)

/* Does as cli_parse(), and also takes the filters, the key and the places of debug files. */
GStrv cli_parse_sources(const CliCommand *command, GStrv argv, const GOptionEntry *options,
                        CliInput *input, guint min_count, guint max_count, GError **error);

/* These are --sysroot and --debug-dir, for a command that takes no filters. */
extern const GOptionEntry cli_search_options[];
