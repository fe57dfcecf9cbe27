/* Writes a made-up recording, and exits on failure. write_batch() suits a PgBatchWriter. */
#pragma once

#include "lib/base/error.h"
#include "lib/recording/frame.h"
#include "lib/recording/recording.h"

static inline void write_frame(PgRecordingWriter *file, const Pagein__Frame *frame)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) encoded = pg_frame_encode(frame);
    if (!pg_recording_writer_append(file, encoded, &error))
        exit(pg_error_exit_status(error));
}

static inline void write_batch(const Pagein__Batch *batch, void *file)
{
    write_frame(file, &PG_FRAME_OF(BATCH, batch, (Pagein__Batch *)batch));
}
