/* Replays a run's pages into the places that they would have under `pagein huge run`. */
#pragma once

#include "analysis/huge_totals.h"
#include "model/model.h"
#include "stream/item.h"

typedef struct PgHugeAdvice PgHugeAdvice;

PgHugeAdvice *pg_huge_advice_new(void);
void pg_huge_advice_free(PgHugeAdvice *advice);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgHugeAdvice, pg_huge_advice_free)

/* Sets khugepaged's `max_ptes_none`, before the replay. By default it fills any region. */
void pg_huge_advice_limit_refills(PgHugeAdvice *advice, uint32_t max_ptes_none);

/* A PgObserver's `item`, with the advice as its data. */
void pg_huge_advice_add(const PgModel *model, const PgItem *item, void *data);

/* A new list of borrowed PgArea: those with a page in use, the largest first. */
GPtrArray *pg_huge_advice_areas(const PgHugeAdvice *advice);

/* What the areas took together. The advice keeps it. */
const PgHugeTotals *pg_huge_advice_totals(const PgHugeAdvice *advice);
