/* Writes values in ClickHouse's binary formats, RowBinary and Native. */
#pragma once

#include <glib.h>
#include <string.h>

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

/* Appends a number of the given type to a GString, as in PG_BINARY_PUT(bytes, uint32_t, 7). */
#define PG_BINARY_PUT(bytes, type, value)                                                          \
    g_string_append_len(bytes, (char *)&(type){value}, sizeof(type))

static inline void pg_binary_put_length(GString *bytes, size_t length)
{
    for (; length >= 0x80; length >>= 7)
        g_string_append_c(bytes, (char)(length | 0x80));
    g_string_append_c(bytes, (char)length);
}

static inline void pg_binary_put_text(GString *bytes, const char *text)
{
    pg_binary_put_length(bytes, strlen(text));
    g_string_append(bytes, text);
}
