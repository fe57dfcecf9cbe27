#include "server/store/checkpoint_maker.h"

#include "lib/model/checkpoint/series.h"
#include "lib/recording/frame.h"
#include "server/store/checkpoint_store.h"
#include "server/store/cursor.h"

/* A reader at the live end replays about this much after the last checkpoint, at most. */
#define INTERVAL_EVENTS 1000000
#define INTERVAL_BYTES (UINT64_C(4) << 20)

/* A maker that is far behind takes up to this many intervals at a time, to catch up sooner. */
#define MAX_STRIDE 8

#define MODEL_LIMIT_BYTES (UINT64_C(2) << 30)
#define DEFAULT_PAGE_SIZE 4096

struct CheckpointMaker {
    const Settings *settings;
    uint64_t run;
    PgCheckpointSeries *series;
    Cursor cursor;
    uint64_t stride;
    NewCheckpoint next;
};

static gboolean is_long(const Settings *settings, const RunTail *tail, uint64_t stride)
{
    uint64_t event_count = tail->event_count / stride;
    uint64_t size_bytes = tail->size_bytes / stride;
    /* A large state is saved less often, so that saving it is not most of the work. */
    if ((event_count >= INTERVAL_EVENTS || size_bytes >= INTERVAL_BYTES) &&
        size_bytes >= tail->checkpoint_bytes)
        return TRUE;
    return settings->max_size_bytes &&
           tail->size_bytes >=
               MAX(settings->max_size_bytes / CUTS_PER_LIMIT, tail->checkpoint_bytes);
}

gboolean checkpoint_is_due(const Settings *settings, const Run *run, uint64_t tail_start_ns)
{
    gboolean is_old = settings->max_age_s && !run->ended &&
                      run->updated_s > run->tail.since_s + settings->max_age_s / CUTS_PER_LIMIT &&
                      run->tail.size_bytes >= run->tail.checkpoint_bytes;
    gboolean is_slow =
        pg_checkpoint_is_due(run->last_time_ns - MIN(tail_start_ns, run->last_time_ns),
                             run->tail.size_bytes, run->tail.checkpoint_bytes);
    return run->batch_count > run->tail.after_batch &&
           (is_old || is_slow || is_long(settings, &run->tail, 1));
}

CheckpointMaker *checkpoint_maker_new(const Settings *settings, uint64_t run)
{
    CheckpointMaker *maker = g_new0(CheckpointMaker, 1);
    maker->settings = settings;
    maker->run = run;
    return maker;
}

void checkpoint_maker_free(CheckpointMaker *maker)
{
    g_clear_pointer(&maker->series, pg_series_free);
    g_clear_pointer(&maker->next.parts, g_ptr_array_unref);
    g_free(maker);
}

static gboolean replay(CheckpointMaker *maker, GBytes *encoded, GError **error)
{
    size_t size_bytes = g_bytes_get_size(encoded);
    if (size_bytes < PG_FRAME_HEAD_BYTES)
        return pg_fail(error, PG_ERROR_DAMAGED, "the store is damaged");
    g_autoptr(Pagein__Frame) frame = pg_frame_decode_bytes(encoded, error);
    if (!frame)
        return FALSE;
    if (frame->body_case == PG_FRAME(BATCH)) {
        maker->next.covered.size_bytes += size_bytes;
        maker->next.covered.event_count += frame->batch->event_count;
    }
    return pg_series_play(maker->series, frame, error);
}

static void start_model(CheckpointMaker *maker, Database *database, const Run *run)
{
    g_autoptr(Pagein__Frame) info = store_describe(database, run, FALSE);
    Pagein__RunHeader *header = info->run_info->header;
    if (!header->page_size)
        header->page_size = DEFAULT_PAGE_SIZE;
    maker->series = pg_series_new(header, MODEL_LIMIT_BYTES, "batches never reached the collector");
    maker->cursor = cursor_at_time(database, run, UINT64_MAX);
    maker->series->event_count = maker->cursor.events_before;
}

static gboolean fetch(CheckpointMaker *maker, Database *database, GPtrArray *frames, gboolean *more,
                      GError **error)
{
    Run run = store_find_run(database, maker->run, error);
    if (!run.run)
        return FALSE;
    if (!maker->series)
        start_model(maker, database, &run);
    maker->next.covered.checkpoint_bytes = run.tail.checkpoint_bytes;
    while (maker->stride < MAX_STRIDE &&
           is_long(maker->settings, &run.tail, 2 * maker->stride + 2) &&
           !maker->settings->max_size_bytes)
        maker->stride++;
    return cursor_read(&maker->cursor, database, &run, run.batch_count, frames, more, error);
}

gboolean checkpoint_maker_make(CheckpointMaker *maker, Database *database,
                               const atomic_bool *cancelled, GError **error)
{
    NewCheckpoint *next = &maker->next;
    next->covered = (RunTail){0};
    maker->stride = 1;
    for (gboolean more = TRUE; more;) {
        g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
        database_begin(database);
        gboolean fetched = fetch(maker, database, frames, &more, error);
        if (!database_end(database, fetched ? error : NULL) || !fetched)
            return FALSE;
        for (guint i = 0; i < frames->len; i++) {
            if (*cancelled)
                return pg_fail(error, PG_ERROR_CANCELLED, "the collector is stopping");
            if (!replay(maker, frames->pdata[i], error))
                return FALSE;
            if (next->covered.size_bytes &&
                (is_long(maker->settings, &next->covered, maker->stride) ||
                 pg_series_is_due(maker->series))) {
                maker->cursor.batch_count = maker->series->batch_count;
                more = FALSE;
                break;
            }
        }
    }
    if (!next->covered.size_bytes)
        return refuse(error, CAUSE(OTHER), "the run has no new batches");
    next->batch_count = maker->series->batch_count;
    next->event_count = maker->series->event_count;
    next->time_ns = maker->series->model->time_ns;
    next->parts = pg_series_save(maker->series, 0, error);
    next->size_bytes = maker->series->checkpoint_bytes;
    return next->parts != NULL;
}

size_t checkpoint_maker_size(const CheckpointMaker *maker)
{
    return maker->next.size_bytes;
}

Run checkpoint_maker_store(CheckpointMaker *maker, Database *database, GError **error)
{
    Run run = store_find_run(database, maker->run, error);
    if (run.run)
        checkpoint_store_add(database, maker->settings, &run, &maker->next, error);
    g_clear_pointer(&maker->next.parts, g_ptr_array_unref);
    return run;
}
