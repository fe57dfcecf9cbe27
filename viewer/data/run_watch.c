#include "viewer/data/run_watch.h"

#include "lib/net/run_list.h"

#define LISTED_RUNS 1000

struct RunWatch {
    char *host;
    PgSourceOptions options;
    GCancellable *stop;
    void (*listed)(GPtrArray *, void *);
    void *data;
};

typedef struct {
    RunWatch *watch;
    GPtrArray *runs;
} Delivery;

static void watch_clear(void *data)
{
    RunWatch *watch = data;
    g_object_unref(watch->stop);
    g_free(watch->host);
}

static gboolean deliver(void *data)
{
    g_autofree Delivery *delivery = data;
    if (!g_cancellable_is_cancelled(delivery->watch->stop))
        delivery->watch->listed(delivery->runs, delivery->watch->data);
    g_ptr_array_unref(delivery->runs);
    g_atomic_rc_box_release_full(delivery->watch, watch_clear);
    return G_SOURCE_REMOVE;
}

/* The open run, which uses the same collector, tells the user of any trouble. */
static void ignore_state(PgSourceState state G_GNUC_UNUSED, const char *message G_GNUC_UNUSED,
                         void *data G_GNUC_UNUSED)
{
}

static void *watch_runs(void *data)
{
    RunWatch *watch = data;
    GPollFD cancel = {.fd = -1};
    g_cancellable_make_pollfd(watch->stop, &cancel);
    watch->options.cancel = &cancel;
    do {
        g_autoptr(PgRunList) list =
            pg_run_list_open(watch->host, LISTED_RUNS, &watch->options, NULL);
        for (GPtrArray *runs; list && (runs = pg_run_list_next(list, NULL));) {
            Delivery delivery = {g_atomic_rc_box_acquire(watch), runs};
            g_idle_add(deliver, g_memdup2(&delivery, sizeof delivery));
        }
    } while (g_poll(&cancel, 1, 2000) == 0);
    g_cancellable_release_fd(watch->stop);
    g_atomic_rc_box_release_full(watch, watch_clear);
    return NULL;
}

RunWatch *run_watch_start(const char *host, const RunOptions *options,
                          void (*listed)(GPtrArray *runs, void *data), void *data)
{
    RunWatch *watch = g_atomic_rc_box_new0(RunWatch);
    watch->host = g_strdup(host);
    watch->options = (PgSourceOptions){.follow = TRUE,
                                       .key_file = g_intern_string(options->key_file),
                                       .insecure = options->insecure,
                                       .on_state = ignore_state};
    watch->stop = g_cancellable_new();
    watch->listed = listed;
    watch->data = data;
    g_thread_unref(g_thread_new("runs", watch_runs, g_atomic_rc_box_acquire(watch)));
    return watch;
}

void run_watch_stop(RunWatch *watch)
{
    g_cancellable_cancel(watch->stop);
    g_atomic_rc_box_release_full(watch, watch_clear);
}
