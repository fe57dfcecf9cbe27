#include "lib/symbols/cursor.h"

#include <string.h>

PgCursor pg_cursor_after(PgCursor cursor, uint64_t offset)
{
    if (!cursor.at || offset > cursor.left_bytes)
        return (PgCursor){.failed = TRUE};
    return (PgCursor){cursor.at + offset, cursor.left_bytes - offset, cursor.failed};
}

uint64_t pg_cursor_fixed(PgCursor *cursor, size_t size_bytes)
{
    const uint8_t *bytes = cursor->at;
    *cursor = pg_cursor_after(*cursor, size_bytes);
    uint64_t value = 0;
    if (cursor->at)
        memcpy(&value, bytes, MIN(size_bytes, sizeof value));
    return GUINT64_FROM_LE(value);
}

uint64_t pg_cursor_element(PgCursor array, uint64_t index, size_t size_bytes)
{
    array = pg_cursor_after(array, index * size_bytes);
    return pg_cursor_fixed(&array, size_bytes);
}

static uint64_t read_leb128(PgCursor *cursor, gboolean is_signed)
{
    uint64_t value = 0;
    uint64_t byte = 0x80;
    unsigned shift = 0;
    for (; byte & 0x80 && shift < 64; shift += 7) {
        byte = pg_cursor_fixed(cursor, 1);
        value |= (byte & 0x7f) << shift;
    }
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

uint64_t pg_cursor_unsigned(PgCursor *cursor)
{
    return read_leb128(cursor, FALSE);
}

int64_t pg_cursor_signed(PgCursor *cursor)
{
    return (int64_t)read_leb128(cursor, TRUE);
}

const char *pg_cursor_string(PgCursor cursor)
{
    return cursor.at && memchr(cursor.at, '\0', cursor.left_bytes) ? (const char *)cursor.at : NULL;
}
