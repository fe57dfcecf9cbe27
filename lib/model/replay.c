#include "lib/model/replay.h"

#include "lib/model/apply.h"
#include "lib/model/budget.h"
#include "lib/model/checkpoint/restore.h"
#include "lib/recording/batch_reader.h"

#define PREFETCHED_ITEMS 16

/*
 * Tells whether to restore a part of a checkpoint. The part must follow those that were restored so
 * far, and no batch may have been played yet.
 */
static gboolean takes_part(PgModel *model, const Pagein__Checkpoint *checkpoint)
{
    if (checkpoint->part < model->restored_part_count)
        model->past_checkpoints = TRUE;
    if (model->past_checkpoints)
        return FALSE;
    model->restored_part_count = checkpoint->part + 1;
    return TRUE;
}

/*
 * Returns a new reader of the frame's items, or NULL if the frame has nothing to play. If the frame
 * is unreadable, it returns NULL and sets `damage`.
 */
static PgBatchReader *open_body(const Pagein__Frame *frame, PgModel *model, GError **damage)
{
    ProtobufCBinaryData body;
    if (frame->body_case == PG_FRAME(BATCH)) {
        model->past_checkpoints = TRUE;
        body = frame->batch->body;
    } else if (frame->body_case == PG_FRAME(CHECKPOINT) && takes_part(model, frame->checkpoint)) {
        body = frame->checkpoint->body;
    } else {
        return NULL;
    }
    pg_budget_add_input(model, body);
    return pg_batch_reader_new(body, damage);
}

static inline gboolean play_item(const PgItem *item, const PgItem *next, PgModel *model,
                                 GError **error)
{
    if (!pg_model_apply(model, item, error))
        return FALSE;
    model->step.next = next;
    if (model->observer && model->observer->step)
        model->observer->step(model->observer->data, &model->step);
    return TRUE;
}

gboolean pg_replay_items(const PgItem *items, size_t count, PgModel *model,
                         const PgObserver *observer, GError **error)
{
    model->observer = observer;
    size_t done = 0;
    for (; done < count; done++) {
        if (done + PREFETCHED_ITEMS < count)
            pg_model_prefetch(model, &items[done + PREFETCHED_ITEMS]);
        if (!play_item(&items[done], done + 1 < count ? &items[done + 1] : NULL, model, error))
            break;
    }
    model->observer = NULL;
    return done == count;
}

static gboolean play(const Pagein__Frame *frame, PgBatchReader *reader, PgModel *model,
                     const PgObserver *observer, GError **error)
{
    gboolean restoring = frame->body_case == PG_FRAME(CHECKPOINT);
    model->observer = restoring ? NULL : observer;
    gboolean played = TRUE;
    for (PgItem item; played && reader && pg_batch_reader_next(reader, &item);)
        played = play_item(&item, NULL, model, error) &&
                 (!restoring || !pg_item_note(&item, PG_NOTE(SAVED_STATE)) ||
                  pg_restore_state(model, &item, error));
    model->observer = NULL;
    return played && (model->keeps_only_names || pg_budget_check(model, error));
}

gboolean pg_replay_frame(const Pagein__Frame *frame, PgModel *model, const PgObserver *observer,
                         GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(PgBatchReader) reader = open_body(frame, model, &failure);
    if (failure) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    return play(frame, reader, model, observer, error);
}

gboolean pg_replay(PgSource *source, PgModel *model, const PgObserver *observer, PgFairLock *lock,
                   GError **error)
{
    g_autoptr(GError) failure = NULL;
    gboolean goes_on = TRUE;
    for (const Pagein__Frame *frame; goes_on && (frame = pg_source_next(source, &failure));) {
        if (lock)
            pg_fair_lock(lock);
        g_autoptr(GError) damage = NULL;
        g_autoptr(PgBatchReader) reader = open_body(frame, model, &damage);
        if (damage)
            pg_source_reject_batch(source, damage);
        goes_on = play(frame, reader, model, observer, &failure) &&
                  (!observer || !observer->frame || observer->frame(observer->data, frame));
        g_prefix_error(&failure, "cannot read %s: ", pg_source_name(source));
        if (lock)
            pg_fair_unlock(lock);
    }
    if (!failure)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}
