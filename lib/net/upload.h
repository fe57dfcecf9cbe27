/* A producer's side of one connection: opens a run, and sends what the collector lacks of it. */
#pragma once

#include "lib/net/connection.h"

typedef struct {
    PgConnection *connection;
    Pagein__Ack committed;
    uint64_t sent_batch_count;    /* or skipped, since the collector has them */
    uint64_t missing_batch_count; /* that neither side has */
    gboolean end_sent;
} PgUpload;

/* Connects, and learns from the collector's first Ack what it has. Clear it even on failure. */
gboolean pg_upload_open(PgUpload *upload, const PgConnectionTarget *target,
                        const Pagein__RunHeader *header, GError **error);
void pg_upload_clear(PgUpload *upload);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PgUpload, pg_upload_clear)

/* Takes batches in rising order, and then the RunEnd. Skips what the collector has. */
gboolean pg_upload_send(PgUpload *upload, const Pagein__Frame *frame, GError **error);

/* Takes the acknowledgements that have arrived, without waiting. */
gboolean pg_upload_collect(PgUpload *upload, GError **error);

/* Waits until all that was sent is committed. */
gboolean pg_upload_await(PgUpload *upload, GError **error);
