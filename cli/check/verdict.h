/*
 * Judges a span against its limits. A run that cannot show that they were kept has not kept them.
 */
#pragma once

#include "cli/reading.h"
#include "lib/analysis/span/span.h"

typedef enum {
    CLI_LIMIT_FAULTS,
    CLI_LIMIT_MAJOR,
    CLI_LIMIT_RESIDENT,
    CLI_LIMIT_COUNT
} CliLimitKind;

typedef struct {
    gboolean is_set;
    uint64_t limit;
    gboolean is_known; /* The run holds what `found` counts. */
    uint64_t found;
} CliLimit;

typedef struct {
    CliLimit limits[CLI_LIMIT_COUNT];
    /* This has a sentence for each reason why the run cannot show that the limits were kept. */
    GPtrArray *doubts;
    gboolean lacks_span; /* The first doubt says why the span is not known, and so comes first. */
    char *blind_spots;   /* These are the faults that the recorder never sees, or NULL. */
} CliVerdict;

/* Fills in the rest of a verdict whose limits are set. `failure` is NULL if the pass finished. */
void cli_verdict_reach(CliVerdict *verdict, const CliReading *reading, const PgSpan *span,
                       const GError *failure);
void cli_verdict_clear(CliVerdict *verdict);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CliVerdict, cli_verdict_clear)

static inline gboolean cli_limit_is_passed(const CliLimit *limit)
{
    return limit->is_set && limit->is_known && limit->found > limit->limit;
}

/* Returns a new sentence on why the check fails, or NULL if it does not. */
char *cli_verdict_failure(const CliVerdict *verdict);

/* Returns a new sentence on what a check that has passed could not see, or NULL if it saw all. */
char *cli_verdict_caveat(const CliVerdict *verdict);
