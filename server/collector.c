/*
 * pagein-collector: stores the runs that producers send, and serves them to readers.
 *
 * One thread runs the event loop and owns every connection. Three workers touch the store: one
 * commits, one reads for clients that are behind, and one makes checkpoints. With --clickhouse a
 * fourth forwards. Only the workers that make checkpoints and that forward look inside a batch.
 */
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "lib/recording/output.h"
#include "server/forward/forwarder.h"
#include "server/forward/lag.h"
#include "server/metrics.h"
#include "server/net/connection.h"
#include "server/net/listener.h"
#include "server/options.h"
#include "server/store/backup.h"
#include "server/store/checkpointer.h"
#include "server/store/janitor.h"

#define TICK_US 200000

/* These descriptors are kept from clients, for the store, the listeners and the like. */
#define RESERVED_DESCRIPTORS 32

typedef struct {
    Server server;
    struct evconnlistener *listener;
    struct evconnlistener *metrics_listener;
    struct evhttp *metrics; /* owns its listener */
    Forwarder *forwarder;
    LagWatch *lag_watch;
    GPtrArray *events;
} Collector;

static void tick_all(const GQueue *connections)
{
    for (const GList *each = connections->head, *next; each; each = next) {
        next = each->next;
        connection_tick(each->data);
    }
}

static void on_tick(evutil_socket_t fd G_GNUC_UNUSED, short events G_GNUC_UNUSED, void *data)
{
    Collector *collector = data;
    Server *server = &collector->server;
    gate_refresh(server->gate);
    tick_all(&server->strangers);
    tick_all(&server->clients);
    janitor_tick(server->janitor);
    if (collector->forwarder) {
        forwarder_tick(collector->forwarder);
        lag_watch_tick(collector->lag_watch);
    }
    evconnlistener_enable(collector->listener);
    if (collector->metrics_listener)
        evconnlistener_enable(collector->metrics_listener);
}

static void on_stop(evutil_socket_t number G_GNUC_UNUSED, short events G_GNUC_UNUSED, void *data)
{
    event_base_loopbreak(((Collector *)data)->server.base);
}

static void watch(Collector *collector, int signal_number, event_callback_fn callback)
{
    struct event *event =
        event_new(collector->server.base, signal_number,
                  (signal_number < 0 ? 0 : EV_SIGNAL) | EV_PERSIST, callback, collector);
    event_add(event, signal_number < 0 ? &(struct timeval){.tv_usec = TICK_US} : NULL);
    g_ptr_array_add(collector->events, event);
}

static void fit_descriptors(Settings *settings)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    /* A third of the descriptors is left for clients that have not shown their key yet. */
    rlim_t room = (limit.rlim_max - MIN(limit.rlim_max, RESERVED_DESCRIPTORS)) / 3 * 2;
    if (room < settings->max_connections) {
        settings->max_connections = MAX(room, 1);
        pg_say("`ulimit -n` allows only %u connections", settings->max_connections);
    }
}

static gboolean start_forwarding(Collector *collector, const Options *options, GError **error)
{
    PgAddress address = options->advertised;
    if (!address.port) {
        g_autofree char *bound = listener_name(collector->listener);
        gboolean is_any = g_str_has_prefix(bound, "0.0.0.0:") || g_str_has_prefix(bound, "[::]:");
        g_autofree char *named = g_strconcat(g_get_host_name(), strrchr(bound, ':'), NULL);
        if (!pg_address_parse(is_any ? named : bound, &address, NULL))
            return pg_fail(error, PG_ERROR_FAILED,
                           "cannot tell readers where this collector is; say so with --advertise");
    }
    if (!(collector->forwarder = forwarder_new(&collector->server, &address, error)))
        return FALSE;
    collector->lag_watch = lag_watch_new(&collector->server);
    return TRUE;
}

