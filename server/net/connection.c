#include "server/net/connection.h"

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <unistd.h>

#include "lib/recording/frame.h"
#include "server/net/admission.h"

#define REQUEST_US (10 * G_TIME_SPAN_SECOND)
#define LARGE_FRAME_US (5 * G_TIME_SPAN_MINUTE)
#define GOODBYE_US (5 * G_TIME_SPAN_SECOND)
#define PING_US (2 * G_TIME_SPAN_SECOND)

#define MAX_STRANGERS 1024
#define MAX_HELLO_BYTES 4096
#define LARGE_FRAME_BYTES (128u << 10)
#define MAX_PARTIAL_BYTES (96u << 20)
#define OUTPUT_ROOM_BYTES (128u << 10)

Connection *connection_ref(Connection *connection)
{
    return g_rc_box_acquire(connection);
}

static void connection_clear(void *data)
{
    Connection *connection = data;
    if (connection->state && connection->role->free)
        connection->role->free(connection);
    g_clear_pointer(&connection->digests, g_byte_array_unref);
    g_free(connection->peer);
}

void connection_unref(Connection *connection)
{
    g_rc_box_release_full(connection, connection_clear);
}

static void release_partial(Connection *connection)
{
    connection->server->partial_bytes -= connection->partial_bytes;
    connection->partial_bytes = 0;
}

void connection_close(Connection *connection)
{
    Server *server = connection->server;
    if (!connection->stream)
        return;
    release_partial(connection);
    g_queue_unlink(connection->digests ? &server->clients : &server->strangers, &connection->entry);
    g_clear_pointer(&connection->stream, bufferevent_free);
    connection_unref(connection);
}

/* Returns whether frames may still reach the client. If they cannot, sending drops them. */
static gboolean connection_is_open(const Connection *connection)
{
    return connection->stream && !connection->ending;
}

static size_t output_bytes(const Connection *connection)
{
    return evbuffer_get_length(bufferevent_get_output(connection->stream));
}

gboolean connection_has_room(const Connection *connection)
{
    return connection_is_open(connection) && output_bytes(connection) <= OUTPUT_ROOM_BYTES;
}

void connection_send_encoded(Connection *connection, GBytes *frame)
{
    if (!connection_is_open(connection))
        return;
    bufferevent_write(connection->stream, g_bytes_get_data(frame, NULL), g_bytes_get_size(frame));
    connection->sent_us = g_get_monotonic_time();
}

void connection_send(Connection *connection, const Pagein__Frame *frame)
{
    g_autoptr(GBytes) encoded = pg_frame_encode(frame);
    connection_send_encoded(connection, encoded);
}

/*
 * Input is read and dropped until the client hangs up. Closing with unread input would reset the
 * connection, and the client might never see the last frames.
 */
void connection_finish(Connection *connection)
{
    if (!connection_is_open(connection))
        return;
    release_partial(connection);
    connection->ending = TRUE;
    connection->deadline_us = 0;
    bufferevent_setwatermark(connection->stream, EV_READ, 0, 0);
    bufferevent_enable(connection->stream, EV_READ);
}

void connection_refuse(Connection *connection, const GError *error)
{
    if (!connection_is_open(connection))
        return;
    Pagein__Refusal refusal = PAGEIN__REFUSAL__INIT;
    refusal.cause = refusal_cause(error);
    refusal.message = error->message;
    connection->server->totals.refusals[refusal.cause]++;
    if (refusal.cause != CAUSE(NO_SUCH_RUN) &&
        !(refusal.cause == CAUSE(STORE) && connection->server->store_failure))
        server_log(connection->server, "refused %s: %s", connection->peer, error->message);
    connection_send(connection, &PG_FRAME_OF(REFUSAL, refusal, &refusal));
    connection_finish(connection);
    connection->deadline_us = g_get_monotonic_time() + GOODBYE_US;
}

/*
 * Reserves memory for a large frame that has not all arrived, or fails if too much is reserved.
 * Without this limit, many large frames at once could take any amount of memory.
 */
static gboolean await_rest(Connection *connection, size_t size_bytes, GError **error)
{
    Server *server = connection->server;
    if (size_bytes <= LARGE_FRAME_BYTES || connection->partial_bytes)
        return TRUE;
    if (server->partial_bytes + size_bytes > MAX_PARTIAL_BYTES)
        return refuse(error, CAUSE(BUSY), "the collector is receiving too many large frames");
    server->partial_bytes += connection->partial_bytes = size_bytes;
    if (connection->role)
        connection->deadline_us = g_get_monotonic_time() + LARGE_FRAME_US;
    return TRUE;
}

/*
 * Returns the next frame, still encoded, for the caller to free. Returns NULL if the frame has not
 * all arrived, or on failure.
 */
