/*
 * Every reader replays a run through these functions. They play items into a model, and tell an
 * observer what each item changed (see step.h). Each function takes NULL for no observer.
 */
#pragma once

#include "lib/base/thread.h"
#include "lib/model/model.h"
#include "lib/recording/item.h"
#include "lib/recording/source.h"

/*
 * Plays a source to its end. Damage is no failure: what is intact is played, and
 * pg_source_damage() says what was not. Unless `lock` is NULL, it is held while a frame is played
 * and observed, but not while the next one is awaited.
 */
gboolean pg_replay(PgSource *source, PgModel *model, const PgObserver *observer, PgFairLock *lock,
                   GError **error);

/*
 * Plays one frame, whatever its kind. A batch that cannot be decoded changes nothing, and neither
 * does a checkpoint after the first checkpoint or batch.
 */
gboolean pg_replay_frame(const Pagein__Frame *frame, PgModel *model, const PgObserver *observer,
                         GError **error);

/* Plays items that have been decoded already. It fails only past the model's budget. */
gboolean pg_replay_items(const PgItem *items, size_t count, PgModel *model,
                         const PgObserver *observer, GError **error);
