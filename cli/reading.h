/*
 * How a subcommand reads a SOURCE:
 *
 *     g_auto(CliReading) reading = {0};
 *     if (!cli_reading_open(&reading, name, &options, error) ||
 *         !cli_reading_replay(&reading, &observer, error))
 *         return 1;
 *     ... print the results ...
 *     return cli_reading_finish(&reading);
 */
#pragma once

#include "analysis/names.h"
#include "model/gaps.h"
#include "model/replay.h"
#include "stream/facts.h"

typedef struct {
    PgSource *source;
    PgModel *model;
    GError *late_damage;
} CliReading;

/* Opens any kind of SOURCE, and makes its empty model. `options` may be NULL. */
gboolean cli_reading_open(CliReading *reading, const char *name, const PgSourceOptions *options,
                          GError **error);

/* As pg_replay(), but a source that ends in PG_ERROR_DAMAGED has results too, so that is kept. */
gboolean cli_reading_replay(CliReading *reading, const PgObserver *observer, GError **error);

/* As pg_run_require(): fails, with the way out, unless the run holds any of `facts`. */
gboolean cli_reading_require(const CliReading *reading, PgFacts facts, GError **error);

/* What is missing from the run, once it has been replayed. */
PgGaps cli_reading_gaps(const CliReading *reading);

/* What is damaged, as a new sentence; NULL if nothing. */
char *cli_reading_damage(const CliReading *reading);

/* Says each of the run's gaps. Returns 1 after damage, otherwise 0. */
int cli_reading_finish(const CliReading *reading);

/* Says which files were not used, being other builds than those recorded. */
void cli_reading_say_refusals(const PgNames *names);

/* Two entries for a command's options: --sysroot and --debug-dir. */
#define CLI_SEARCH_OPTIONS                                                                         \
    {"sysroot",                                                                                    \
     0,                                                                                            \
     G_OPTION_FLAG_FILENAME,                                                                       \
     G_OPTION_ARG_CALLBACK,                                                                        \
     cli_take_search_option,                                                                       \
     "Look for the recorded machine's files under this folder",                                    \
     "DIR"},                                                                                       \
    {                                                                                              \
        "debug-dir", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, cli_take_search_option,     \
            "Look for debug files in this folder too; may be repeated", "DIR"                      \
    }
gboolean cli_take_search_option(const char *option, const char *folder, void *data, GError **error);

void cli_reading_clear(CliReading *reading);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CliReading, cli_reading_clear)
