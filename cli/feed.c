#include "feed.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "stream/error.h"

#define STOP_WAIT_US (500 * G_TIME_SPAN_MILLISECOND)

void cli_feed_lock(CliFeed *feed)
{
    g_mutex_lock(&feed->queue);
    g_mutex_lock(&feed->lock);
    g_mutex_unlock(&feed->queue);
}

void cli_feed_unlock(CliFeed *feed)
{
    g_mutex_unlock(&feed->lock);
}

static void on_state(PgSourceState state, const char *message, void *data)
{
    CliFeed *feed = data;
    cli_feed_lock(feed);
    g_free(feed->trouble);
    feed->trouble = state == PG_SOURCE_CONNECTED ? NULL : g_strdup(message);
    cli_feed_unlock(feed);
}

static void play(CliFeed *feed, const Pagein__Frame *frame, GError **error)
{
    cli_feed_lock(feed);
    PgObserver observer = {.item = pg_summary_add, .data = feed->summary};
    if (!pg_replay_frame(frame, feed->reading.model, &observer, error) &&
        !g_error_matches(*error, PG_ERROR, PG_ERROR_LIMIT)) {
        pg_source_reject_batch(feed->reading.source, *error);
        g_clear_error(error);
    }
    feed->caught_up |= frame->body_case == PG_FRAME(CAUGHT_UP);
    feed->progress = pg_source_progress(feed->reading.source);
    cli_feed_unlock(feed);
}

static void *follow(void *data)
{
    CliFeed *feed = data;
    /* The terminal's signals belong to the thread that draws. */
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);

    g_autoptr(GError) failure = NULL;
    GPollFD cancel = feed->cancel;
    for (const Pagein__Frame *frame; !failure && g_poll(&cancel, 1, 0) <= 0 &&
                                     (frame = pg_source_next(feed->reading.source, &failure));)
        play(feed, frame, &failure);

    cli_feed_lock(feed);
    g_free(feed->trouble);
    feed->trouble = failure ? g_strdup(failure->message) : cli_reading_damage(&feed->reading);
    if (!g_error_matches(failure, PG_ERROR, PG_ERROR_CANCELLED))
        feed->failure = g_steal_pointer(&failure);
    feed->finished = TRUE;
    g_cond_signal(&feed->done);
    cli_feed_unlock(feed);
    return NULL;
}

gboolean cli_feed_start(CliFeed *feed, const char *name, PgSourceOptions options, GError **error)
{
    feed->cancel = (GPollFD){.fd = eventfd(0, EFD_CLOEXEC), .events = G_IO_IN};
    options.follow = TRUE;
    options.cancel = &feed->cancel;
    options.on_state = on_state;
    options.on_state_data = feed;
    if (!cli_reading_open(&feed->reading, name, &options, error)) {
        g_free(feed->trouble);
        close(feed->cancel.fd);
        return FALSE;
    }
    feed->summary = pg_summary_new(feed->reading.model, NULL);
    feed->thread = g_thread_new("feed", follow, feed);
    return TRUE;
}

int cli_feed_finish(CliFeed *feed, GError **error)
{
    eventfd_write(feed->cancel.fd, 1);
    cli_feed_lock(feed);
    gint64 deadline = g_get_monotonic_time() + STOP_WAIT_US;
    while (!feed->finished)
        if (!g_cond_wait_until(&feed->done, &feed->lock, deadline))
            exit(0); /* nothing can interrupt a read from a silent pipe */
    cli_feed_unlock(feed);
    g_thread_join(feed->thread);

    int status = cli_reading_finish(&feed->reading);
    if (feed->failure)
        g_propagate_error(error, feed->failure);
    pg_summary_free(feed->summary);
    cli_reading_clear(&feed->reading);
    g_free(feed->trouble);
    close(feed->cancel.fd);
    return status;
}
