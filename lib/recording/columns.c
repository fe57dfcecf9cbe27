#include "lib/recording/columns.h"

#define PLAIN FALSE
#define DELTA TRUE
#define ROW(name, field, coding, ...)                                                              \
    {#field, offsetof(Pagein__BatchBody, n_##field), offsetof(Pagein__BatchBody, field), coding},

static const struct {
    const char *name;
    size_t count_offset;
    size_t values_offset;
    gboolean is_delta;
} COLUMNS[] = {PG_COLUMNS(ROW)};

gboolean pg_column_is_delta(PgColumn column)
{
    return COLUMNS[column].is_delta;
}

PgColumn pg_column_of_field(const ProtobufCFieldDescriptor *field)
{
    PgColumn column = 0;
    while (column < PG_COLUMN_COUNT && !(field && field->offset == COLUMNS[column].values_offset))
        column++;
    return column;
}

const char *pg_column_name(PgColumn column)
{
    return COLUMNS[column].name;
}

size_t pg_column_length(PgColumn column, size_t items, size_t events, size_t blocks)
{
    return column < PG_FIRST_EVENT_COLUMN   ? items
           : column < PG_FIRST_BLOCK_COLUMN ? events
                                            : blocks;
}

size_t *pg_column_count(Pagein__BatchBody *body, PgColumn column)
{
    return G_STRUCT_MEMBER_P(body, COLUMNS[column].count_offset);
}

uint64_t **pg_column_values(Pagein__BatchBody *body, PgColumn column)
{
    return G_STRUCT_MEMBER_P(body, COLUMNS[column].values_offset);
}
