#include "lib/model/replay.h"

#include "lib/model/apply.h"
#include "lib/model/budget.h"
#include "lib/model/checkpoint/restore.h"
#include "lib/recording/batch_reader.h"

#define PREFETCHED_ITEMS 16

/* Items are decoded this many at a time, so that the replay can look ahead. */
#define GROUP_ITEMS 192

/* A model up to this size stays in the CPU's caches, so prefetching would only cost time. */
#define CACHED_BYTES (2u << 20)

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

static gboolean play_items(const PgItem *items, size_t count, gboolean restoring, PgModel *model,
                           const PgObserver *observer, GError **error)
{
    gboolean prefetches = model->used_bytes > CACHED_BYTES;
    model->observer = observer;
    const PgItem *item = items, *end = items + count;
    for (; item < end; item++) {
        if (prefetches && end - item > PREFETCHED_ITEMS)
            pg_model_prefetch(model, item + PREFETCHED_ITEMS);
        if (!pg_model_apply(model, item, error) ||
            (restoring && pg_item_note(item, PG_NOTE(SAVED_STATE)) &&
             !pg_restore_state(model, item, error)))
            break;
        model->step.next = item + 1 < end ? item + 1 : NULL;
        if (observer && observer->step)
            observer->step(observer->data, &model->step);
    }
    model->observer = NULL;
    return item == end;
}

gboolean pg_replay_items(const PgItem *items, size_t count, PgModel *model,
                         const PgObserver *observer, GError **error)
{
    return play_items(items, count, FALSE, model, observer, error);
}

static gboolean play(const Pagein__Frame *frame, PgBatchReader *reader, PgModel *model,
                     const PgObserver *observer, GError **error)
{
    gboolean restoring = frame->body_case == PG_FRAME(CHECKPOINT);
    gboolean played = TRUE;
    PgItem items[GROUP_ITEMS];
    for (size_t count = GROUP_ITEMS; played && reader && count == GROUP_ITEMS;) {
        for (count = 0; count < GROUP_ITEMS && pg_batch_reader_next(reader, &items[count]);)
            count++;
        played = play_items(items, count, restoring, model, restoring ? NULL : observer, error);
    }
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
