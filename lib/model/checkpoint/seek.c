#include "lib/model/checkpoint/seek.h"

#include "lib/model/checkpoint/index.h"
#include "lib/model/checkpoint/series.h"
#include "lib/recording/bytes.h"
#include "lib/recording/file_source.h"

/* A search for a cancellation is a system call, so it is not made for every small batch. */
#define FRAMES_PER_CANCEL_CHECK 64

typedef struct {
    const Pagein__RunHeader *header;
    uint64_t time_ns;
    PgScanner *scanner;
    PgIndex *index;
    PgFileCheckpoint best;
} Seek;

/* Tells whether the way from the best checkpoint is twice as long as that between two should be. */
static gboolean is_far(const Seek *seek)
{
    uint64_t start_ns = seek->header->start_time_ns;
    uint64_t size_bytes = 0;
    for (guint i = 0; seek->best.parts && i < seek->best.parts->len; i++) {
        const Pagein__Frame *part = seek->best.parts->pdata[i];
        start_ns = part->checkpoint->time_ns;
        size_bytes += PG_FRAME_HEAD_BYTES + pagein__frame__get_packed_size(part);
    }
    uint64_t end = pg_search_time(seek->scanner, seek->time_ns);
    return pg_checkpoint_is_due((seek->time_ns - MIN(start_ns, seek->time_ns)) / 2,
                                (end - MIN(seek->best.offset, end)) / 2, size_bytes);
}

/* Tells whether a frame lies after the wanted time, or belongs to a run that was appended. */
static gboolean is_beyond(const Seek *seek, const Pagein__Frame *frame)
{
    if (frame->body_case == PG_FRAME(HEADER))
        return !pg_bytes_equal(frame->header->id, seek->header->id);
    if (frame->body_case == PG_FRAME(CHECKPOINT))
        return frame->checkpoint->time_ns > seek->time_ns;
    return frame->body_case != PG_FRAME(BATCH) || frame->batch->last_time_ns > seek->time_ns;
}

/*
 * Makes checkpoints from the best one on, up to the wanted time. If the run cannot be replayed, the
 * best one so far stands, and the reader that starts there meets the fault and reports it.
 */
static gboolean come_nearer(Seek *seek, GError **error)
{
    g_autoptr(PgCheckpointSeries) series = pg_series_new(seek->header, PG_MODEL_DEFAULT_LIMIT_BYTES,
                                                         "batches are missing from the file");
    for (guint i = 0; seek->best.parts && i < seek->best.parts->len; i++)
        if (!pg_series_play(series, seek->best.parts->pdata[i], NULL))
            return TRUE;
    pg_scanner_seek(seek->scanner, seek->best.offset);
    g_autoptr(GPtrArray) latest = NULL;
    uint64_t latest_offset = 0;
    for (uint64_t count = 0;; count++) {
        if (count % FRAMES_PER_CANCEL_CHECK == 0 && !pg_scanner_await(seek->scanner, -1, 0, error))
            return FALSE;
        g_autoptr(Pagein__Frame) frame = NULL;
        pg_scanner_find(seek->scanner, UINT64_MAX, &frame, NULL);
        if (!frame || is_beyond(seek, frame) || !pg_series_play(series, frame, NULL) ||
            series->model->time_ns > seek->time_ns)
            break;
        if (!pg_series_is_due(series))
            continue;
        GPtrArray *parts = pg_series_save(series, pg_scanner_position(seek->scanner), NULL);
        if (!parts)
            break;
        g_clear_pointer(&latest, g_ptr_array_unref);
        latest = parts;
        latest_offset = pg_scanner_position(seek->scanner);
        pg_index_add(seek->index, parts, series->checkpoint_ns);
    }
    GPtrArray *frames = latest ? pg_checkpoint_decode(latest, NULL) : NULL;
    if (frames) {
        pg_file_checkpoint_clear(&seek->best);
        seek->best = (PgFileCheckpoint){frames, latest_offset};
    }
    return TRUE;
}

PgSource *pg_file_source_seek(const char *path, const PgSourceOptions *options, GError **error)
{
    g_autoptr(PgSource) whole = pg_file_source_open(path, options, error);
    if (!whole || !options->from_time_ns)
        return g_steal_pointer(&whole);
    const Pagein__RunHeader *header = pg_source_header(whole);
    uint64_t last_ns = pg_source_last_time_ns(whole);
    if (!pg_run_is_long(header, last_ns) || !header->id.len)
        return g_steal_pointer(&whole);

    g_auto(PgScanner) scanner = {0};
    if (!pg_scanner_open(&scanner, path, options->cancel, error))
        return NULL;
    g_autoptr(PgIndex) index = pg_index_new(&scanner, header);
    Seek seek = {header, MIN(options->from_time_ns, last_ns), &scanner, index, {0}};
    seek.best = pg_index_find(index, &scanner, seek.time_ns);
    PgFileCheckpoint own =
        pg_search_checkpoint(&scanner, header->id, seek.time_ns, seek.best.offset);
    if (own.parts) {
        pg_file_checkpoint_clear(&seek.best);
        seek.best = own;
    }
    PgSource *source = !is_far(&seek) || come_nearer(&seek, error)
                           ? pg_file_source_open_at(path, options, &seek.best, error)
                           : NULL;
    pg_file_checkpoint_clear(&seek.best);
    return source;
}
