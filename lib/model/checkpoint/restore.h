/* How a checkpoint's SavedState changes the model. Only the replay calls this. */
#pragma once

#include "lib/model/model.h"
#include "lib/recording/item.h"

/*
 * Applies a SavedState note. Call it after pg_model_apply() for the same item. Whatever the note
 * says, the model stays consistent. The function fails only when the model's budget is spent.
 */
gboolean pg_restore_state(PgModel *model, const PgItem *item, GError **error);
