#include "server/forward/lag.h"

#include <inttypes.h>

/*
 * The pause after a look at the lag is this many times as long as the look took. With many runs
 * waiting a look takes long, and the reader has clients to serve.
 */
#define PAUSE_PER_LOOK 20

struct LagWatch {
    Job job;
    Server *server;
    gint64 next_us;
    gboolean warned;

    /* The fields below belong to the job while it is under way. */
    Lag lag;
    gint64 look_us;
};

static void look_work(Job *job, Database *database)
{
    LagWatch *watch = (LagWatch *)job;
    gint64 start_us = g_get_monotonic_time();
    watch->lag = forward_progress_lag(database);
    watch->look_us = g_get_monotonic_time() - start_us;
}

static void look_done(Job *job)
{
    LagWatch *watch = (LagWatch *)job;
    const Settings *settings = &watch->server->settings;
    const Lag *lag = &watch->lag;
    g_autoptr(GError) error = g_steal_pointer(&job->error);
    watch->next_us = g_get_monotonic_time() + PAUSE_PER_LOOK * watch->look_us;
    if (error)
        return;
    watch->server->lag = *lag;
    gboolean is_old = settings->max_age_s && lag->age_s > settings->max_age_s / 2;
    gboolean is_large = settings->max_size_bytes && lag->size_bytes > settings->max_size_bytes / 2;
    if ((is_old || is_large) && !watch->warned)
        pg_say("%" PRIu64 " events wait for ClickHouse, and are past half of %s; retention will "
               "drop them unless forwarding catches up, or that limit is raised",
               lag->event_count, is_old ? "--max-age" : "--max-size");
    watch->warned = is_old || is_large;
}

LagWatch *lag_watch_new(Server *server)
{
    LagWatch *watch = g_new0(LagWatch, 1);
    watch->job = (Job){.work = look_work, .done = look_done};
    watch->server = server;
    lag_watch_tick(watch);
    return watch;
}

void lag_watch_tick(LagWatch *watch)
{
    if (g_get_monotonic_time() < watch->next_us)
        return;
    watch->next_us = G_MAXINT64;
    worker_submit(watch->server->reader, &watch->job);
}
