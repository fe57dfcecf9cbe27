/*
 * Which part of a long run a command reads for --from and --until. It starts at a checkpoint some
 * time before the span, and stops soon after it. lib/recording/long_run.h has the figures.
 */
#pragma once

#include "cli/filters.h"
#include "lib/analysis/pass.h"

/* All zeroes reads the whole run. */
typedef struct {
    uint64_t from_ns;  /* Reading starts at the last checkpoint up to this time, unless it is 0. */
    gboolean may_stop; /* Reading may stop after the span, once it has also passed `at_ns`. */
    uint64_t at_ns;
    const PgPass *pass;
} CliExcerpt;

/* Chooses the part to read. `filter` is the input's, with its times placed in this run. */
CliExcerpt cli_excerpt_choose(const CliInput *input, const PgFilter *filter, const PgModel *model);

/* Makes the pass's replay stop where the excerpt ends. The pass borrows `excerpt`. */
void cli_excerpt_join(CliExcerpt *excerpt, PgPass *pass);

/* Tells whether the replay began at a checkpoint by choice, and not because retention cut there. */
gboolean cli_excerpt_has_skipped(const CliExcerpt *excerpt, const PgModel *model);

/* Returns a new sentence on what was not read and what follows from that, or NULL if all was. */
char *cli_excerpt_describe(const CliExcerpt *excerpt, const PgModel *model, const char *source);
