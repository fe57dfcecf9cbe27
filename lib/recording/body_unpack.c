/*
 * protobuf-c would spend most of a replay's decoding on packed numbers, and the numbers of a batch
 * do not fit the processor's cache once they are unpacked. Every usual encoder packs the columns
 * and puts them first, so this file reads such columns directly. A body with any other layout is
 * decoded by protobuf-c, and then encoded again in the usual layout.
 */
#include "lib/recording/body_unpack.h"

#include <string.h>

#include "lib/recording/unpack.h"

#define LENGTH_DELIMITED 2
#define MAX_VARINT_BYTES 10
#define GROUP_BYTES 8
#define HIGH_BITS UINT64_C(0x8080808080808080)

typedef struct {
    const uint8_t *at;
    const uint8_t *end;
} Bytes;

static gboolean read_varint(Bytes *bytes, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 7 * MAX_VARINT_BYTES && bytes->at < bytes->end; shift += 7) {
        uint8_t byte = *bytes->at++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return TRUE;
    }
    return FALSE;
}

/*
 * Returns the next eight bytes as one word, with the first of them lowest. Bytes past the end are
 * given as 0x80, so that none of them is taken for the last byte of a number.
 */
static inline uint64_t peek_group(Bytes bytes)
{
    uint64_t group = HIGH_BITS;
    if (G_LIKELY(bytes.end - bytes.at >= GROUP_BYTES))
        memcpy(&group, bytes.at, GROUP_BYTES);
    else
        memcpy(&group, bytes.at, bytes.end - bytes.at);
    return GUINT64_FROM_LE(group);
}

/*
 * Returns how many numbers the bytes hold, or 0 if one is cut short or too long. It counts the
 * bytes without the high bit, since only the last byte of each number lacks it.
 */
static size_t count_values(Bytes bytes)
{
    if (bytes.at == bytes.end || bytes.end[-1] >= 0x80)
        return 0;
    size_t count = 0;
    for (unsigned open_bytes = 0; bytes.at < bytes.end;
         bytes.at += MIN(bytes.end - bytes.at, GROUP_BYTES)) {
        uint64_t lasts = ~peek_group(bytes) & HIGH_BITS;
        open_bytes += lasts ? __builtin_ctzll(lasts) / 8 : GROUP_BYTES;
        if (open_bytes >= MAX_VARINT_BYTES)
            return 0;
        if (lasts)
            open_bytes = __builtin_clzll(lasts) / 8;
        count += (lasts >> 7) * (HIGH_BITS >> 7) >> 56;
    }
    return count;
}

/* Reads one number. It checks no bounds, since count_values() has found the number to be whole. */
static inline uint64_t take_value(const uint8_t **at)
{
    uint64_t value = *(*at)++;
    /* Most columns hold little else than numbers of one byte. */
    if (G_UNLIKELY(value >= 0x80)) {
        value -= 0x80;
        for (unsigned shift = 7, byte = 0x80; byte >= 0x80; shift += 7) {
            byte = *(*at)++;
            value |= (uint64_t)(byte & 0x7f) << shift;
        }
    }
    return value >> 1 ^ -(value & 1);
}

static inline gboolean begins_with_zeroes(const uint8_t *at, size_t count)
{
    uint8_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= at[i];
    return !bits;
}

size_t pg_packed_read(PgPacked *column, uint64_t values[restrict PG_PACKED_STEP])
{
    size_t count = MIN(column->count, PG_PACKED_STEP);
    const uint8_t *at = column->at;
    uint64_t sum = column->sum;
    if (count == PG_PACKED_STEP && begins_with_zeroes(at, PG_PACKED_STEP)) {
        for (size_t i = 0; i < PG_PACKED_STEP; i++)
            values[i] = sum;
        at += PG_PACKED_STEP;
    } else if (column->is_delta) {
        for (size_t i = 0; i < count; i++)
            values[i] = sum += take_value(&at);
    } else {
        for (size_t i = 0; i < count; i++)
            values[i] = take_value(&at);
    }
    column->at = at;
    column->sum = sum;
    column->count -= count;
    return count;
}

/* Takes the next field, but only if that is a sound column which has not come before. */
static gboolean take_column(PgBody *body, Bytes *bytes)
{
    Bytes field = *bytes;
    uint64_t key;
    uint64_t size_bytes;
    if (!read_varint(&field, &key) || key % 8 != LENGTH_DELIMITED || key > UINT32_MAX ||
        !read_varint(&field, &size_bytes) || size_bytes > (size_t)(field.end - field.at))
        return FALSE;
    PgColumn column = pg_column_of_field(
        protobuf_c_message_descriptor_get_field(&pagein__batch_body__descriptor, key / 8));
    field.end = field.at + size_bytes;
    size_t count =
        column < PG_COLUMN_COUNT && !body->columns[column].count ? count_values(field) : 0;
    if (!count)
        return FALSE;
    body->columns[column] =
        (PgPacked){.at = field.at, .count = count, .is_delta = pg_column_is_delta(column)};
    bytes->at = field.end;
    return TRUE;
}

/* Finds the columns at the start of the body's data, and returns the bytes that follow them. */
static Bytes find_columns(PgBody *body, size_t size_bytes)
{
    Bytes bytes = {body->data, body->data + size_bytes};
    memset(body->columns, 0, sizeof body->columns);
    while (take_column(body, &bytes))
        continue;
    return bytes;
}

static gboolean has_columns(Pagein__BatchBody *message)
{
    for (PgColumn number = 0; number < PG_COLUMN_COUNT; number++)
        if (*pg_column_count(message, number))
            return TRUE;
    return FALSE;
}

static gboolean respell(PgBody *body, size_t size_bytes, GError **error)
{
    pagein__batch_body__free_unpacked(body->rest, NULL);
    body->used_bytes = 0;
    body->rest = pg_unpack_counted(&pagein__batch_body__descriptor, body->data, size_bytes,
                                   &body->used_bytes, error);
    if (!body->rest)
        return FALSE;
    Pagein__BatchBody columns = *body->rest;
    columns.n_notes = columns.instruction_lengths.len = 0;
    size_bytes = pagein__batch_body__get_packed_size(&columns);
    body->data = g_realloc(body->data, size_bytes);
    body->used_bytes += size_bytes;
    find_columns(body, pagein__batch_body__pack(&columns, body->data));
    return TRUE;
}

gboolean pg_body_unpack(PgBody *body, uint8_t *data, size_t size_bytes, GError **error)
{
    body->data = data;
    body->used_bytes = size_bytes;
    Bytes rest = find_columns(body, size_bytes);
    body->rest = pg_unpack_counted(&pagein__batch_body__descriptor, rest.at, rest.end - rest.at,
                                   &body->used_bytes, error);
    return body->rest && (!has_columns(body->rest) || respell(body, size_bytes, error));
}

void pg_body_clear(PgBody *body)
{
    pagein__batch_body__free_unpacked(body->rest, NULL);
    g_free(body->data);
}
