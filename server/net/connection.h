/* A client's TLS connection, from its handshake to the one request that gives it a role. */
#pragma once

#include <event2/bufferevent.h>

#include "server/server.h"

typedef struct Connection Connection;

/*
 * A role serves one kind of request. Any of its functions but `start` may be NULL. None but `free`
 * is called once the connection is ending.
 */
typedef struct {
    Pagein__Frame__BodyCase request;
    PgRights rights;
    /*
     * `start` gets the request, and `receive` gets each later frame. Either may refuse the client
     * by failing. `encoded` is the frame as it came.
     */
    gboolean (*start)(Connection *connection, const Pagein__Frame *frame, GBytes *encoded,
                      GError **error);
    gboolean (*receive)(Connection *connection, const Pagein__Frame *frame, GBytes *encoded,
                        GError **error);
    /* This is called when the output has room again, and also a few times a second. */
    void (*resume)(Connection *connection);
    /* This is called after the connection has closed and its last job is done. */
    void (*free)(Connection *connection);
} Role;

struct Connection {
    Server *server;
    const Role *role;
    void *state; /* belongs to the role */

    struct bufferevent *stream; /* NULL once closed */
    char *peer;
    GList entry;          /* in the server's strangers or clients */
    GByteArray *digests;  /* the digests of the client's secrets; NULL until it is admitted */
    uint64_t known_facts; /* The client can read a run that requires no facts but these. */
    gboolean paused;
    gboolean ending;
    size_t partial_bytes;
    /* This is when the request, a large frame or the goodbye is due, or 0 if nothing is due. */
    gint64 deadline_us;
    gint64 sent_us;
};

void connection_accept(Server *server, int fd, const char *peer);

/* A job holds a reference to its connection, which may close meanwhile. */
Connection *connection_ref(Connection *connection);
void connection_unref(Connection *connection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Connection, connection_unref)

/* Returns whether the connection is open, and so little output waits that more may be made. */
gboolean connection_has_room(const Connection *connection);

void connection_send(Connection *connection, const Pagein__Frame *frame);
void connection_send_encoded(Connection *connection, GBytes *frame);

/* Stops taking frames from the client. */
void connection_pause(Connection *connection);

/* Starts taking frames again, beginning at once with those that have already arrived. */
void connection_unpause(Connection *connection);

/* Closes the connection once the client has had what was sent. */
void connection_finish(Connection *connection);

/* Sends `error` as a Refusal, and closes the connection once the client has had it. */
void connection_refuse(Connection *connection, const GError *error);

void connection_close(Connection *connection);

/* Pings the client, and enforces deadlines and revoked keys. Call it a few times a second. */
void connection_tick(Connection *connection);
