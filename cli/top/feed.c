#include "cli/top/feed.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/model/replay.h"

#define STOP_WAIT_US (500 * G_TIME_SPAN_MILLISECOND)

static void on_state(PgSourceState state, const char *message, void *data)
{
    CliFeed *feed = data;
    pg_fair_lock(&feed->lock);
    g_free(feed->trouble);
    feed->trouble = state == PG_SOURCE_CONNECTED ? NULL : g_strdup(message);
    pg_fair_unlock(&feed->lock);
}

static gboolean on_frame(void *data, const Pagein__Frame *frame)
{
    CliFeed *feed = data;
    feed->caught_up |= frame->body_case == PG_FRAME(CAUGHT_UP);
    feed->progress = pg_source_progress(feed->reading.source);
    GPollFD cancel = feed->cancel;
    feed->is_stopped = g_poll(&cancel, 1, 0) > 0;
    return !feed->is_stopped;
}

static void *follow(void *data)
{
    CliFeed *feed = data;
    g_autoptr(GError) failure = NULL;
    CliReading *reading = &feed->reading;
    gboolean played =
        pg_replay(reading->source, reading->model, &reading->pass->observer, &feed->lock, &failure);
    pg_fair_lock(&feed->lock);
    if (played && !feed->is_stopped)
        pg_pass_finish(reading->pass, &failure);
    g_auto(PgGaps) gaps = cli_reading_gaps(reading);
    g_free(feed->trouble);
    feed->trouble = g_strdup(failure ? failure->message : gaps.damage);
    if (!g_error_matches(failure, PG_ERROR, PG_ERROR_CANCELLED))
        feed->failure = g_steal_pointer(&failure);
    feed->finished = TRUE;
    g_cond_signal(&feed->done);
    pg_fair_unlock(&feed->lock);
    return NULL;
}

gboolean cli_feed_start(CliFeed *feed, const char *name, CliInput *input, GError **error)
{
    feed->cancel = (GPollFD){.fd = eventfd(0, EFD_CLOEXEC), .events = G_IO_IN};
    input->source.follow = TRUE;
    input->source.cancel = &feed->cancel;
    input->source.on_state = on_state;
    input->source.on_state_data = feed;
    if (!cli_reading_open(&feed->reading, name, input, error)) {
        cli_reading_clear(&feed->reading);
        g_free(feed->trouble);
        close(feed->cancel.fd);
        return FALSE;
    }
    static const PgAnalysis watch = {.frame = on_frame};
    feed->summary = pg_pass_add(feed->reading.pass, &pg_summary_analysis);
    feed->inquiry = pg_pass_add(feed->reading.pass, &pg_findings_analysis);
    pg_inquiry_name_source(feed->inquiry, pg_source_name(feed->reading.source));
    pg_pass_join(feed->reading.pass, &watch, feed);
    /* The new thread takes no signals, since the terminal's belong to the thread that draws. */
    feed->thread = pg_thread_new("feed", follow, feed, error);
    return feed->thread != NULL;
}

int cli_feed_finish(CliFeed *feed, GError **error)
{
    eventfd_write(feed->cancel.fd, 1);
    pg_fair_lock(&feed->lock);
    gint64 deadline = g_get_monotonic_time() + STOP_WAIT_US;
    while (!feed->finished)
        if (!g_cond_wait_until(&feed->done, &feed->lock.mutex, deadline))
            exit(0); /* Nothing can interrupt a read from a silent pipe. */
    pg_fair_unlock(&feed->lock);
    g_thread_join(feed->thread);

    int status = cli_reading_finish(&feed->reading);
    if (feed->failure)
        g_propagate_error(error, feed->failure);

    cli_reading_clear(&feed->reading);
    g_free(feed->trouble);
    close(feed->cancel.fd);
    return status;
}
