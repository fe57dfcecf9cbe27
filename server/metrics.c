#include "server/metrics.h"

#include <event2/buffer.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "server/net/roles.h"

#define TIMEOUT_S 10
#define MAX_REQUEST_BYTES 8192
#define PLAIN_TEXT "text/plain; charset=utf-8"
#define PROMETHEUS_TEXT "text/plain; version=0.0.4; charset=utf-8"

static void describe(struct evbuffer *text, const char *name, const char *help)
{
    evbuffer_add_printf(text, "# HELP pagein_%s %s\n# TYPE pagein_%s %s\n", name, help, name,
                        g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

static void add(struct evbuffer *text, const char *name, uint64_t value, const char *help)
{
    describe(text, name, help);
    evbuffer_add_printf(text, "pagein_%s %" PRIu64 "\n", name, value);
}

static uint64_t count_role(const Server *server, const Role *role)
{
    uint64_t count = 0;
    for (const GList *each = server->clients.head; each; each = each->next)
        count += ((const Connection *)each->data)->role == role;
    return count;
}

static uint64_t file_bytes(const char *path, const char *suffix)
{
    g_autofree char *whole = g_strconcat(path, suffix, NULL);
    struct stat status;
    return stat(whole, &status) == 0 ? status.st_size : 0;
}

static void add_refusals(struct evbuffer *text, const Totals *totals)
{
    describe(text, "refusals_total", "Connections that the collector ended.");
    for (int cause = 0; cause < CAUSE_COUNT; cause++) {
        g_autofree char *name = g_ascii_strdown(
            protobuf_c_enum_descriptor_get_value(&pagein__refusal__cause__descriptor, cause)->name,
            -1);
        evbuffer_add_printf(text, "pagein_refusals_total{cause=\"%s\"} %" PRIu64 "\n", name,
                            totals->refusals[cause]);
    }
}

static void add_forwarding(struct evbuffer *text, const Server *server)
{
    const Totals *totals = &server->totals;
    add(text, "forwarded_events_total", totals->forwarded_events,
        "Page events that ClickHouse took.");
    add(text, "forward_lag_events", server->lag.event_count, "Page events that wait for it.");
    add(text, "forward_lag_seconds", server->lag.age_s, "How long the oldest has waited.");
    add(text, "forward_dropped_events_total", totals->dropped_events,
        "Page events that retention dropped while they waited.");
    add(text, "forward_failures_total", totals->forward_failures, "Failed attempts to forward.");
    add(text, "forward_servers_up", server->shards_up, "ClickHouse servers that are in use.");
}

static void add_metrics(struct evbuffer *text, const Server *server)
{
    const Totals *totals = &server->totals;
    add(text, "connections", server->clients.length + server->strangers.length,
        "Open connections.");
    add(text, "producers", count_role(server, &ingest_role), "Connections that send a run.");
    add(text, "readers", count_role(server, &feed_role), "Connections that read a run.");
    add(text, "connections_total", totals->connections, "Connections accepted.");
    add_refusals(text, totals);
    add(text, "events_total", totals->events, "Page events committed.");
    add(text, "lost_events_total", totals->lost_events, "Page events that producers lost.");
    add(text, "batches_total", totals->batches, "Batches committed.");
    add(text, "committed_bytes_total", totals->bytes, "Bytes of batches committed.");
    add(text, "uncommitted_bytes", server->uncommitted_bytes, "Bytes that wait for a commit.");

    uint64_t commit_count;
    uint64_t commit_us;
    worker_totals(server->writer, &commit_count, &commit_us);
    add(text, "commits_total", commit_count, "Transactions of the writer.");
    describe(text, "commit_seconds_total", "Time that the writer spent in them.");
    evbuffer_add_printf(text, "pagein_commit_seconds_total %.6f\n", (double)commit_us / 1e6);

    add(text, "checkpoints_total", totals->checkpoints, "Checkpoints stored.");
    add(text, "checkpoint_failures_total", totals->checkpoint_failures,
        "Runs that get no more checkpoints.");
    add(text, "expired_runs_total", totals->expired_runs, "Runs that retention removed.");
    add(text, "store_bytes",
        file_bytes(server->store_path, "") + file_bytes(server->store_path, "-wal"),
        "Size of the store on disk.");
    add(text, "store_writable", !server->store_failure, "Whether the store can be written.");
    if (server->settings.forward.urls)
        add_forwarding(text, server);
}

/* libevent 2.1 would answer HEAD with the body, and without its length. */
static void reply(struct evhttp_request *request, int status, const char *type)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    struct evbuffer *body = evhttp_request_get_output_buffer(request);
    g_autofree char *length = g_strdup_printf("%zu", evbuffer_get_length(body));
    evhttp_add_header(headers, "Content-Type", type);
    evhttp_add_header(headers, "Content-Length", length);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD)
        evbuffer_drain(body, evbuffer_get_length(body));
    evhttp_send_reply(request, status, NULL, NULL);
}

static void reply_with_line(struct evhttp_request *request, int status, const char *line)
{
    evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n", line);
    reply(request, status, PLAIN_TEXT);
}

static void on_request(struct evhttp_request *request, void *data)
{
    const Server *server = data;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    g_autofree char *page = g_uri_unescape_string(path, NULL);
    gboolean wants_health = g_strcmp0(page, "/healthz") == 0;
    if (!wants_health && g_strcmp0(page, "/metrics") != 0) {
        reply_with_line(request, HTTP_NOTFOUND, "the pages are /metrics and /healthz");
    } else if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET, HEAD");
        reply_with_line(request, HTTP_BADMETHOD, "this page can only be read");
    } else if (wants_health) {
        reply_with_line(request, server->store_failure ? HTTP_SERVUNAVAIL : HTTP_OK,
                        server->store_failure ?: "ok");
    } else {
        add_metrics(evhttp_request_get_output_buffer(request), server);
        reply(request, HTTP_OK, PROMETHEUS_TEXT);
    }
}

struct evhttp *metrics_serve(struct evconnlistener *listener, Server *server)
{
    struct evhttp *http = evhttp_new(server->base);
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_POST |
                                         EVHTTP_REQ_PUT | EVHTTP_REQ_DELETE | EVHTTP_REQ_OPTIONS |
                                         EVHTTP_REQ_PATCH);
    evhttp_set_timeout(http, TIMEOUT_S);
    evhttp_set_max_headers_size(http, MAX_REQUEST_BYTES);
    evhttp_set_max_body_size(http, MAX_REQUEST_BYTES);
    evhttp_set_gencb(http, on_request, server);
    evhttp_bind_listener(http, listener);
    return http;
}
