/*
 * A client's admitted connection to a collector. A failure is PG_ERROR_NETWORK if another attempt
 * may go better. Its message gives only the cause: the caller says what it was doing.
 */
#pragma once

#include "lib/net/address.h"
#include "lib/net/key.h"
#include "lib/recording/source.h"

typedef struct PgConnection PgConnection;

/* Whom to reach, and how. */
typedef struct {
    PgAddress address;
    PgRights rights;
    const char *key_file; /* NULL: the default keys */
    gboolean insecure;
    GPollFD cancel; /* its fd is -1 for none */
} PgConnectionTarget;

/* The target that a reader's options describe. `options` may be NULL, and need not last. */
PgConnectionTarget pg_connection_target(const PgAddress *address, PgRights rights,
                                        const PgSourceOptions *options);

/* No secret is sent before the collector has proved to be the one that its key pins. */
PgConnection *pg_connection_open(const PgConnectionTarget *target, GError **error);
void pg_connection_free(PgConnection *connection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgConnection, pg_connection_free)

gboolean pg_connection_send(PgConnection *connection, const Pagein__Frame *frame, GError **error);

/* Waits for a frame other than a Ping. A Refusal is a failure, and so is a long silence. */
Pagein__Frame *pg_connection_receive(PgConnection *connection, GError **error);

/* The same, but NULL with no error if no frame has arrived. */
Pagein__Frame *pg_connection_try_receive(PgConnection *connection, GError **error);

/* After pg_connection_try_receive() gave nothing: waits for more input, or for `wake_fd`. */
gboolean pg_connection_wait(PgConnection *connection, int wake_fd, GError **error);

/* The next frame, which must be of this kind. */
Pagein__Frame *pg_connection_expect(PgConnection *connection, Pagein__Frame__BodyCase kind,
                                    GError **error);
