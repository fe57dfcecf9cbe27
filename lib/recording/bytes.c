#include "lib/recording/bytes.h"

#include <string.h>

#include "lib/recording/bounds.h"

ProtobufCBinaryData pg_bytes_of(const char *text)
{
    return (ProtobufCBinaryData){text ? strnlen(text, PG_MAX_STRING_BYTES) : 0, (uint8_t *)text};
}

ProtobufCBinaryData *pg_bytes_of_command(const char *const *words, size_t *count)
{
    enum {
        FIELD_OVERHEAD_BYTES = 4
    };
    GArray *list = g_array_new(FALSE, FALSE, sizeof(ProtobufCBinaryData));
    size_t total_bytes = 0;
    for (; words && *words; words++) {
        ProtobufCBinaryData word = pg_bytes_of(*words);
        total_bytes += word.len + FIELD_OVERHEAD_BYTES;
        if (total_bytes > PG_MAX_COMMAND_BYTES) {
            word = pg_bytes_of("...");
            g_array_append_val(list, word);
            break;
        }
        g_array_append_val(list, word);
    }
    *count = list->len;
    return (ProtobufCBinaryData *)g_array_free(list, FALSE);
}

char *pg_bytes_dup(ProtobufCBinaryData bytes)
{
    return g_strndup(bytes.len ? (const char *)bytes.data : "", bytes.len);
}

GStrv pg_bytes_dup_all(const ProtobufCBinaryData *list, size_t count)
{
    GStrv strings = g_new0(char *, count + 1);
    for (size_t i = 0; i < count; i++)
        strings[i] = pg_bytes_dup(list[i]);
    return strings;
}

gboolean pg_bytes_equal(ProtobufCBinaryData one, ProtobufCBinaryData other)
{
    return one.len == other.len && (!one.len || memcmp(one.data, other.data, one.len) == 0);
}
