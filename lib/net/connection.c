#include "lib/net/connection.h"

#include <string.h>

#include "lib/base/error.h"
#include "lib/net/dial.h"
#include "lib/net/tls.h"
#include "lib/recording/bounds.h"
#include "lib/recording/facts.h"
#include "lib/recording/frame.h"

/* A collector pings every two seconds, so this much silence means that the connection is dead. */
#define SILENCE_US (7 * G_TIME_SPAN_SECOND)
#define READ_BYTES (1u << 14)

struct PgConnection {
    PgTls *tls;
    GPollFD cancel;
    GByteArray *input;
    size_t used_bytes; /* This many bytes at the start of `input` have been consumed. */
    gint64 heard_us;
};

PgConnectionTarget pg_connection_target(const PgAddress *address, PgRights rights,
                                        const PgSourceOptions *options)
{
    PgConnectionTarget target = {.address = *address, .rights = rights, .cancel.fd = -1};
    if (options) {
        target.key_file = g_intern_string(options->key_file);
        target.insecure = options->insecure;
        if (options->cancel)
            target.cancel = *options->cancel;
    }
    return target;
}

void pg_connection_free(PgConnection *connection)
{
    g_clear_pointer(&connection->tls, pg_tls_free);
    g_byte_array_unref(connection->input);
    g_free(connection);
}

/* Reads once, without waiting. Returns the number of bytes read, or -1 on failure. */
static gssize fill(PgConnection *connection, GError **error)
{
    g_byte_array_remove_range(connection->input, 0, connection->used_bytes);
    connection->used_bytes = 0;
    guint start = connection->input->len;
    g_byte_array_set_size(connection->input, start + READ_BYTES);
    gssize got = pg_tls_read(connection->tls, connection->input->data + start, READ_BYTES, error);
    g_byte_array_set_size(connection->input, start + MAX(got, 0));
    if (got > 0)
        connection->heard_us = g_get_monotonic_time();
    return got;
}

static void fail_as_refused(const Pagein__Refusal *refusal, GError **error)
{
    gboolean passing = refusal->cause == PAGEIN__REFUSAL__CAUSE__STORE ||
                       refusal->cause == PAGEIN__REFUSAL__CAUSE__BUSY;
    gboolean is_of_version = refusal->cause == PAGEIN__REFUSAL__CAUSE__VERSION;
    pg_fail(error,
            passing         ? PG_ERROR_NETWORK
            : is_of_version ? PG_ERROR_VERSION
                            : PG_ERROR_REFUSED,
            "%.1000s", refusal->message);
}

Pagein__Frame *pg_connection_try_receive(PgConnection *connection, GError **error)
{
    for (;;) {
        size_t available = connection->input->len - connection->used_bytes;
        size_t size_bytes = PG_FRAME_HEAD_BYTES;
        if (available >= size_bytes &&
            !(size_bytes = pg_frame_size(connection->input->data + connection->used_bytes, error)))
            return NULL;
        if (available < size_bytes) {
            if (fill(connection, error) <= 0)
                return NULL;
            continue;
        }
        g_autoptr(Pagein__Frame) frame =
            pg_frame_decode(connection->input->data + connection->used_bytes, size_bytes, error);
        if (!frame)
            return NULL;
        connection->used_bytes += size_bytes;
        if (frame->body_case == PG_FRAME(REFUSAL)) {
            fail_as_refused(frame->refusal, error);
            return NULL;
        }
        if (frame->body_case != PG_FRAME(PING) && frame->body_case != PG_FRAME(_NOT_SET))
            return g_steal_pointer(&frame);
    }
}

gboolean pg_connection_wait(PgConnection *connection, int wake_fd, GError **error)
{
    GPollFD fds[] = {pg_tls_poll(connection->tls), {.fd = wake_fd, .events = G_IO_IN}};
    gint64 deadline_us = connection->heard_us + SILENCE_US;
    if (!pg_await(fds, G_N_ELEMENTS(fds), deadline_us, &connection->cancel, error))
        return FALSE;
    return fds[0].revents || g_get_monotonic_time() < deadline_us ||
           pg_fail(error, PG_ERROR_NETWORK, "it does not answer");
}

Pagein__Frame *pg_connection_receive(PgConnection *connection, GError **error)
{
    /* A collector that always has more to send must not keep a reader from cancelling. */
    if (connection->cancel.fd >= 0 && g_poll(&connection->cancel, 1, 0) > 0) {
        pg_fail(error, PG_ERROR_CANCELLED, "the wait was cancelled");
        return NULL;
    }
    /* The time that the caller spent elsewhere is not the collector's silence. */
    connection->heard_us = g_get_monotonic_time();
    g_autoptr(GError) failure = NULL;
    Pagein__Frame *frame;
    while (!(frame = pg_connection_try_receive(connection, &failure)) && !failure &&
           pg_connection_wait(connection, -1, &failure)) {
    }
    if (failure)
        g_propagate_error(error, g_steal_pointer(&failure));
    return frame;
}

