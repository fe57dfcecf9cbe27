/* Replays a run's pages into the places that they would have under `pagein huge run`. */
#pragma once

#include "lib/analysis/huge/totals.h"
#include "lib/analysis/pass.h"

typedef struct PgHugeAdvice PgHugeAdvice;

/* The result of this analysis is a PgHugeAdvice. */
extern const PgAnalysis pg_huge_advice_analysis;

/*
 * Sets khugepaged's `max_ptes_none`. Call it before the replay. By default, khugepaged is taken to
 * fill any region.
 */
void pg_huge_advice_limit_refills(PgHugeAdvice *advice, uint32_t max_ptes_none);

/*
 * Returns a new array of the PgHugeArea that had a page in use, the largest first. The advice owns
 * the areas.
 */
GPtrArray *pg_huge_advice_areas(const PgHugeAdvice *advice);

/* Returns the memory that the areas took together. The advice owns the result. */
const PgHugeTotals *pg_huge_advice_totals(const PgHugeAdvice *advice);
