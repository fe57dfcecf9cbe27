/* Decodes a batch, and returns its items one by one. */
#pragma once

#include "lib/recording/item.h"

typedef struct PgBatchReader PgBatchReader;

/* Checks `body` without decompressing it. Fails unless it states a size within the limit. */
gboolean pg_batch_body_check(ProtobufCBinaryData body, GError **error);

/* Returns the size of `body` when decompressed, or 0 if pg_batch_body_check() would fail. */
size_t pg_batch_body_size(ProtobufCBinaryData body);

/*
 * Returns a new reader for the body of a Batch or a Checkpoint, or NULL if the body is damaged or
 * passes a limit. The whole body is checked here, so that reading its items cannot fail.
 */
PgBatchReader *pg_batch_reader_new(ProtobufCBinaryData body, GError **error);
void pg_batch_reader_free(PgBatchReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgBatchReader, pg_batch_reader_free)

/* Returns an upper bound on the bytes of memory that the reader holds. */
size_t pg_batch_reader_bytes(const PgBatchReader *reader);

/*
 * Fills in the next item, or returns FALSE if there are no more. What the item points to lasts as
 * long as the reader. Every kind, access and reason is one that this version knows: events of newer
 * kinds are skipped, and a newer access or reason is read as 0.
 */
gboolean pg_batch_reader_next(PgBatchReader *reader, PgItem *item);