static GBytes *take_frame(Connection *connection, GError **error)
{
    struct evbuffer *input = bufferevent_get_input(connection->stream);
    uint8_t head[PG_FRAME_HEAD_BYTES];
    if (evbuffer_copyout(input, head, sizeof head) != sizeof head)
        return NULL;
    size_t size_bytes = pg_frame_size(head, error);
    if (!connection->digests && size_bytes > MAX_HELLO_BYTES) {
        refuse(error, CAUSE(LIMIT), "a first frame of %zu bytes passes the limit of %d", size_bytes,
               MAX_HELLO_BYTES);
        return NULL;
    }
    if (!size_bytes)
        return NULL;
    if (evbuffer_get_length(input) < size_bytes) {
        await_rest(connection, size_bytes, error);
        return NULL;
    }
    release_partial(connection);
    uint8_t *data = g_malloc(size_bytes);
    evbuffer_remove(input, data, size_bytes);
    return g_bytes_new_take(data, size_bytes);
}

static gboolean handle_frame(Connection *connection, GBytes *encoded, GError **error)
{
    g_autoptr(Pagein__Frame) frame = pg_frame_decode_bytes(encoded, error);
    if (!frame)
        return FALSE;
    if (!connection->digests)
        return admission_greet(connection, frame, error);
    if (frame->body_case == PG_FRAME(PING))
        return TRUE;
    connection->deadline_us = 0;
    if (!connection->role)
        return admission_start(connection, frame, encoded, error);
    if (frame->body_case == PG_FRAME(_NOT_SET))
        return TRUE;
    return connection->role->receive
               ? connection->role->receive(connection, frame, encoded, error)
               : refuse(error, CAUSE(MALFORMED), "a connection takes only one request");
}

static void on_readable(struct bufferevent *stream, void *data)
{
    g_autoptr(Connection) connection = connection_ref(data);
    g_autoptr(GError) error = NULL;
    while (connection_is_open(connection) && !connection->paused) {
        g_autoptr(GBytes) encoded = take_frame(connection, &error);
        if (!encoded || !handle_frame(connection, encoded, &error))
            break;
    }
    if (error)
        connection_refuse(connection, error);
    if (connection->stream && connection->ending)
        evbuffer_drain(bufferevent_get_input(stream), SIZE_MAX);
}

void connection_pause(Connection *connection)
{
    connection->paused = TRUE;
    if (connection_is_open(connection))
        bufferevent_disable(connection->stream, EV_READ);
}

void connection_unpause(Connection *connection)
{
    if (!connection->paused || !connection_is_open(connection))
        return;
    connection->paused = FALSE;
    bufferevent_enable(connection->stream, EV_READ);
    on_readable(connection->stream, connection);
}

static void on_writable(struct bufferevent *stream, void *data)
{
    Connection *connection = data;
    if (!connection->ending) {
        if (connection->role && connection->role->resume && connection_has_room(connection))
            connection->role->resume(connection);
    } else if (output_bytes(connection) == 0) {
        SSL_shutdown(bufferevent_openssl_get_ssl(stream));
        ERR_clear_error();
        connection->deadline_us = g_get_monotonic_time() + GOODBYE_US;
    }
}

static void on_event(struct bufferevent *stream G_GNUC_UNUSED, short events, void *data)
{
    if (events & (BEV_EVENT_EOF | BEV_EVENT_ERROR))
        connection_close(data);
}

void connection_accept(Server *server, int fd, const char *peer)
{
    /* The oldest stranger is closed, so that idle ones cannot keep out a client that is prompt. */
    if (server->strangers.length >=
        MIN(MAX_STRANGERS, MAX(server->settings.max_connections / 2, 8)))
        connection_close(g_queue_peek_head(&server->strangers));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    SSL *ssl = SSL_new(gate_tls(server->gate));
    struct bufferevent *stream =
        ssl ? bufferevent_openssl_socket_new(server->base, fd, ssl, BUFFEREVENT_SSL_ACCEPTING,
                                             BEV_OPT_CLOSE_ON_FREE)
            : NULL;
    if (!stream) {
        close(fd);
        return;
    }
    Connection *connection = g_rc_box_new0(Connection);
    connection->server = server;
    connection->stream = stream;
    connection->peer = g_strdup(peer);
    connection->entry.data = connection;
    connection->deadline_us = g_get_monotonic_time() + REQUEST_US;
    g_queue_push_tail_link(&server->strangers, &connection->entry);
    server->totals.connections++;
    bufferevent_setcb(stream, on_readable, on_writable, on_event, connection);
    bufferevent_setwatermark(stream, EV_WRITE, OUTPUT_ROOM_BYTES, 0);
    bufferevent_enable(stream, EV_READ | EV_WRITE);
}

void connection_tick(Connection *connection)
{
    gint64 now_us = g_get_monotonic_time();
    gboolean is_late = connection->deadline_us && now_us > connection->deadline_us;
    if (is_late && (connection->ending || !connection->digests)) {
        connection->server->totals.refusals[CAUSE(LIMIT)] += !connection->ending;
        connection_close(connection);
        return;
    }
    if (connection->ending || !connection->digests)
        return;

    g_autoptr(GError) error = NULL;
    if (is_late)
        refuse(&error, CAUSE(LIMIT), "a frame did not arrive within the time limit");
    if (error || !admission_check(connection, &error)) {
        connection_refuse(connection, error);
        return;
    }
    if (now_us - connection->sent_us >= PING_US && output_bytes(connection) == 0) {
        Pagein__Ping ping = PAGEIN__PING__INIT;
        connection_send(connection, &PG_FRAME_OF(PING, ping, &ping));
    }
    on_writable(connection->stream, connection);
}
