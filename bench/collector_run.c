/*
 * collector_run make FILE EVENTS FRAMES   writes a recording of the workload
 * collector_run start|end SOURCE          reads from there, and prints a digest of the pages' state
 */
#include <inttypes.h>
#include <stdio.h>

#include "bench/collector_workload.h"
#include "bench/write_frames.h"
#include "lib/base/error.h"
#include "lib/model/apply.h"
#include "lib/model/replay.h"
#include "lib/net/remote_source.h"

static gboolean make(const char *path, uint64_t event_count, uint64_t frame_count, GError **error)
{
    g_autoptr(PgRecordingWriter) file = pg_recording_writer_new(path, error);
    if (!file)
        return FALSE;
    Pagein__RunHeader header = workload_header();
    write_frame(file, &PG_FRAME_OF(HEADER, header, &header));
    g_autoptr(PgBatchWriter) writer = pg_batch_writer_new(write_batch, file);
    Workload *workload = workload_new(writer, frame_count);
    for (uint64_t i = 0; i < event_count; i++)
        workload_step(workload);
    workload_free(workload);
    pg_batch_writer_flush(writer);
    Pagein__RunEnd end = pg_batch_writer_end(writer);
    write_frame(file, &PG_FRAME_OF(END, end, &end));
    return TRUE;
}

static uint64_t digest_of(const PgModel *model)
{
    uint64_t digest = 0;
    for (guint i = 0; i < model->processes->len; i++) {
        const PgProcess *process = model->processes->pdata[i];
        const PgPage *page;
        for (uint64_t index = 0; (page = pg_table_peek_next(process->pages, &index, UINT64_MAX));
             index++) {
            const uint64_t fields[] = {process->space, index,       page->state,
                                       page->location, page->order, page->event_count};
            for (size_t field = 0; field < G_N_ELEMENTS(fields); field++)
                digest = (digest ^ fields[field]) * UINT64_C(0x100000001b3);
        }
    }
    return digest;
}

static gboolean read_state(const char *name, uint64_t from_time_ns, GError **error)
{
    gint64 start_us = g_get_monotonic_time();
    g_autoptr(PgSource) source =
        pg_source_open(name, &(PgSourceOptions){.from_time_ns = from_time_ns}, error);
    if (!source)
        return FALSE;
    g_autoptr(PgModel) model = pg_model_new(pg_source_header(source));
    if (!pg_replay(source, model, NULL, NULL, error) || !pg_model_settle(model, error))
        return FALSE;
    double seconds = (double)(g_get_monotonic_time() - start_us) / 1e6;
    printf("{\"seconds\": %f, \"events\": %" PRIu64 ", \"replayed\": %" PRIu64
           ", \"digest\": %" PRIu64 "}\n",
           seconds, model->event_count, model->event_count - model->restored_event_count,
           digest_of(model));
    return TRUE;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    if (argc == 5 && g_str_equal(argv[1], "make"))
        make(argv[2], g_ascii_strtoull(argv[3], NULL, 10), g_ascii_strtoull(argv[4], NULL, 10),
             &error);
    else if (argc == 3)
        read_state(argv[2], g_str_equal(argv[1], "end") ? UINT64_MAX : 0, &error);
    else
        pg_fail(&error, PG_ERROR_USAGE, "see the top of " __FILE__);
    return error ? pg_error_exit_status(error) : 0;
}
