#include "lib/recording/batch_reader.h"

#include <zstd.h>

#include "lib/base/error.h"
#include "lib/recording/body_unpack.h"
#include "lib/recording/bounds.h"

struct PgBatchReader {
    PgBody body;
    size_t item_count;
    /* These are the decoded rows that are being read. They stay 0 for an empty column. */
    uint64_t windows[PG_COLUMN_COUNT][PG_PACKED_STEP];
    size_t next_item;
    size_t next_event;
    size_t next_block;
    size_t next_note;
    size_t next_length;
    uint64_t block_end;
};

gboolean pg_batch_body_check(ProtobufCBinaryData body, GError **error)
{
    unsigned long long size_bytes = ZSTD_getFrameContentSize(body.data, body.len);
    if (size_bytes == ZSTD_CONTENTSIZE_ERROR || size_bytes == ZSTD_CONTENTSIZE_UNKNOWN)
        return pg_fail(error, PG_ERROR_DAMAGED,
                       "a batch's body is not a zstd frame that states its size");
    if (size_bytes > PG_MAX_BODY_BYTES)
        return pg_fail(error, PG_ERROR_LIMIT,
                       "a batch of %llu bytes, decompressed, passes the limit of %u", size_bytes,
                       PG_MAX_BODY_BYTES);
    return TRUE;
}

size_t pg_batch_body_size(ProtobufCBinaryData body)
{
    return pg_batch_body_check(body, NULL) ? ZSTD_getFrameContentSize(body.data, body.len) : 0;
}

static gboolean unpack_body(PgBody *unpacked, ProtobufCBinaryData body, GError **error)
{
    if (!pg_batch_body_check(body, error))
        return FALSE;
    size_t capacity = ZSTD_getFrameContentSize(body.data, body.len);
    g_autofree uint8_t *plain = g_malloc(capacity + 1);
    size_t size_bytes = ZSTD_decompress(plain, capacity, body.data, body.len);
    if (ZSTD_isError(size_bytes))
        return pg_fail(error, PG_ERROR_DAMAGED, "a batch cannot be decompressed: %s",
                       ZSTD_getErrorName(size_bytes));
    return pg_body_unpack(unpacked, g_steal_pointer(&plain), size_bytes, error);
}

static gboolean check_blocks(const PgBody *body, size_t block_count, GError **error)
{
    PgPacked sizes = body->columns[PG_COLUMN(block_size)];
    gboolean is_sound = sizes.count == block_count;
    size_t left = body->rest->instruction_lengths.len;
    uint64_t values[PG_PACKED_STEP];
    for (size_t count; (count = pg_packed_read(&sizes, values));) {
        for (size_t i = 0; i < count; i++) {
            is_sound &= values[i] > 0 && values[i] <= left;
            left -= values[i];
        }
    }
    return is_sound ||
           pg_fail(error, PG_ERROR_DAMAGED, "a batch's blocks do not match their lengths");
}

static gboolean check_events(const PgBody *body, GError **error)
{
    PgPacked extra_pages = body->columns[PG_COLUMN(extra_pages)];
    uint64_t values[PG_PACKED_STEP];
    for (size_t count; (count = pg_packed_read(&extra_pages, values));)
        for (size_t i = 0; i < count; i++)
            if (values[i] >= PG_MAX_EVENT_PAGES)
                return pg_fail(error, PG_ERROR_LIMIT, "an event passes the limit of %d pages",
                               PG_MAX_EVENT_PAGES);
    return TRUE;
}

static gboolean check_columns(const PgBody *body, GError **error)
{
    PgPacked kinds = body->columns[PG_COLUMN(kind)];
    size_t items = kinds.count;
    if (items > PG_MAX_BATCH_ITEMS)
        return pg_fail(error, PG_ERROR_LIMIT, "a batch of %zu items passes the limit of %u", items,
                       PG_MAX_BATCH_ITEMS);
    size_t notes = 0;
    size_t blocks = 0;
    uint64_t values[PG_PACKED_STEP];
    for (size_t count; (count = pg_packed_read(&kinds, values));) {
        for (size_t i = 0; i < count; i++) {
            notes += values[i] == PG_KIND(NOTE);
            blocks += values[i] == PG_KIND(BLOCK);
        }
    }
    if (notes != body->rest->n_notes)
        return pg_fail(error, PG_ERROR_DAMAGED, "a batch has %zu notes where it needs %zu",
                       body->rest->n_notes, notes);

    for (PgColumn column = 0; column < PG_COLUMN_COUNT; column++) {
        size_t count = body->columns[column].count;
        size_t length = pg_column_length(column, items, items - notes - blocks, blocks);
        if (count && count != length)
            return pg_fail(error, PG_ERROR_DAMAGED, "a batch has %zu %s where it needs %zu", count,
                           pg_column_name(column), length);
    }
    return check_blocks(body, blocks, error) && check_events(body, error);
}

