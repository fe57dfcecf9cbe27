/* A client's TLS connection, from its handshake to the one request that gives it a role. */
#pragma once

#include <event2/bufferevent.h>

#include "server/server.h"

typedef struct Connection Connection;

/* Any function but `start` may be NULL. None but `free` is called once the connection is ending. */
typedef struct {
    Pagein__Frame__BodyCase request;
    PgRights rights;
    /* Each may refuse the client, by failing. `encoded` is the frame as it came. */
    gboolean (*start)(Connection *connection, const Pagein__Frame *frame, GBytes *encoded,
                      GError **error);
    gboolean (*receive)(Connection *connection, const Pagein__Frame *frame, GBytes *encoded,
                        GError **error);
    /* When the output has room again, and a few times a second. */
    void (*resume)(Connection *connection);
    /* After the connection has closed and its last job is done. */
    void (*free)(Connection *connection);
} Role;

struct Connection {
    Server *server;
    const Role *role;
    void *state; /* the role's */

    struct bufferevent *stream; /* NULL once closed */
    char *peer;
    GList entry;         /* in the server's strangers or clients */
    GByteArray *digests; /* of its secrets; NULL for a stranger */
    gboolean paused;
    gboolean ending;
    size_t partial_bytes;
    gint64 deadline_us; /* for its request, for a large frame, or for its goodbye; 0: none */
    gint64 sent_us;
};

void connection_accept(Server *server, int fd, const char *peer);

/* A job holds a reference to its connection, which may close meanwhile. */
Connection *connection_ref(Connection *connection);
void connection_unref(Connection *connection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Connection, connection_unref)

/* Whether so little output waits that more may be made. */
gboolean connection_has_room(const Connection *connection);

void connection_send(Connection *connection, const Pagein__Frame *frame);
void connection_send_encoded(Connection *connection, GBytes *frame);

/* Stops taking frames, or starts again and takes those that have arrived. */
void connection_pause(Connection *connection);
void connection_unpause(Connection *connection);

/* Each closes the connection once the client has had what was sent. */
void connection_finish(Connection *connection);
void connection_refuse(Connection *connection, const GError *error);

void connection_close(Connection *connection);

/* Pings, and enforces deadlines and revocations. Call it a few times a second. */
void connection_tick(Connection *connection);
