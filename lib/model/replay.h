/* Plays a source into a model, and lets an observer see each item in the state of its moment. */
#pragma once

#include "model/model.h"
#include "stream/source.h"

/* Any member may be NULL. */
typedef struct {
    /* Called once the model has applied the item; not for the items of a checkpoint. */
    void (*item)(const PgModel *model, const PgItem *item, void *data);
    /* Called after each frame and its items. FALSE stops the replay, which then succeeds. */
    gboolean (*frame)(const PgModel *model, const Pagein__Frame *frame, void *data);
    void *data;
} PgObserver;

/*
 * Reads to the end. Damage is no failure: what is intact is played, and pg_source_damage() says
 * what was not. `observer` may be NULL.
 */
gboolean pg_replay(PgSource *source, PgModel *model, const PgObserver *observer, GError **error);

/*
 * Plays one frame, whatever its kind. A batch that cannot be decoded changes nothing, and neither
 * does a checkpoint after the first checkpoint or batch.
 */
gboolean pg_replay_frame(const Pagein__Frame *frame, PgModel *model, const PgObserver *observer,
                         GError **error);