PgBatchReader *pg_batch_reader_new(ProtobufCBinaryData body, GError **error)
{
    g_autoptr(PgBatchReader) reader = g_new0(PgBatchReader, 1);
    if (!unpack_body(&reader->body, body, error) || !check_columns(&reader->body, error))
        return NULL;
    reader->item_count = reader->body.columns[PG_COLUMN(kind)].count;
    return g_steal_pointer(&reader);
}

void pg_batch_reader_free(PgBatchReader *reader)
{
    pg_body_clear(&reader->body);
    g_free(reader);
}

size_t pg_batch_reader_bytes(const PgBatchReader *reader)
{
    return sizeof *reader + reader->body.used_bytes;
}

/*
 * Takes the next row of the columns from `first` up to `end`, and returns its index in their
 * windows. The windows are refilled when they have been used up.
 */
static inline size_t take_row(PgBatchReader *reader, size_t *next, PgColumn first, PgColumn end)
{
    size_t row = (*next)++ % PG_PACKED_STEP;
    for (PgColumn column = first; row == 0 && column < end; column++)
        if (reader->body.columns[column].count)
            pg_packed_read(&reader->body.columns[column], reader->windows[column]);
    return row;
}

static inline uint64_t get(const PgBatchReader *reader, PgColumn column, size_t row)
{
    return reader->windows[column][row];
}

static inline uint64_t known(uint64_t value, uint64_t value_count)
{
    return !value_count || value < value_count ? value : 0;
}

static void read_event(PgBatchReader *reader, PgEvent *event)
{
    size_t row =
        take_row(reader, &reader->next_event, PG_FIRST_EVENT_COLUMN, PG_FIRST_BLOCK_COLUMN);
    event->address = get(reader, PG_COLUMN(address_high), row) << PG_ADDRESS_LOW_BITS |
                     get(reader, PG_COLUMN(address_low), row) % (1 << PG_ADDRESS_LOW_BITS);
#define READ(name, field, coding, type, value_count)                                               \
    event->name = known(get(reader, PG_COLUMN(name), row), value_count);
    PG_EVENT_COLUMNS(READ)
}

static void read_block(PgBatchReader *reader, PgBlock *block)
{
    size_t row = take_row(reader, &reader->next_block, PG_FIRST_BLOCK_COLUMN, PG_COLUMN_COUNT);
    block->address = reader->block_end + get(reader, PG_COLUMN(block_address), row);
    block->instruction_count = get(reader, PG_COLUMN(block_size), row);
    block->lengths = reader->body.rest->instruction_lengths.data + reader->next_length;
    block->size_bytes = 0;
    for (uint32_t i = 0; i < block->instruction_count; i++)
        block->size_bytes += block->lengths[i];
    reader->next_length += block->instruction_count;
    reader->block_end = block->address + block->size_bytes;
}

gboolean pg_batch_reader_next(PgBatchReader *reader, PgItem *item)
{
    while (reader->next_item < reader->item_count) {
        size_t row = take_row(reader, &reader->next_item, PG_COLUMN(kind), PG_FIRST_EVENT_COLUMN);
        uint64_t kind = get(reader, PG_COLUMN(kind), row);
        if (kind == PG_KIND(NOTE))
            item->note = reader->body.rest->notes[reader->next_note++];
        else if (kind == PG_KIND(BLOCK))
            read_block(reader, &item->block);
        else
            read_event(reader, &item->event);
        if (kind >= PG_KIND_COUNT)
            continue;
        item->kind = kind;
        item->time_ns = get(reader, PG_COLUMN(time_ns), row);
        item->space = get(reader, PG_COLUMN(space), row);
        return TRUE;
    }
    return FALSE;
}
