#include "lib/recording/batch_writer.h"

#include <string.h>
#include <zstd.h>

#include "lib/recording/columns.h"

/* At ten bytes for every value, a full batch still fits a frame without compression. */
#define FULL_ITEMS (1u << 15)
#define FULL_VARIABLE_BYTES (1u << 20)
#define COMPRESSION_LEVEL 3

/* A zstd block has one entropy table. A column of this size or more earns a block of its own. */
#define OWN_BLOCK_BYTES 192

struct PgBatchWriter {
    PgBatchSink sink;
    void *sink_data;
    ZSTD_CCtx *compressor;
    Pagein__RunEnd finished;

    Pagein__Batch batch;
    size_t item_count;
    size_t block_count;
    uint64_t block_end;
    uint64_t used_columns; /* a bit for each column that holds a value other than 0 */
    uint64_t *columns[PG_COLUMN_COUNT];
    GByteArray *lengths;
    GByteArray *notes; /* These are packed BatchBody messages, which decode as one when joined. */

    GByteArray *plain;
    GByteArray *compressed;
};

static void start_batch(PgBatchWriter *writer)
{
    pagein__batch__init(&writer->batch);
    writer->item_count = writer->block_count = writer->block_end = 0;
    writer->used_columns = 1 << PG_COLUMN(kind);
    g_byte_array_set_size(writer->lengths, 0);
    g_byte_array_set_size(writer->notes, 0);
    g_byte_array_set_size(writer->plain, 0);
}

PgBatchWriter *pg_batch_writer_new(PgBatchSink sink, void *data)
{
    PgBatchWriter *writer = g_new0(PgBatchWriter, 1);
    writer->sink = sink;
    writer->sink_data = data;
    writer->compressor = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    pagein__run_end__init(&writer->finished);
    writer->columns[PG_COLUMN(kind)] = g_new(uint64_t, FULL_ITEMS);
    writer->lengths = g_byte_array_new();
    writer->notes = g_byte_array_new();
    writer->plain = g_byte_array_new();
    writer->compressed = g_byte_array_new();
    start_batch(writer);
    return writer;
}

void pg_batch_writer_free(PgBatchWriter *writer)
{
    ZSTD_freeCCtx(writer->compressor);
    for (PgColumn column = 0; column < PG_COLUMN_COUNT; column++)
        g_free(writer->columns[column]);
    g_byte_array_unref(writer->lengths);
    g_byte_array_unref(writer->notes);
    g_byte_array_unref(writer->plain);
    g_byte_array_unref(writer->compressed);
    g_free(writer);
}

static void append_packed(GByteArray *bytes, const Pagein__BatchBody *body)
{
    guint start = bytes->len;
    g_byte_array_set_size(bytes, start + pagein__batch_body__get_packed_size(body));
    if (bytes->len > start)
        pagein__batch_body__pack(body, bytes->data + start);
}

/*
 * A column is not written until it gets a value other than 0, since most stay empty in most runs.
 */
static inline void put(PgBatchWriter *writer, PgColumn column, size_t row, uint64_t value)
{
    if (!(writer->used_columns & UINT64_C(1) << column)) {
        if (!value)
            return;
        if (!writer->columns[column])
            writer->columns[column] = g_new(uint64_t, FULL_ITEMS);
        memset(writer->columns[column], 0, row * sizeof(uint64_t));
        writer->used_columns |= UINT64_C(1) << column;
    }
    writer->columns[column][row] = value;
}

static void add_event(PgBatchWriter *writer, const PgEvent *event)
{
    size_t row = writer->batch.event_count++;
    put(writer, PG_COLUMN(address_high), row, event->address >> PG_ADDRESS_LOW_BITS);
    put(writer, PG_COLUMN(address_low), row, event->address % (1 << PG_ADDRESS_LOW_BITS));
#define PUT(name, ...) put(writer, PG_COLUMN(name), row, event->name);
    PG_EVENT_COLUMNS(PUT)
}

static void add_block(PgBatchWriter *writer, const PgBlock *block)
{
    size_t row = writer->block_count++;
    put(writer, PG_COLUMN(block_address), row, block->address - writer->block_end);
    put(writer, PG_COLUMN(block_size), row, block->instruction_count);
    g_byte_array_append(writer->lengths, block->lengths, block->instruction_count);
    writer->block_end = block->address;
    for (uint32_t i = 0; i < block->instruction_count; i++)
        writer->block_end += block->lengths[i];
}

