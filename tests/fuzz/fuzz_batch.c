/* The input is a batch's body, or a plain BatchBody. Its items must survive being written again. */
#include "lib/recording/batch_reader.h"
#include "lib/recording/batch_writer.h"
#include "tests/fuzz/fuzz.h"

static gboolean next_item(PgBatchReader *reader, PgItem *item)
{
    memset(item, 0, sizeof *item);
    return pg_batch_reader_next(reader, item);
}

static void compare_batch(const Pagein__Batch *batch, void *original)
{
    g_autoptr(PgBatchReader) reader = pg_batch_reader_new(batch->body, NULL);
    for (PgItem got, wanted; next_item(reader, &got);) {
        g_assert(next_item(original, &wanted));
        g_assert(got.kind == wanted.kind && got.space == wanted.space);
        g_assert(got.time_ns == wanted.time_ns);
        if (got.kind == PG_KIND(NOTE))
            g_assert(got.note->body_case == wanted.note->body_case);
        else if (got.kind == PG_KIND(BLOCK))
            g_assert(got.block.address == wanted.block.address &&
                     got.block.size_bytes == wanted.block.size_bytes);
        else
            g_assert(got.event.address == wanted.event.address && got.event.ip == wanted.event.ip &&
                     got.event.frame == wanted.event.frame && got.event.tid == wanted.event.tid);
    }
}

static void rewrite(ProtobufCBinaryData body)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(PgBatchReader) reader = pg_batch_reader_new(body, &error);
    g_assert(!reader != !error);
    if (!reader)
        return;
    g_autoptr(PgBatchReader) original = pg_batch_reader_new(body, NULL);
    g_autoptr(PgBatchWriter) writer = pg_batch_writer_new(compare_batch, original);
    PgItem item;
    while (next_item(reader, &item))
        pg_batch_writer_add(writer, &item);
    pg_batch_writer_flush(writer);
    g_assert(!next_item(original, &item));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    rewrite((ProtobufCBinaryData){size_bytes, (uint8_t *)data});
    ProtobufCBinaryData stored = fuzz_store(data, size_bytes);
    rewrite(stored);
    g_free(stored.data);
    return 0;
}
