#include "cli/convert/saving.h"

#include "lib/base/error.h"
#include "lib/base/quantity.h"
#include "lib/model/checkpoint/series.h"
#include "lib/recording/frame.h"
#include "lib/recording/output.h"
#include "lib/recording/recording.h"

static gboolean write_frame(PgRecordingWriter *file, const Pagein__Frame *frame, GError **error)
{
    g_autoptr(GBytes) encoded = pg_frame_encode(frame);
    return pg_recording_writer_append(file, encoded, error);
}

/*
 * Plays a frame that has been written, and writes a checkpoint after it if one is due. A run that
 * cannot be replayed is still copied, so `*series` then becomes NULL.
 */
static gboolean write_checkpoint(PgRecordingWriter *file, PgCheckpointSeries **series,
                                 const Pagein__Frame *frame, const char *path, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GPtrArray) parts =
        pg_series_play(*series, frame, &failure) && pg_series_is_due(*series)
            ? pg_series_save(*series, 0, &failure)
            : NULL;
    if (failure) {
        pg_say("%s gets no more checkpoints, so readers must replay the rest of it: %s", path,
               failure->message);
        g_clear_pointer(series, pg_series_free);
    }
    for (guint i = 0; parts && i < parts->len; i++)
        if (!pg_recording_writer_append(file, parts->pdata[i], error))
            return FALSE;
    return TRUE;
}

/* Copies all that can be read into `file`, and then commits `output` unless that is NULL. */
static int copy(PgSource *source, PgRecordingWriter *file, PgOutput *output, const char *path,
                GError **error)
{
    Pagein__RunHeader header = *pg_source_header(source);
    if (!write_frame(file, &PG_FRAME_OF(HEADER, header, &header), error))
        return 1;
    /* Nobody knows yet how long a run will be if its copy grows with it. */
    g_autoptr(PgCheckpointSeries) series =
        !output || pg_run_is_long(&header, pg_source_last_time_ns(source))
            ? pg_series_new(&header, PG_MODEL_DEFAULT_LIMIT_BYTES,
                            "batches were missing when the run was copied")
            : NULL;
    gboolean ended = FALSE;
    uint64_t lost_count = 0;
    g_autoptr(GError) failure = NULL;
    for (const Pagein__Frame *frame; (frame = pg_source_next(source, &failure));) {
        ended = frame->body_case == PG_FRAME(END);
        lost_count += frame->body_case == PG_FRAME(BATCH) ? frame->batch->lost_count : 0;
        if (frame->body_case != PG_FRAME(CAUGHT_UP) && !write_frame(file, frame, error))
            return 1;
        if (series && !write_checkpoint(file, &series, frame, path, error))
            return 1;
    }
    if (failure && !g_error_matches(failure, PG_ERROR, PG_ERROR_DAMAGED)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return 1;
    }
    if (output && !pg_output_commit(output, error))
        return 1;
    g_autofree char *lost = pg_format_count(lost_count);
    if (lost_count)
        pg_say("%s lacks %s events that were never recorded; `pagein report` says why", path, lost);
    g_autofree char *damage = failure ? g_strdup(failure->message) : pg_source_damage(source);
    if (damage)
        pg_say("%s; %s holds what was read", damage, path);
    else if (!ended)
        pg_say("%s is still live, so %s holds it only up to now; --follow waits for its end",
               pg_source_name(source), path);
    return damage != NULL;
}

int cli_save_source(PgSource *source, const char *path, gboolean grows, GError **error)
{
    const char *name = g_str_equal(path, "-") ? "the copy" : path;
    if (grows) {
        g_autoptr(PgRecordingWriter) file = pg_recording_writer_new(path, error);
        return file ? copy(source, file, NULL, name, error) : 1;
    }
    g_auto(PgOutput) output = {.kind = PG_FILE_RECORDING};
    if (!pg_output_open(&output, path, error))
        return 1;
    g_autoptr(PgRecordingWriter) file =
        pg_recording_writer_new_on(fileno(output.stream), output.name, error);
    return file ? copy(source, file, &output, name, error) : 1;
}
