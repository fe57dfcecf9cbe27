/*
 * Replays a run's pages into the places that they would have under `pagein huge run`: the break
 * aligned, malloc's mapped blocks packed into it, and other mappings aligned.
 */
#pragma once

#include "analysis/huge_area.h"

typedef struct PgHugeAdvice PgHugeAdvice;

PgHugeAdvice *pg_huge_advice_new(void);
void pg_huge_advice_free(PgHugeAdvice *advice);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgHugeAdvice, pg_huge_advice_free)

/* A PgObserver's `item`, with the advice as its data. */
void pg_huge_advice_add(const PgModel *model, const PgItem *item, void *data);

/* A new list of borrowed PgArea: those with a page in use, the largest first. */
GPtrArray *pg_huge_advice_areas(const PgHugeAdvice *advice);
