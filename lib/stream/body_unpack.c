/*
 * protobuf-c spends most of a replay's decoding on packed numbers. Every usual encoder puts the
 * columns first, packed and in order, so those are read here. Anything else is left to it.
 */
#include "stream/body_unpack.h"

#include <stdlib.h>
#include <string.h>

#include "stream/bounds.h"
#include "stream/columns.h"
#include "stream/unpack.h"

#define LENGTH_DELIMITED 2
#define MAX_VARINT_BYTES 10
#define GROUP_BYTES 8

typedef struct {
    const uint8_t *at;
    const uint8_t *end;
} Cursor;

typedef struct {
    uint64_t *values; /* from malloc(), as protobuf-c would free them */
    size_t count;
} Column;

static inline gboolean read_varint(Cursor *cursor, uint64_t *value)
{
    uint64_t sum = 0;
    for (unsigned shift = 0; shift < 7 * MAX_VARINT_BYTES && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        sum |= (uint64_t)(byte & 0x7f) << shift;
        if (G_LIKELY(byte < 0x80)) {
            *value = sum;
            return TRUE;
        }
    }
    return FALSE;
}

static inline uint64_t unzigzag(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}

/* Most columns hold little else than numbers of one byte. */
static inline gboolean has_small_group(Cursor packed)
{
    uint64_t group;
    if (packed.end - packed.at < GROUP_BYTES)
        return FALSE;
    memcpy(&group, packed.at, GROUP_BYTES);
    return !(group & UINT64_C(0x8080808080808080));
}

static gboolean read_values(Cursor packed, Column *column)
{
    size_t room = MIN((size_t)(packed.end - packed.at), PG_MAX_BATCH_ITEMS);
    uint64_t *restrict values = room ? malloc(room * sizeof *values) : NULL;
    size_t count = 0;
    while (values && packed.at < packed.end) {
        uint64_t value;
        if (count + GROUP_BYTES <= room && has_small_group(packed)) {
            for (int i = 0; i < GROUP_BYTES; i++)
                values[count + i] = unzigzag(packed.at[i]);
            count += GROUP_BYTES;
            packed.at += GROUP_BYTES;
        } else if (count < room && read_varint(&packed, &value)) {
            values[count++] = unzigzag(value);
        } else {
            free(values);
            return FALSE;
        }
    }
    *column = (Column){values, count};
    return values != NULL;
}

/* Moves past the column only if it comes next, and is sound. */
static void read_column(Cursor *cursor, PgColumn number, Column *column)
{
    Cursor field = *cursor;
    uint64_t key;
    uint64_t size_bytes;
    if (read_varint(&field, &key) &&
        key == (pagein__batch_body__descriptor.fields[number].id << 3 | LENGTH_DELIMITED) &&
        read_varint(&field, &size_bytes) && size_bytes <= (size_t)(field.end - field.at) &&
        read_values((Cursor){field.at, field.at + size_bytes}, column))
        cursor->at = field.at + size_bytes;
}

Pagein__BatchBody *pg_body_unpack(const uint8_t *data, size_t size_bytes, GError **error)
{
    Cursor rest = {data, data + size_bytes};
    Column columns[PG_COLUMN_COUNT] = {0};
    for (PgColumn number = 0; number < PG_COLUMN_COUNT; number++)
        read_column(&rest, number, &columns[number]);
    Pagein__BatchBody *body =
        pg_unpack(&pagein__batch_body__descriptor, rest.at, rest.end - rest.at, error);

    gboolean goes_on_later = FALSE;
    for (PgColumn number = 0; number < PG_COLUMN_COUNT; number++) {
        if (!columns[number].count)
            continue;
        if (body && *pg_column_count(body, number) == 0) {
            *pg_column_values(body, number) = columns[number].values;
            *pg_column_count(body, number) = columns[number].count;
        } else {
            goes_on_later = body != NULL;
            free(columns[number].values);
        }
    }
    if (!goes_on_later)
        return body;
    pagein__batch_body__free_unpacked(body, NULL);
    return pg_unpack(&pagein__batch_body__descriptor, data, size_bytes, error);
}
