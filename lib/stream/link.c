#include "stream/link.h"

#include <string.h>

#include "stream/bounds.h"
#include "stream/dial.h"
#include "stream/error.h"
#include "stream/frame.h"
#include "stream/tls.h"

/* A collector pings every two seconds, so this much silence means that the link is dead. */
#define SILENCE_US (7 * G_TIME_SPAN_SECOND)
#define READ_BYTES (1u << 14)

struct PgLink {
    PgTls *tls;
    GPollFD cancel;
    GByteArray *input;
    size_t used_bytes; /* at the input's start */
    gint64 heard_us;
};

PgLinkTarget pg_link_target(const PgAddress *address, PgRights rights,
                            const PgSourceOptions *options)
{
    PgLinkTarget target = {.address = *address, .rights = rights, .cancel.fd = -1};
    if (options) {
        target.key_file = g_intern_string(options->key_file);
        target.insecure = options->insecure;
        if (options->cancel)
            target.cancel = *options->cancel;
    }
    return target;
}

void pg_link_free(PgLink *link)
{
    g_clear_pointer(&link->tls, pg_tls_free);
    g_byte_array_unref(link->input);
    g_free(link);
}

/* Reads once, without waiting. */
static gssize fill(PgLink *link, GError **error)
{
    g_byte_array_remove_range(link->input, 0, link->used_bytes);
    link->used_bytes = 0;
    guint start = link->input->len;
    g_byte_array_set_size(link->input, start + READ_BYTES);
    gssize got = pg_tls_read(link->tls, link->input->data + start, READ_BYTES, error);
    g_byte_array_set_size(link->input, start + MAX(got, 0));
    if (got > 0)
        link->heard_us = g_get_monotonic_time();
    return got;
}

static void fail_as_refused(const Pagein__Refusal *refusal, GError **error)
{
    gboolean passing = refusal->cause == PAGEIN__REFUSAL__CAUSE__STORE ||
                       refusal->cause == PAGEIN__REFUSAL__CAUSE__BUSY;
    pg_fail(error, passing ? PG_ERROR_NETWORK : PG_ERROR_REFUSED, "%.1000s", refusal->message);
}

Pagein__Frame *pg_link_try_receive(PgLink *link, GError **error)
{
    for (;;) {
        size_t available = link->input->len - link->used_bytes;
        size_t size_bytes = PG_FRAME_HEAD_BYTES;
        if (available >= size_bytes &&
            !(size_bytes = pg_frame_size(link->input->data + link->used_bytes, error)))
            return NULL;
        if (available < size_bytes) {
            if (fill(link, error) <= 0)
                return NULL;
            continue;
        }
        g_autoptr(Pagein__Frame) frame =
            pg_frame_decode(link->input->data + link->used_bytes, size_bytes, error);
        if (!frame)
            return NULL;
        link->used_bytes += size_bytes;
        if (frame->body_case == PG_FRAME(REFUSAL)) {
            fail_as_refused(frame->refusal, error);
            return NULL;
        }
        if (frame->body_case != PG_FRAME(PING) && frame->body_case != PG_FRAME(_NOT_SET))
            return g_steal_pointer(&frame);
    }
}

gboolean pg_link_wait(PgLink *link, int wake_fd, GError **error)
{
    GPollFD fds[] = {pg_tls_poll(link->tls), {.fd = wake_fd, .events = G_IO_IN}};
    gint64 deadline_us = link->heard_us + SILENCE_US;
    if (!pg_await(fds, G_N_ELEMENTS(fds), deadline_us, &link->cancel, error))
        return FALSE;
    return fds[0].revents || g_get_monotonic_time() < deadline_us ||
           pg_fail(error, PG_ERROR_NETWORK, "it does not answer");
}

Pagein__Frame *pg_link_receive(PgLink *link, GError **error)
{
    /* A collector that always has more to send must not keep a reader from cancelling. */
    if (link->cancel.fd >= 0 && g_poll(&link->cancel, 1, 0) > 0) {
        pg_fail(error, PG_ERROR_CANCELLED, "the wait was cancelled");
        return NULL;
    }
    /* The time that the caller spent elsewhere is not the collector's silence. */
    link->heard_us = g_get_monotonic_time();
    g_autoptr(GError) failure = NULL;
    Pagein__Frame *frame;
    while (!(frame = pg_link_try_receive(link, &failure)) && !failure &&
           pg_link_wait(link, -1, &failure)) {
    }
    if (failure)
        g_propagate_error(error, g_steal_pointer(&failure));
    return frame;
}

