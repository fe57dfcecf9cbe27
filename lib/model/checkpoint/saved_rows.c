#include "lib/model/checkpoint/saved_rows.h"

typedef struct {
    unsigned column_count;
    uint32_t deltas; /* A column's bit is set if it holds differences from the row before. */
} Shape;

static Shape shape_of(const ProtobufCMessage *message)
{
    if (message->descriptor == &pagein__saved_state__regions__descriptor)
        return (Shape){PG_SAVED_PROTECTION + 1, 1 << PG_SAVED_MAPPING};
    if (message->descriptor == &pagein__saved_state__pages__descriptor)
        return (Shape){PG_SAVED_MAKER + 1, 1 << PG_SAVED_INDEX | 1 << PG_SAVED_LOCATION |
                                               1 << PG_SAVED_ORDER | 1 << PG_SAVED_MAKER};
    if (message->descriptor == &pagein__saved_state__heap__descriptor)
        return (Shape){PG_SAVED_ALLOCATOR + 1, 1 << PG_SAVED_INDEX | 1 << PG_SAVED_ALLOCATOR};
    if (message->descriptor == &pagein__saved_state__usages__descriptor)
        return (Shape){PG_SAVED_IS_DOUBTFUL + 1, 1 << PG_SAVED_INDEX | 1 << PG_SAVED_SAMPLED_MS |
                                                     1 << PG_SAVED_IDLE_SINCE_MS};
    if (message->descriptor == &pagein__saved_state__makers__descriptor)
        return (Shape){PG_SAVED_MAPPING_COUNT + 1,
                       1 << PG_SAVED_SPACE | 1 << PG_SAVED_STACK | 1 << PG_SAVED_IP};
    return (Shape){PG_SAVED_USED_MS + 1,
                   1 << PG_SAVED_INDEX | 1 << PG_SAVED_FILE | 1 << PG_SAVED_FILE_PAGE};
}

static size_t *count_of(const ProtobufCMessage *message, unsigned column)
{
    return G_STRUCT_MEMBER_P(message, message->descriptor->fields[column].quantifier_offset);
}

static uint64_t **values_of(const ProtobufCMessage *message, unsigned column)
{
    return G_STRUCT_MEMBER_P(message, message->descriptor->fields[column].offset);
}

void pg_saved_rows_pack(ProtobufCMessage *message, const PgSavedRow *rows, size_t count,
                        uint64_t *storage)
{
    Shape shape = shape_of(message);
    for (unsigned column = 0; column < shape.column_count; column++, storage += count) {
        gboolean is_delta = shape.deltas >> column & 1;
        uint64_t any = column == 0;
        for (size_t i = 0; i < count; i++)
            any |= storage[i] = rows[i].at[column] - (is_delta && i ? rows[i - 1].at[column] : 0);
        *count_of(message, column) = any ? count : 0;
        *values_of(message, column) = storage;
    }
}

size_t pg_saved_rows_count(const ProtobufCMessage *message)
{
    return *count_of(message, 0);
}

void pg_saved_rows_read(const ProtobufCMessage *message, size_t number, PgSavedRow *row)
{
    Shape shape = shape_of(message);
    for (unsigned column = 0; column < shape.column_count; column++) {
        uint64_t entry =
            number < *count_of(message, column) ? (*values_of(message, column))[number] : 0;
        row->at[column] = entry + (shape.deltas >> column & 1 ? row->at[column] : 0);
    }
}