Pagein__Frame *pg_connection_expect(PgConnection *connection, Pagein__Frame__BodyCase kind,
                                    GError **error)
{
    g_autoptr(Pagein__Frame) frame = pg_connection_receive(connection, error);
    if (frame && frame->body_case != kind) {
        pg_fail(error, PG_ERROR_DAMAGED, "it sent a frame of kind %d in place of one of kind %d",
                frame->body_case, kind);
        return NULL;
    }
    return g_steal_pointer(&frame);
}

/* This also reads while it waits, because pings tell a slow collector from one that is gone. */
static gboolean wait_to_write(PgConnection *connection, GError **error)
{
    GPollFD ready = pg_tls_poll(connection->tls);
    ready.events |= G_IO_IN;
    if (!pg_await(&ready, 1, connection->heard_us + SILENCE_US, &connection->cancel, error))
        return FALSE;
    if (connection->input->len > PG_MAX_FRAME_BYTES)
        return pg_fail(error, PG_ERROR_NETWORK, "it talks and does not listen");
    return fill(connection, error) >= 0;
}

/* A collector that hung up may have said why. If so, its reason replaces `failure`. */
static gboolean fail_to_send(PgConnection *connection, GError *failure, GError **error)
{
    g_autoptr(GError) last_word = NULL;
    if (g_error_matches(failure, PG_ERROR, PG_ERROR_NETWORK))
        for (Pagein__Frame *frame; (frame = pg_connection_try_receive(connection, &last_word));)
            pg_frame_free(frame);
    if (last_word) {
        g_error_free(failure);
        failure = g_steal_pointer(&last_word);
    }
    g_propagate_error(error, failure);
    return FALSE;
}

gboolean pg_connection_send(PgConnection *connection, const Pagein__Frame *frame, GError **error)
{
    g_autoptr(GBytes) encoded = pg_frame_encode(frame);
    gsize size_bytes;
    const uint8_t *data = g_bytes_get_data(encoded, &size_bytes);
    for (size_t done = 0; done < size_bytes;) {
        GError *failure = NULL;
        gssize sent = pg_tls_write(connection->tls, data + done, size_bytes - done, &failure);
        if (sent < 0 || (sent == 0 && !wait_to_write(connection, &failure)))
            return fail_to_send(connection, failure, error);
        done += sent;
    }
    return TRUE;
}

static GArray *choose_keys(const PgConnectionTarget *target, const PgKey *given, const uint8_t *pin,
                           GError **error)
{
    if (!target->insecure && !given)
        return pg_key_find(pin, target->rights, error);
    if (given && memcmp(given->pin, pin, PG_KEY_BYTES) != 0) {
        pg_fail(error, PG_ERROR_REFUSED,
                "it is not the collector that the key %s belongs to; use one of its own keys",
                target->key_file);
        return NULL;
    }
    GArray *keys = g_array_new(FALSE, FALSE, sizeof(PgKey));
    return given ? g_array_append_vals(keys, given, 1) : keys;
}

static gboolean greet(PgConnection *connection, const GArray *keys, PgFacts required_facts,
                      GError **error)
{
    ProtobufCBinaryData secrets[PG_MAX_SECRETS];
    for (guint i = 0; i < keys->len; i++)
        secrets[i] = (ProtobufCBinaryData){PG_KEY_BYTES, g_array_index(keys, PgKey, i).secret};
    Pagein__Hello hello = PAGEIN__HELLO__INIT;
    hello.protocol_version = pg_run_version(required_facts);
    hello.known_facts = PG_KNOWN_FACTS;
    hello.n_secrets = keys->len;
    hello.secrets = secrets;
    if (!pg_connection_send(connection, &PG_FRAME_OF(HELLO, hello, &hello), error))
        return FALSE;
    g_autoptr(GError) failure = NULL;
    g_autoptr(Pagein__Frame) welcome =
        pg_connection_expect(connection, PG_FRAME(WELCOME), &failure);
    if (required_facts && g_error_matches(failure, PG_ERROR, PG_ERROR_VERSION))
        return pg_fail(error, PG_ERROR_VERSION,
                       "the collector is too old for --light runs, and must be upgraded");
    if (failure)
        g_propagate_error(error, g_steal_pointer(&failure));
    return welcome != NULL;
}

PgConnection *pg_connection_open(const PgConnectionTarget *target, GError **error)
{
    PgKey given;
    if (target->key_file && !pg_key_load(target->key_file, &given, error))
        return NULL;
    int fd = pg_dial(&target->address, &target->cancel, error);
    if (fd < 0)
        return NULL;

    g_autoptr(PgConnection) connection = g_new0(PgConnection, 1);
    connection->cancel = target->cancel;
    connection->input = g_byte_array_new();
    uint8_t pin[PG_KEY_BYTES];
    connection->tls =
        pg_tls_connect(fd, g_get_monotonic_time() + SILENCE_US, &connection->cancel, pin, error);
    if (!connection->tls)
        return NULL;
    connection->heard_us = g_get_monotonic_time();
    g_autoptr(GArray) keys = choose_keys(target, target->key_file ? &given : NULL, pin, error);
    return keys && greet(connection, keys, target->required_facts, error)
               ? g_steal_pointer(&connection)
               : NULL;
}