Pagein__Frame *pg_link_expect(PgLink *link, Pagein__Frame__BodyCase kind, GError **error)
{
    g_autoptr(Pagein__Frame) frame = pg_link_receive(link, error);
    if (frame && frame->body_case != kind) {
        pg_fail(error, PG_ERROR_DAMAGED, "it sent a frame of kind %d in place of one of kind %d",
                frame->body_case, kind);
        return NULL;
    }
    return g_steal_pointer(&frame);
}

/* Listens while it waits: pings tell a collector that is slow from one that is gone. */
static gboolean wait_to_write(PgLink *link, GError **error)
{
    GPollFD ready = pg_tls_poll(link->tls);
    ready.events |= G_IO_IN;
    if (!pg_await(&ready, 1, link->heard_us + SILENCE_US, &link->cancel, error))
        return FALSE;
    if (link->input->len > PG_MAX_FRAME_BYTES)
        return pg_fail(error, PG_ERROR_NETWORK, "it talks and does not listen");
    return fill(link, error) >= 0;
}

/* A collector that hung up may have said why. */
static gboolean fail_to_send(PgLink *link, GError *failure, GError **error)
{
    g_autoptr(GError) last_word = NULL;
    if (g_error_matches(failure, PG_ERROR, PG_ERROR_NETWORK))
        for (Pagein__Frame *frame; (frame = pg_link_try_receive(link, &last_word));)
            pg_frame_free(frame);
    if (last_word) {
        g_error_free(failure);
        failure = g_steal_pointer(&last_word);
    }
    g_propagate_error(error, failure);
    return FALSE;
}

gboolean pg_link_send(PgLink *link, const Pagein__Frame *frame, GError **error)
{
    g_autoptr(GBytes) encoded = pg_frame_encode(frame);
    gsize size_bytes;
    const uint8_t *data = g_bytes_get_data(encoded, &size_bytes);
    for (size_t done = 0; done < size_bytes;) {
        GError *failure = NULL;
        gssize sent = pg_tls_write(link->tls, data + done, size_bytes - done, &failure);
        if (sent < 0 || (sent == 0 && !wait_to_write(link, &failure)))
            return fail_to_send(link, failure, error);
        done += sent;
    }
    return TRUE;
}

static GArray *choose_keys(const PgLinkTarget *target, const PgKey *given, const uint8_t *pin,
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

static gboolean greet(PgLink *link, const GArray *keys, GError **error)
{
    ProtobufCBinaryData secrets[PG_MAX_SECRETS];
    for (guint i = 0; i < keys->len; i++)
        secrets[i] = (ProtobufCBinaryData){PG_KEY_BYTES, g_array_index(keys, PgKey, i).secret};
    Pagein__Hello hello = PAGEIN__HELLO__INIT;
    hello.protocol_version = PG_PROTOCOL_VERSION;
    hello.n_secrets = keys->len;
    hello.secrets = secrets;
    if (!pg_link_send(link, &PG_FRAME_OF(HELLO, hello, &hello), error))
        return FALSE;
    g_autoptr(Pagein__Frame) welcome = pg_link_expect(link, PG_FRAME(WELCOME), error);
    return welcome != NULL;
}

PgLink *pg_link_open(const PgLinkTarget *target, GError **error)
{
    PgKey given;
    if (target->key_file && !pg_key_load(target->key_file, &given, error))
        return NULL;
    int fd = pg_dial(&target->address, &target->cancel, error);
    if (fd < 0)
        return NULL;

    g_autoptr(PgLink) link = g_new0(PgLink, 1);
    link->cancel = target->cancel;
    link->input = g_byte_array_new();
    uint8_t pin[PG_KEY_BYTES];
    link->tls = pg_tls_connect(fd, g_get_monotonic_time() + SILENCE_US, &link->cancel, pin, error);
    if (!link->tls)
        return NULL;
    link->heard_us = g_get_monotonic_time();
    g_autoptr(GArray) keys = choose_keys(target, target->key_file ? &given : NULL, pin, error);
    return keys && greet(link, keys, error) ? g_steal_pointer(&link) : NULL;
}
