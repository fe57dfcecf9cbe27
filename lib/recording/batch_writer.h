/* Turns a sequence of items into numbered, compressed batches. */
#pragma once

#include "lib/recording/item.h"

typedef struct PgBatchWriter PgBatchWriter;

/* A sink receives each finished batch. The batch is valid only until the sink returns. */
typedef void (*PgBatchSink)(const Pagein__Batch *batch, void *data);

PgBatchWriter *pg_batch_writer_new(PgBatchSink sink, void *data);
void pg_batch_writer_free(PgBatchWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgBatchWriter, pg_batch_writer_free)

/* Copies the item, and finishes the batch if that fills it. */
void pg_batch_writer_add(PgBatchWriter *writer, const PgItem *item);

/* Calls pg_batch_writer_add(). It is the `add` of a PgNoteWriter whose data is a batch writer. */
static inline void pg_batch_writer_take(void *writer, const PgItem *item)
{
    pg_batch_writer_add(writer, item);
}

/* Finishes the batch, unless it is empty. */
void pg_batch_writer_flush(PgBatchWriter *writer);

gboolean pg_batch_writer_is_empty(const PgBatchWriter *writer);

/* Returns the RunEnd that would follow the batches finished so far. */
Pagein__RunEnd pg_batch_writer_end(const PgBatchWriter *writer);