static void add_note(PgBatchWriter *writer, const Pagein__Note *note)
{
    Pagein__BatchBody body = PAGEIN__BATCH_BODY__INIT;
    body.n_notes = 1;
    body.notes = (Pagein__Note **)&note;
    append_packed(writer->notes, &body);
    if (note->body_case == PG_NOTE(LOSS))
        writer->batch.lost_count += note->loss->count;
}

void pg_batch_writer_add(PgBatchWriter *writer, const PgItem *item)
{
    size_t row = writer->item_count++;
    put(writer, PG_COLUMN(kind), row, item->kind);
    put(writer, PG_COLUMN(time_ns), row, item->time_ns);
    put(writer, PG_COLUMN(space), row, item->space);
    if (row == 0)
        writer->batch.first_time_ns = item->time_ns;
    writer->batch.last_time_ns = item->time_ns;

    if (item->kind == PG_KIND(NOTE))
        add_note(writer, item->note);
    else if (item->kind == PG_KIND(BLOCK))
        add_block(writer, &item->block);
    else
        add_event(writer, &item->event);

    if (writer->item_count == FULL_ITEMS ||
        writer->notes->len + writer->lengths->len >= FULL_VARIABLE_BYTES)
        pg_batch_writer_flush(writer);
}

static void pack_column(PgBatchWriter *writer, PgColumn column)
{
    uint64_t *values = writer->columns[column];
    size_t count = pg_column_length(column, writer->item_count, writer->batch.event_count,
                                    writer->block_count);
    if (pg_column_is_delta(column))
        for (size_t i = count - 1; i > 0; i--)
            values[i] -= values[i - 1];

    Pagein__BatchBody body = PAGEIN__BATCH_BODY__INIT;
    *pg_column_count(&body, column) = count;
    *pg_column_values(&body, column) = values;
    append_packed(writer->plain, &body);
}

/* Compresses `plain`, whose fields end at the given offsets. */
static ProtobufCBinaryData compress(PgBatchWriter *writer, const guint *ends, size_t end_count)
{
    g_byte_array_set_size(writer->compressed,
                          ZSTD_compressBound(writer->plain->len) + end_count * 32);
    ZSTD_outBuffer output = {writer->compressed->data, writer->compressed->len, 0};
    ZSTD_inBuffer input = {writer->plain->data, 0, 0};
    ZSTD_CCtx_setPledgedSrcSize(writer->compressor, writer->plain->len);
    for (size_t i = 0; i < end_count; i++) {
        gboolean last = i + 1 == end_count;
        if (!last && ends[i] - input.pos < OWN_BLOCK_BYTES)
            continue;
        input.size = ends[i];
        size_t unwritten = ZSTD_compressStream2(writer->compressor, &output, &input,
                                                last ? ZSTD_e_end : ZSTD_e_flush);
        if (unwritten != 0)
            g_error("cannot compress a batch: %s", ZSTD_getErrorName(unwritten));
    }
    return (ProtobufCBinaryData){output.pos, output.dst};
}

static ProtobufCBinaryData pack_body(PgBatchWriter *writer)
{
    guint ends[PG_COLUMN_COUNT + 2];
    size_t end_count = 0;
    /* Released readers are quick only if the columns come in the order of the schema. */
    for (unsigned field = 0; field < pagein__batch_body__descriptor.n_fields; field++) {
        PgColumn column = pg_column_of_field(&pagein__batch_body__descriptor.fields[field]);
        if (writer->used_columns & UINT64_C(1) << column) {
            pack_column(writer, column);
            ends[end_count++] = writer->plain->len;
        }
    }
    Pagein__BatchBody body = PAGEIN__BATCH_BODY__INIT;
    body.instruction_lengths = (ProtobufCBinaryData){writer->lengths->len, writer->lengths->data};
    append_packed(writer->plain, &body);
    ends[end_count++] = writer->plain->len;
    g_byte_array_append(writer->plain, writer->notes->data, writer->notes->len);
    ends[end_count++] = writer->plain->len;
    return compress(writer, ends, end_count);
}

void pg_batch_writer_flush(PgBatchWriter *writer)
{
    if (pg_batch_writer_is_empty(writer))
        return;
    Pagein__Batch *batch = &writer->batch;
    batch->body = pack_body(writer);
    batch->number = ++writer->finished.batch_count;
    batch->events_before = writer->finished.event_count;
    writer->finished.event_count += batch->event_count;
    writer->finished.time_ns = batch->last_time_ns;
    writer->sink(batch, writer->sink_data);
    start_batch(writer);
}

gboolean pg_batch_writer_is_empty(const PgBatchWriter *writer)
{
    return writer->item_count == 0;
}

Pagein__RunEnd pg_batch_writer_end(const PgBatchWriter *writer)
{
    return writer->finished;
}