static gboolean start(Collector *collector, const Options *options, GError **error)
{
    Server *server = &collector->server;
    server->settings = options->settings;
    server->store_path = folder_store_path(options->data_folder);
    server->hub = hub_new();
    if (!(server->base = event_base_new()))
        return pg_fail(error, PG_ERROR_IO, "cannot start libevent: %s", g_strerror(errno));
    watch(collector, SIGTERM, on_stop);
    watch(collector, SIGINT, on_stop);

    if (!(collector->listener = listener_bind(server->base, &options->listen, "--listen", error)) ||
        (options->has_metrics && !(collector->metrics_listener = listener_bind(
                                       server->base, &options->metrics, "--metrics", error))) ||
        !(server->folder = folder_claim(options->data_folder, error)) ||
        !(server->writer = worker_new(WORKER_WRITER, server->base, server->store_path, error)) ||
        !(server->reader = worker_new(WORKER_READER, server->base, server->store_path, error)) ||
        !(server->checkpointer = checkpointer_new(server, error)) ||
        !(server->gate = gate_new(options->key_folder, options->insecure, error)) ||
        (options->settings.forward.urls && !start_forwarding(collector, options, error)))
        return FALSE;

    server->janitor = janitor_new(server);
    listener_serve(collector->listener, server);
    if (collector->metrics_listener)
        collector->metrics = metrics_serve(collector->metrics_listener, server);
    watch(collector, -1, on_tick);
    return TRUE;
}

static void announce(Collector *collector)
{
    g_autofree char *name = listener_name(collector->listener);
    printf("listening on %s\n", name);
    fflush(stdout);
    if (collector->metrics) {
        g_autofree char *metrics = listener_name(collector->metrics_listener);
        pg_say("metrics on http://%s/metrics", metrics);
    }
    gate_announce(collector->server.gate);
    fit_descriptors(&collector->server.settings);
}

/*
 * Stops the collector. Frames that it has received are still committed, and their producers learn
 * of that when they connect again.
 */
static void stop(Collector *collector)
{
    Server *server = &collector->server;
    server->stopping = TRUE;
    g_clear_pointer(&collector->listener, evconnlistener_free);
    if (collector->metrics)
        evhttp_free(collector->metrics);
    else
        g_clear_pointer(&collector->metrics_listener, evconnlistener_free);
    while (server->strangers.length)
        connection_close(g_queue_peek_head(&server->strangers));
    while (server->clients.length)
        connection_close(g_queue_peek_head(&server->clients));

    if (collector->forwarder)
        forwarder_stop(collector->forwarder);
    if (server->checkpointer)
        checkpointer_stop(server->checkpointer);
    g_clear_pointer(&server->reader, worker_free);
    g_clear_pointer(&server->writer, worker_free);
    g_clear_pointer(&server->checkpointer, checkpointer_free);
    g_clear_pointer(&collector->forwarder, forwarder_free);
    g_free(collector->lag_watch);
    g_clear_pointer(&server->janitor, janitor_free);
    g_ptr_array_unref(collector->events);
    g_clear_pointer(&server->base, event_base_free);
    g_clear_pointer(&server->gate, gate_free);
    hub_free(server->hub);
    g_free(server->store_path);
    g_free(server->store_failure);
    g_clear_pointer(&server->folder, folder_free);
}

static void serve(const Options *options, GError **error)
{
    Collector collector = {.events = g_ptr_array_new_with_free_func((GDestroyNotify)event_free)};
    if (start(&collector, options, error)) {
        announce(&collector);
        event_base_dispatch(collector.server.base);
    }
    stop(&collector);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    pg_hold_standard_fds();
    setlocale(LC_CTYPE, "");
    g_set_prgname("pagein-collector");
    g_auto(Options) options = {0};
    g_autoptr(GError) error = NULL;
    if (!options_parse(&options, argv, &error)) {
        pg_say("%s; see `pagein-collector --help`", error->message);
        return 2;
    }

    umask(077);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (options.backup_path)
        backup_make(options.data_folder, options.key_folder, options.backup_path, &error);
    else if (options.restore_path)
        backup_restore(options.data_folder, options.restore_path, &error);
    else
        serve(&options, &error);
    return error ? pg_error_exit_status(error) : 0;
}
