#include "model/replay.h"

#include "model/budget.h"
#include "model/restore.h"
#include "stream/batch_reader.h"

/* A part counts if it follows those restored so far, and nothing has been played since. */
static gboolean takes_part(PgModel *model, const Pagein__Checkpoint *checkpoint)
{
    if (checkpoint->part < model->restored_part_count)
        model->past_checkpoints = TRUE;
    if (model->past_checkpoints)
        return FALSE;
    model->restored_part_count = checkpoint->part + 1;
    return TRUE;
}

/* NULL for a frame that has nothing to play, and with `damage` set for one that is unreadable. */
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

/* An analysis keeps sets of pages too, even of those that cost the model nothing. */
static void observe(PgModel *model, const PgItem *item, const PgObserver *observer)
{
    uint64_t before_bytes = pg_table_total_bytes();
    observer->item(model, item, observer->data);
    model->observer_bytes += (int64_t)(pg_table_total_bytes() - before_bytes);
}

static gboolean play(const Pagein__Frame *frame, PgBatchReader *reader, PgModel *model,
                     const PgObserver *observer, GError **error)
{
    gboolean restoring = frame->body_case == PG_FRAME(CHECKPOINT);
    gboolean observed = !restoring && observer && observer->item;
    for (PgItem item; reader && pg_batch_reader_next(reader, &item);) {
        if (!pg_model_apply(model, &item, error))
            return FALSE;
        if (observed)
            observe(model, &item, observer);
        if (restoring && item.kind == PG_KIND(NOTE) &&
            item.note->body_case == PG_NOTE(SAVED_STATE) && !pg_restore_state(model, &item, error))
            return FALSE;
    }
    return pg_budget_check(model, error);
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

gboolean pg_replay(PgSource *source, PgModel *model, const PgObserver *observer, GError **error)
{
    g_autoptr(GError) failure = NULL;
    for (const Pagein__Frame *frame; (frame = pg_source_next(source, &failure));) {
        g_autoptr(GError) damage = NULL;
        g_autoptr(PgBatchReader) reader = open_body(frame, model, &damage);
        if (damage)
            pg_source_reject_batch(source, damage);
        if (!play(frame, reader, model, observer, error)) {
            g_prefix_error(error, "cannot read %s: ", pg_source_name(source));
            return FALSE;
        }
        if (observer && observer->frame && !observer->frame(model, frame, observer->data))
            return TRUE;
    }
    if (!failure)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}
