/*
 * collector_fleet HOST PRODUCERS READERS EVENTS_PER_SECOND SECONDS
 *
 * Sends many runs at once, at the pace of a real producer's batches, while readers follow some of
 * them. Prints how long the batches took from their sending, so with their commit, to a reader.
 */
#include <inttypes.h>
#include <stdio.h>

#include "bench/collector_workload.h"
#include "lib/base/error.h"
#include "lib/net/remote_source.h"
#include "lib/net/upload.h"
#include "lib/producer/producer.h"
#include "lib/recording/frame.h"

#define BATCHES_PER_SECOND (1000 / PG_PRODUCER_LATENCY_MS)
#define FRAME_COUNT 4096

typedef struct {
    PgSource *source;
    GThread *thread;
    GArray *delays_ns;
    uint64_t event_count;
} Reader;

static void check(const GError *error)
{
    if (error)
        exit(pg_error_exit_status(error));
}

static void *follow(void *data)
{
    Reader *reader = data;
    GError *error = NULL;
    for (const Pagein__Frame *frame; (frame = pg_source_next(reader->source, &error));) {
        if (frame->body_case != PG_FRAME(BATCH))
            continue;
        uint64_t delay_ns = pg_clock_now_ns() - frame->batch->last_time_ns;
        g_array_append_val(reader->delays_ns, delay_ns);
        reader->event_count += frame->batch->event_count;
    }
    check(error);
    return NULL;
}

static void keep_batch(const Pagein__Batch *batch, void *frames)
{
    g_ptr_array_add(frames, pg_frame_copy(&PG_FRAME_OF(BATCH, batch, (Pagein__Batch *)batch)));
}

/* Every producer sends the same frames, made beforehand to leave the processors to the collector.
 */
static GPtrArray *make_frames(guint batch_count, guint events_per_batch)
{
    GPtrArray *frames = g_ptr_array_new_with_free_func((GDestroyNotify)pg_frame_free);
    g_autoptr(PgBatchWriter) writer = pg_batch_writer_new(keep_batch, frames);
    Workload *workload = workload_new(writer, FRAME_COUNT);
    for (guint batch = 0; batch < batch_count; batch++) {
        for (guint i = 0; i < events_per_batch; i++)
            workload_step(workload);
        pg_batch_writer_flush(writer);
    }
    workload_free(workload);
    Pagein__RunEnd end = pg_batch_writer_end(writer);
    g_ptr_array_add(frames, pg_frame_copy(&PG_FRAME_OF(END, end, &end)));
    return frames;
}

/* A batch carries the time at which it was due, so that a late sending counts as delay too. */
static void send_all(PgUpload *uploads, guint count, GPtrArray *frames)
{
    GError *error = NULL;
    uint64_t due_ns = pg_clock_now_ns();
    for (guint number = 0; number < frames->len; number++) {
        Pagein__Frame *frame = frames->pdata[number];
        for (guint i = 0; i < count; i++) {
            due_ns += UINT64_C(1000000000) / BATCHES_PER_SECOND / count;
            uint64_t now_ns = pg_clock_now_ns();
            if (now_ns < due_ns)
                g_usleep(MAX((due_ns - now_ns) / 1000, 1000));
            now_ns = pg_clock_now_ns();
            if (frame->body_case == PG_FRAME(BATCH))
                frame->batch->last_time_ns = MIN(due_ns, now_ns);
            if (pg_upload_send(&uploads[i], frame, &error))
                pg_upload_collect(&uploads[i], &error);
            check(error);
        }
    }
    for (guint i = 0; i < count; i++) {
        pg_upload_await(&uploads[i], &error);
        check(error);
        pg_upload_clear(&uploads[i]);
    }
}

static int compare(const void *left, const void *right)
{
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

static double percentile_ms(const GArray *sorted, double share)
{
    return (double)g_array_index(sorted, uint64_t, (guint)(share * (sorted->len - 1))) / 1e6;
}

int main(int argc, char **argv)
{
    GError *error = NULL;
    PgAddress address;
    if (argc != 6)
        pg_fail(&error, PG_ERROR_USAGE, "see the top of " __FILE__);
    else
        pg_address_parse(argv[1], &address, &error);
    check(error);
    guint producer_count = strtoul(argv[2], NULL, 10);
    guint reader_count = strtoul(argv[3], NULL, 10);
    g_autoptr(GPtrArray) frames = make_frames(strtoul(argv[5], NULL, 10) * BATCHES_PER_SECOND,
                                              strtoul(argv[4], NULL, 10) / BATCHES_PER_SECOND);

    PgConnectionTarget target = pg_connection_target(&address, PG_MAY_SEND, NULL);
    g_autofree PgUpload *uploads = g_new0(PgUpload, producer_count);
    for (guint i = 0; i < producer_count; i++) {
        Pagein__RunHeader header = workload_header();
        pg_upload_open(&uploads[i], &target, &header, &error);
        check(error);
    }
    g_autofree Reader *readers = g_new0(Reader, reader_count);
    for (guint i = 0; i < reader_count; i++) {
        g_autofree char *url =
            pg_url_new(&address, uploads[i * producer_count / reader_count].committed.run);
        readers[i].source = pg_source_open(url, &(PgSourceOptions){.follow = TRUE}, &error);
        check(error);
        readers[i].delays_ns = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        readers[i].thread = g_thread_new("reader", follow, &readers[i]);
    }
    send_all(uploads, producer_count, frames);

    g_autoptr(GArray) delays_ns = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    uint64_t event_count = 0;
    for (Reader *reader = readers; reader < readers + reader_count; reader++) {
        g_thread_join(reader->thread);
        g_array_append_vals(delays_ns, reader->delays_ns->data, reader->delays_ns->len);
        event_count += reader->event_count;
        g_array_unref(reader->delays_ns);
        pg_source_free(reader->source);
    }
    g_array_sort(delays_ns, compare);
    printf("{\"read_events\": %" PRIu64 ", \"p50_ms\": %f, \"p99_ms\": %f, \"max_ms\": %f}\n",
           event_count, percentile_ms(delays_ns, 0.5), percentile_ms(delays_ns, 0.99),
           percentile_ms(delays_ns, 1));
    return 0;
}
