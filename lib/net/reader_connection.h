/* A reader's connection, which comes back after an outage and tells the user how it is doing. */
#pragma once

#include "lib/net/connection.h"

typedef struct {
    PgConnectionTarget target;
    PgSourceOptions options; /* Its `key_file` and `cancel` are NULL, since `target` holds them. */
    PgConnection *connection;
    PgSourceState state;
    guint failure_count; /* The number of failures since the last progress. */
    gint64 outage_us;    /* The time of the first failure since the last progress. */
} PgReaderConnection;

/* Repeats a reader's request on `connection`, which is new. */
typedef gboolean (*PgReaderRequest)(PgConnection *connection, void *data, GError **error);

/* Makes one attempt to connect. The caller must clear `reader` even after a failure. */
gboolean pg_reader_connection_open(PgReaderConnection *reader, const PgAddress *address,
                                   const PgSourceOptions *options, GError **error);
void pg_reader_connection_clear(PgReaderConnection *reader);

/*
 * Takes ownership of the connection's `failure`. If connecting again can help, it does so, and
 * repeats `request`. With the option `follow`, it tries for as long as it takes. Without that
 * option, it tries for a few seconds. Returns FALSE and sets `error` if it gives up.
 */
gboolean pg_reader_connection_recover(PgReaderConnection *reader, GError *failure,
                                      PgReaderRequest request, void *data, GError **error);

/* Records that something new has arrived. Only this ends an outage; connecting again does not. */
void pg_reader_connection_note_progress(PgReaderConnection *reader);

/* Passes the message to the user, unless `state` is the one that the reader is in already. */
void pg_reader_connection_tell(PgReaderConnection *reader, PgSourceState state, const char *format,
                               ...) G_GNUC_PRINTF(3, 4);
