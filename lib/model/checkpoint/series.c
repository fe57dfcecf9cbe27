#include "lib/model/checkpoint/series.h"

#include "lib/model/apply.h"
#include "lib/model/budget.h"
#include "lib/model/checkpoint/checkpoint.h"
#include "lib/model/replay.h"
#include "lib/recording/bytes.h"
#include "lib/recording/frame.h"

/*
 * A model never forgets a process or a file, but a checkpoint does. So a model that has grown to
 * twice its restored size, plus this much, is made again from its next checkpoint.
 */
#define GROWTH_BYTES (UINT64_C(4) << 20)

static PgModel *new_model(const Pagein__RunHeader *header, uint64_t limit_bytes)
{
    PgModel *model = pg_model_new(header);
    if (!model->trusting)
        model->limit_bytes = limit_bytes;
    return model;
}

PgCheckpointSeries *pg_series_new(const Pagein__RunHeader *header, uint64_t limit_bytes,
                                  const char *gap_cause)
{
    PgCheckpointSeries *series = g_new(PgCheckpointSeries, 1);
    *series = (PgCheckpointSeries){.model = new_model(header, limit_bytes),
                                   .checkpoint_ns = header->start_time_ns ?: UINT64_MAX,
                                   .limit_bytes = limit_bytes,
                                   .gap_cause = gap_cause};
    return series;
}

void pg_series_free(PgCheckpointSeries *series)
{
    pg_model_free(series->model);
    g_free(series);
}

/* A reader that starts at the checkpoint must still learn what is missing before it. */
static gboolean note_loss(PgModel *model, uint64_t count, const char *cause, GError **error)
{
    Pagein__Loss loss = PAGEIN__LOSS__INIT;
    loss.count = count;
    loss.cause = pg_bytes_of(cause);
    PgItem item = {
        .kind = PG_KIND(NOTE), .time_ns = model->time_ns, .note = &PG_NOTE_OF(LOSS, loss, &loss)};
    return pg_replay_items(&item, 1, model, NULL, error);
}

static gboolean play_batch(PgCheckpointSeries *series, const Pagein__Frame *frame, GError **error)
{
    const Pagein__Batch *batch = frame->batch;
    if (batch->number > series->batch_count + 1 &&
        !note_loss(series->model,
                   batch->events_before - MIN(series->event_count, batch->events_before),
                   series->gap_cause, error))
        return FALSE;
    series->batch_count = batch->number;
    series->event_count = batch->events_before + batch->event_count;
    series->span_bytes += PG_FRAME_HEAD_BYTES + pagein__frame__get_packed_size(frame);
    return pg_replay_frame(frame, series->model, NULL, NULL) ||
           (pg_budget_check(series->model, error) &&
            note_loss(series->model, batch->event_count, "a batch was unreadable", error));
}

static gboolean play_part(PgCheckpointSeries *series, const Pagein__Frame *frame, GError **error)
{
    if (!pg_replay_frame(frame, series->model, NULL, error))
        return FALSE;
    series->batch_count = frame->checkpoint->batch_count;
    series->event_count = MAX(series->event_count, frame->checkpoint->event_count);
    series->checkpoint_ns = frame->checkpoint->time_ns;
    series->checkpoint_bytes += PG_FRAME_HEAD_BYTES + pagein__frame__get_packed_size(frame);
    series->fresh_bytes = series->model->used_bytes;
    return TRUE;
}

gboolean pg_series_play(PgCheckpointSeries *series, const Pagein__Frame *frame, GError **error)
{
    if (frame->body_case == PG_FRAME(BATCH))
        return frame->batch->number <= series->batch_count || play_batch(series, frame, error);
    return frame->body_case != PG_FRAME(CHECKPOINT) || series->model->past_checkpoints ||
           play_part(series, frame, error);
}

gboolean pg_series_is_due(const PgCheckpointSeries *series)
{
    uint64_t time_ns = series->model->time_ns;
    return pg_checkpoint_is_due(time_ns - MIN(series->checkpoint_ns, time_ns), series->span_bytes,
                                series->checkpoint_bytes);
}

GPtrArray *pg_checkpoint_decode(const GPtrArray *parts, GError **error)
{
    g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func((GDestroyNotify)pg_frame_free);
    for (guint i = 0; i < parts->len; i++) {
        Pagein__Frame *frame = pg_frame_decode_bytes(parts->pdata[i], error);
        if (!frame)
            return NULL;
        g_ptr_array_add(frames, frame);
    }
    return g_steal_pointer(&frames);
}

static gboolean renew_model(PgCheckpointSeries *series, const GPtrArray *parts, GError **error)
{
    PgModel *model = new_model(series->model->header, series->limit_bytes);
    pg_model_free(series->model);
    series->model = model;
    g_autoptr(GPtrArray) frames = pg_checkpoint_decode(parts, error);
    for (guint i = 0; frames && i < frames->len; i++)
        if (!pg_replay_frame(frames->pdata[i], model, NULL, error))
            return FALSE;
    model->past_checkpoints = TRUE;
    series->fresh_bytes = model->used_bytes;
    return frames != NULL;
}

GPtrArray *pg_series_save(PgCheckpointSeries *series, uint64_t file_offset, GError **error)
{
    Pagein__Checkpoint place = {.batch_count = series->batch_count,
                                .event_count = series->event_count,
                                .file_offset = file_offset};
    g_autoptr(GPtrArray) parts = pg_checkpoint_save(series->model, &place, error);
    if (!parts)
        return NULL;
    series->checkpoint_ns = series->model->time_ns;
    series->checkpoint_bytes = series->span_bytes = 0;
    for (guint i = 0; i < parts->len; i++)
        series->checkpoint_bytes += g_bytes_get_size(parts->pdata[i]);
    /* What living processes hold would come back whole, so its growth is no reason to start anew.
     */
    uint64_t past_bytes = series->model->used_bytes - pg_model_live_page_bytes(series->model);
    if (past_bytes > 2 * series->fresh_bytes + GROWTH_BYTES && !renew_model(series, parts, error))
        return NULL;
    return g_steal_pointer(&parts);
}
