/* How a checkpoint's SavedState changes the model. Only the replay calls this. */
#pragma once

#include "lib/model/model.h"
#include "lib/recording/item.h"

/* Follows pg_model_apply() for the same note. Whatever the note says, the model stays consistent,
 * and it fails only past the model's budget. */
gboolean pg_restore_state(PgModel *model, const PgItem *item, GError **error);
