/* Replays a run's pages into the places that they would have under `pagein huge run`. */
#pragma once

#include "lib/analysis/huge/totals.h"
#include "lib/analysis/pass.h"

typedef struct PgHugeAdvice PgHugeAdvice;

/* Its result is a PgHugeAdvice. */
extern const PgAnalysis pg_huge_advice_analysis;

/* Sets khugepaged's `max_ptes_none`, before the replay. By default it fills any region. */
void pg_huge_advice_limit_refills(PgHugeAdvice *advice, uint32_t max_ptes_none);

/* A new list of borrowed PgHugeArea: those with a page in use, the largest first. */
GPtrArray *pg_huge_advice_areas(const PgHugeAdvice *advice);

/* What the areas took together. The advice keeps it. */
const PgHugeTotals *pg_huge_advice_totals(const PgHugeAdvice *advice);
