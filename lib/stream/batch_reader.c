#include "stream/batch_reader.h"

#include <zstd.h>

#include "stream/body_unpack.h"
#include "stream/bounds.h"
#include "stream/columns.h"
#include "stream/error.h"

struct PgBatchReader {
    Pagein__BatchBody *body;
    const uint64_t *columns[PG_COLUMN_COUNT]; /* with the deltas undone; NULL if all 0 */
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

static Pagein__BatchBody *unpack_body(ProtobufCBinaryData body, GError **error)
{
    if (!pg_batch_body_check(body, error))
        return NULL;
    size_t capacity = ZSTD_getFrameContentSize(body.data, body.len);
    g_autofree uint8_t *plain = g_malloc(capacity + 1);
    size_t size_bytes = ZSTD_decompress(plain, capacity, body.data, body.len);
    if (ZSTD_isError(size_bytes)) {
        pg_fail(error, PG_ERROR_DAMAGED, "a batch cannot be decompressed: %s",
                ZSTD_getErrorName(size_bytes));
        return NULL;
    }
    return pg_body_unpack(plain, size_bytes, error);
}

static inline uint64_t get(const PgBatchReader *reader, PgColumn column, size_t row)
{
    return reader->columns[column] ? reader->columns[column][row] : 0;
}

static gboolean load_column(PgBatchReader *reader, PgColumn column, size_t length, GError **error)
{
    size_t count = *pg_column_count(reader->body, column);
    uint64_t *values = *pg_column_values(reader->body, column);
    if (count == 0)
        return TRUE;
    if (count != length)
        return pg_fail(error, PG_ERROR_DAMAGED, "a batch has %zu %s where it needs %zu", count,
                       pagein__batch_body__descriptor.fields[column].name, length);
    if (pg_column_is_delta(column))
        for (size_t i = 1; i < count; i++)
            values[i] += values[i - 1];
    reader->columns[column] = values;
    return TRUE;
}

static gboolean check_blocks(const PgBatchReader *reader, size_t block_count, GError **error)
{
    size_t left = reader->body->instruction_lengths.len;
    for (size_t row = 0; row < block_count; row++) {
        uint64_t instruction_count = get(reader, PG_COLUMN_BLOCK_SIZE, row);
        if (instruction_count == 0 || instruction_count > left)
            return pg_fail(error, PG_ERROR_DAMAGED, "a batch's blocks do not match their lengths");
        left -= instruction_count;
    }
    return TRUE;
}

static gboolean check_events(const PgBatchReader *reader, size_t event_count, GError **error)
{
    const uint64_t *extra_pages = reader->columns[PG_COLUMN_EXTRA_PAGES];
    for (size_t row = 0; extra_pages && row < event_count; row++)
        if (extra_pages[row] >= PG_MAX_EVENT_PAGES)
            return pg_fail(error, PG_ERROR_LIMIT, "an event passes the limit of %d pages",
                           PG_MAX_EVENT_PAGES);
    return TRUE;
}

static gboolean load_columns(PgBatchReader *reader, GError **error)
{
    const Pagein__BatchBody *body = reader->body;
    if (body->n_kinds > PG_MAX_BATCH_ITEMS)
        return pg_fail(error, PG_ERROR_LIMIT, "a batch of %zu items passes the limit of %u",
                       body->n_kinds, PG_MAX_BATCH_ITEMS);
    size_t notes = 0;
    size_t blocks = 0;
    for (size_t i = 0; i < body->n_kinds; i++) {
        notes += body->kinds[i] == PG_KIND(NOTE);
        blocks += body->kinds[i] == PG_KIND(BLOCK);
    }
    if (notes != body->n_notes)
        return pg_fail(error, PG_ERROR_DAMAGED, "a batch has %zu notes where it needs %zu",
                       body->n_notes, notes);

    size_t events = body->n_kinds - notes - blocks;
    for (PgColumn column = 0; column < PG_COLUMN_COUNT; column++)
        if (!load_column(reader, column, pg_column_length(column, body->n_kinds, events, blocks),
                         error))
            return FALSE;
    return check_blocks(reader, blocks, error) && check_events(reader, events, error);
}

PgBatchReader *pg_batch_reader_new(ProtobufCBinaryData body, GError **error)
{
    g_autoptr(PgBatchReader) reader = g_new0(PgBatchReader, 1);
    reader->body = unpack_body(body, error);
    return reader->body && load_columns(reader, error) ? g_steal_pointer(&reader) : NULL;
}

void pg_batch_reader_free(PgBatchReader *reader)
{
    pagein__batch_body__free_unpacked(reader->body, NULL);
    g_free(reader);
}

static inline uint64_t known(uint64_t value, uint64_t value_count)
{
    return value < value_count ? value : 0;
}

static void read_event(PgBatchReader *reader, PgEvent *event)
{
    size_t row = reader->next_event++;
    event->access = known(get(reader, PG_COLUMN_ACCESS, row), PG_ACCESS_COUNT);
    event->tid = get(reader, PG_COLUMN_TID, row);
    event->address = get(reader, PG_COLUMN_ADDRESS_HIGH, row) << PG_ADDRESS_LOW_BITS |
                     get(reader, PG_COLUMN_ADDRESS_LOW, row) % (1 << PG_ADDRESS_LOW_BITS);
    event->ip = get(reader, PG_COLUMN_IP, row);
    event->instructions = get(reader, PG_COLUMN_INSTRUCTIONS, row);
    event->stack = get(reader, PG_COLUMN_STACK, row);
    event->extra_pages = get(reader, PG_COLUMN_EXTRA_PAGES, row);
    event->frame = get(reader, PG_COLUMN_FRAME, row);
    event->old_frame = get(reader, PG_COLUMN_OLD_FRAME, row);
    event->swap_device = get(reader, PG_COLUMN_SWAP_DEVICE, row);
    event->swap_slot = get(reader, PG_COLUMN_SWAP_SLOT, row);
    event->file = get(reader, PG_COLUMN_FILE, row);
    event->file_page = get(reader, PG_COLUMN_FILE_PAGE, row);
    event->latency_ns = get(reader, PG_COLUMN_LATENCY, row);
    event->reason = known(get(reader, PG_COLUMN_REASON, row), PG_REASON_COUNT);
}

static void read_block(PgBatchReader *reader, PgBlock *block)
{
    size_t row = reader->next_block++;
    block->address = reader->block_end + get(reader, PG_COLUMN_BLOCK_ADDRESS, row);
    block->instruction_count = get(reader, PG_COLUMN_BLOCK_SIZE, row);
    block->lengths = reader->body->instruction_lengths.data + reader->next_length;
    block->size_bytes = 0;
    for (uint32_t i = 0; i < block->instruction_count; i++)
        block->size_bytes += block->lengths[i];
    reader->next_length += block->instruction_count;
    reader->block_end = block->address + block->size_bytes;
}

gboolean pg_batch_reader_next(PgBatchReader *reader, PgItem *item)
{
    while (reader->next_item < reader->body->n_kinds) {
        size_t row = reader->next_item++;
        uint64_t kind = get(reader, PG_COLUMN_KIND, row);
        if (kind == PG_KIND(NOTE))
            item->note = reader->body->notes[reader->next_note++];
        else if (kind == PG_KIND(BLOCK))
            read_block(reader, &item->block);
        else
            read_event(reader, &item->event);
        if (kind >= PG_KIND_COUNT)
            continue;
        item->kind = kind;
        item->time_ns = get(reader, PG_COLUMN_TIME, row);
        item->space = get(reader, PG_COLUMN_SPACE, row);
        return TRUE;
    }
    return FALSE;
}
