/*
 * How a subcommand reads a SOURCE:
 *
 *     g_auto(CliReading) reading = {0};
 *     if (!cli_reading_open(&reading, name, &input, error))
 *         return 1;
 *     PgModules *modules = cli_reading_analyse(&reading, &pg_modules_analysis, error);
 *     if (!modules)
 *         return 1;
 *     ... print the results ...
 *     return cli_reading_finish(&reading);
 */
#pragma once

#include "cli/excerpt.h"
#include "cli/filters.h"
#include "lib/analysis/pass.h"
#include "lib/model/gaps.h"

typedef struct {
    const CliInput *input;
    PgSource *source;
    PgModel *model;
    PgPass *pass;
    GError *late_damage;
    CliExcerpt excerpt;
    /* A command may set this caveat, on a part of its results that it leaves out. */
    char *omission;
    /* It is no surprise if the filters leave no event, so nothing is said. */
    gboolean may_be_empty;
    /* The results themselves say what a counted run lacks, so no caveat does. */
    gboolean explains_counting;
} CliReading;

/*
 * Opens any kind of SOURCE, and makes its empty model and its pass. It fails if the run cannot
 * have what the filters ask for. It borrows `input`, which may be NULL for the whole of a file.
 * If the input allows it, a long run is read only around the span (see excerpt.h).
 */
gboolean cli_reading_open(CliReading *reading, const char *name, const CliInput *input,
                          GError **error);

/* Fails unless the run holds any of `facts`. The message says how to record them. */
gboolean cli_reading_require(const CliReading *reading, PgFacts facts, GError **error);

/* Replays the run, and finishes the pass. A source that ends in damage has results too. */
gboolean cli_reading_replay(CliReading *reading, GError **error);

/* Adds an analysis, replays the run, and returns the result, or NULL on failure. */
void *cli_reading_analyse(CliReading *reading, const PgAnalysis *analysis, GError **error);

/* Returns what is missing from the run. Call it after the replay. */
PgGaps cli_reading_gaps(const CliReading *reading);

/* Puts what cli_reading_finish() says into a document, for a reader who sees only that. */
void cli_reading_put_caveats(const CliReading *reading, PgDocument *document);

/* Says each of the run's gaps, and which files were the wrong builds. Returns 1 after damage. */
int cli_reading_finish(const CliReading *reading);

void cli_reading_clear(CliReading *reading);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CliReading, cli_reading_clear)

/* Analyses a run that is open, and puts the results into `document`. */
typedef gboolean (*CliReport)(CliReading *reading, PgDocument *document, GError **error);

/* Is the whole of a command that takes one SOURCE, the filters and --json. Returns its status. */
int cli_run_report(const CliCommand *command, GStrv argv, const char *json_help, CliReport report,
                   GError **error);
