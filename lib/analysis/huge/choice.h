/* Which of the options of `pagein huge run` pay for a run, weighed over what is alive together. */
#pragma once

#include "lib/analysis/huge/advice.h"
#include "lib/analysis/huge/area.h"

typedef struct {
    PgVerdict verdict;   /* for the whole run; never PG_VERDICT_COPIED */
    PgHugeGroups groups; /* those to cover; or, if nothing pays, those that the figures are of */
    PgHugeLoad peak;     /* of those groups together */
} PgHugeChoice;

/* `areas` is the list of pg_huge_advice_areas(). */
PgHugeChoice pg_huge_choose(const PgHugeAdvice *advice, const GPtrArray *areas);
