#include "lib/import/made_run.h"

#include "lib/recording/bounds.h"
#include "lib/recording/facts.h"
#include "lib/recording/frame.h"

static void queue_batch(const Pagein__Batch *batch, void *data)
{
    PgMadeRun *run = data;
    g_queue_push_tail(&run->frames,
                      pg_frame_copy(&PG_FRAME_OF(BATCH, batch, (Pagein__Batch *)batch)));
}

void pg_made_run_init(PgMadeRun *run)
{
    *run = (PgMadeRun){pg_batch_writer_new(queue_batch, run), G_QUEUE_INIT};
}

void pg_made_run_clear(PgMadeRun *run)
{
    g_queue_clear_full(&run->frames, (GDestroyNotify)pg_frame_free);
    pg_batch_writer_free(run->writer);
}

void pg_made_run_begin(PgMadeRun *run, Pagein__RunHeader header)
{
    guint32 id[PG_RUN_ID_BYTES / sizeof(guint32)];
    for (size_t i = 0; i < G_N_ELEMENTS(id); i++)
        id[i] = g_random_int();
    header.id = (ProtobufCBinaryData){sizeof id, (uint8_t *)id};
    header.facts = pg_run_facts(&header);
    g_queue_push_tail(&run->frames, pg_frame_copy(&PG_FRAME_OF(HEADER, header, &header)));
}

void pg_made_run_finish(PgMadeRun *run, gboolean is_whole)
{
    pg_batch_writer_flush(run->writer);
    Pagein__RunEnd end = pg_batch_writer_end(run->writer);
    if (is_whole)
        g_queue_push_tail(&run->frames, pg_frame_copy(&PG_FRAME_OF(END, end, &end)));
}
