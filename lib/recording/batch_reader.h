/* Gives back the items of a batch. */
#pragma once

#include "lib/recording/item.h"

typedef struct PgBatchReader PgBatchReader;

/* Checks what can be checked without decompressing: that `body` states a size within the limit. */
gboolean pg_batch_body_check(ProtobufCBinaryData body, GError **error);

/* The size of `body` when decompressed; 0 if it would not pass that check. */
size_t pg_batch_body_size(ProtobufCBinaryData body);

/* Decodes and checks the whole body of a Batch or a Checkpoint, so that reading cannot fail. */
PgBatchReader *pg_batch_reader_new(ProtobufCBinaryData body, GError **error);
void pg_batch_reader_free(PgBatchReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgBatchReader, pg_batch_reader_free)

/* At least the memory that it holds. */
size_t pg_batch_reader_bytes(const PgBatchReader *reader);

/*
 * FALSE after the last item. What the item points to lasts as long as the reader. Every kind,
 * access and reason is one that this version knows: events of newer kinds are skipped.
 */
gboolean pg_batch_reader_next(PgBatchReader *reader, PgItem *item);
