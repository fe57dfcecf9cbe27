/*
 * A client's connection to a collector that has admitted it. A failure has the code
 * PG_ERROR_NETWORK if another attempt may go better. The message of an error gives only the cause,
 * so the caller must add what it was doing.
 */
#pragma once

#include "lib/net/address.h"
#include "lib/net/key.h"
#include "lib/recording/source.h"

typedef struct PgConnection PgConnection;

/* A target says which collector to reach, and how. */
typedef struct {
    PgAddress address;
    PgRights rights;
    const char *key_file; /* If this is NULL, the default keys are used. */
    gboolean insecure;
    uint64_t required_facts; /* These are those of the run that is to be sent, if there is one. */
    GPollFD cancel; /* Waits are cancelled once this is ready. Its fd may be -1, for never. */
} PgConnectionTarget;

/*
 * Returns the target that a reader's options describe. `options` may be NULL, and need not outlast
 * the call.
 */
PgConnectionTarget pg_connection_target(const PgAddress *address, PgRights rights,
                                        const PgSourceOptions *options);

/*
 * Returns a new connection, or NULL if the collector cannot be reached or does not admit us. No
 * secret is sent before the collector has proved to be the one that the key pins.
 */
PgConnection *pg_connection_open(const PgConnectionTarget *target, GError **error);
void pg_connection_free(PgConnection *connection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgConnection, pg_connection_free)

gboolean pg_connection_send(PgConnection *connection, const Pagein__Frame *frame, GError **error);

/*
 * Waits for a frame other than a Ping, and returns it for the caller to free. Returns NULL and sets
 * `error` if the connection fails, or if the collector sends a Refusal or stays silent for long.
 */
Pagein__Frame *pg_connection_receive(PgConnection *connection, GError **error);

/*
 * Returns a frame other than a Ping, for the caller to free, without waiting. If none has arrived,
 * it returns NULL and sets no error. A Refusal or a failed connection gives NULL and an error.
 */
Pagein__Frame *pg_connection_try_receive(PgConnection *connection, GError **error);

/*
 * Waits for more input, or until `wake_fd` is readable. Call it after pg_connection_try_receive()
 * has returned no frame. Fails if it is cancelled, or if the collector stays silent for long.
 */
gboolean pg_connection_wait(PgConnection *connection, int wake_fd, GError **error);

/* Returns the next frame as pg_connection_receive() does, but fails unless it is of this `kind`. */
Pagein__Frame *pg_connection_expect(PgConnection *connection, Pagein__Frame__BodyCase kind,
                                    GError **error);
