/* Makes a model, and changes it. All other code only reads the model, through model.h. */
#pragma once

#include "lib/model/model.h"
#include "lib/recording/item.h"

/*
 * Returns a new model, which has its own copy of the header. In that copy, the facts are filled in,
 * and the page size is made a power of two if it is not one.
 */
PgModel *pg_model_new(const Pagein__RunHeader *header);

void pg_model_free(PgModel *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgModel, pg_model_free)

/*
 * Applies one item, and describes it in the model's `step`. Readers call this through replay.h. It
 * fails only when the budget is spent. An item that refers to something unknown is no failure,
 * since that thing may have been lost with another batch.
 */
gboolean pg_model_apply(PgModel *model, const PgItem *item, GError **error);

/*
 * Does the work for each page that the model puts off at a fork or an mremap. Call it before
 * reading a process's `pages`, or the owner of a frame or a slot. Counts are right without it. It
 * fails, and leaves some pages out, only if the pages pass the budget.
 */
gboolean pg_model_settle(PgModel *model, GError **error);

/*
 * Starts to load into the processor's cache what an item will change. It is for a caller that knows
 * the item some items ahead.
 */
void pg_model_prefetch(const PgModel *model, const PgItem *item);
