/* A producer's side of one connection: opens a run, and sends what the collector lacks of it. */
#pragma once

#include "lib/net/connection.h"

typedef struct {
    PgConnection *connection;
    Pagein__Ack committed;
    uint64_t sent_batch_count;    /* This includes the batches that the collector had already. */
    uint64_t missing_batch_count; /* Neither the producer nor the collector has these batches. */
    gboolean end_sent;
} PgUpload;

/*
 * Connects, sends the header, and learns from the collector's first Ack how much of the run it has.
 * The caller must clear `upload` even after a failure.
 */
gboolean pg_upload_open(PgUpload *upload, const PgConnectionTarget *target,
                        const Pagein__RunHeader *header, GError **error);
void pg_upload_clear(PgUpload *upload);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PgUpload, pg_upload_clear)

/*
 * Sends a frame, unless the collector has it already. The caller must give the batches in rising
 * order, and then the RunEnd.
 */
gboolean pg_upload_send(PgUpload *upload, const Pagein__Frame *frame, GError **error);

/* Updates `committed` from the acknowledgements that have arrived, without waiting. */
gboolean pg_upload_collect(PgUpload *upload, GError **error);

/* Waits until the collector has committed all that was sent. Fails if the connection does. */
gboolean pg_upload_await(PgUpload *upload, GError **error);
