/*
 * Chooses the options of `pagein huge run` that pay for a run. Gains and costs are weighed over the
 * areas that are alive at the same time.
 */
#pragma once

#include "lib/analysis/huge/advice.h"
#include "lib/analysis/huge/area.h"

typedef struct {
    PgVerdict verdict;   /* The verdict on the whole run. It is never PG_VERDICT_COPIED. */
    PgHugeGroups groups; /* The groups to cover, or if nothing pays, those that `peak` describes. */
    PgHugeLoad peak;     /* The peak of `groups` together. */
} PgHugeChoice;

/* Returns the choice for a run. `areas` is the array that pg_huge_advice_areas() returned. */
PgHugeChoice pg_huge_choose(const PgHugeAdvice *advice, const GPtrArray *areas);
