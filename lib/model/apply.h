/* Makes a model, and changes it. All else only reads it, through model.h. */
#pragma once

#include "lib/model/model.h"
#include "lib/recording/item.h"

/* Copies the header, fills in its facts, and makes its page size a power of two if it is not. */
PgModel *pg_model_new(const Pagein__RunHeader *header);

void pg_model_free(PgModel *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgModel, pg_model_free)

/*
 * Applies one item, and describes it in `step`. Readers call it through replay.h. It fails only
 * past the budget, since an item may refer to things that were lost with another batch.
 */
gboolean pg_model_apply(PgModel *model, const PgItem *item, GError **error);

/*
 * Fork and mremap take no time for each page, because the model puts that work off. This does it.
 * Call it before reading a process's `pages` or the owner of a frame or a slot; counts are right
 * without it. It fails, and leaves some pages out, only if they pass the budget.
 */
gboolean pg_model_settle(PgModel *model, GError **error);

/* Starts to load what an item will change, for a caller that knows it some items ahead. */
void pg_model_prefetch(const PgModel *model, const PgItem *item);
