/* A reader's connection, which comes back after an outage and tells the user how it is doing. */
#pragma once

#include "lib/net/connection.h"

typedef struct {
    PgConnectionTarget target;
    PgSourceOptions options; /* without what the target holds */
    PgConnection *connection;
    PgSourceState state;
    guint failure_count; /* since the last progress */
    gint64 outage_us;    /* when the first of those came */
} PgReaderConnection;

/* Repeats a reader's request on `connection`, which is new. */
typedef gboolean (*PgReaderRequest)(PgConnection *connection, void *data, GError **error);

/* Connects once. Clear it even on failure. */
gboolean pg_reader_connection_open(PgReaderConnection *reader, const PgAddress *address,
                                   const PgSourceOptions *options, GError **error);
void pg_reader_connection_clear(PgReaderConnection *reader);

/*
 * Takes the `failure` of the connection, and connects again if that can help: for as long as it
 * takes with `follow`, and otherwise for a few seconds.
 */
gboolean pg_reader_connection_recover(PgReaderConnection *reader, GError *failure,
                                      PgReaderRequest request, void *data, GError **error);

/* Something new has arrived. Connecting again does not end an outage; only this does. */
void pg_reader_connection_note_progress(PgReaderConnection *reader);

/* Tells the user, if the state is a new one. */
void pg_reader_connection_tell(PgReaderConnection *reader, PgSourceState state, const char *format,
                               ...) G_GNUC_PRINTF(3, 4);
