/* The numeric columns of a BatchBody, as the batch writer and reader both see them. */
#pragma once

#include "stream/item.h"

/* In the order of the schema's fields. */
typedef enum {
    PG_COLUMN_KIND,
    PG_COLUMN_TIME,
    PG_COLUMN_SPACE,

    PG_COLUMN_ACCESS,
    PG_COLUMN_TID,
    PG_COLUMN_ADDRESS_HIGH,
    PG_COLUMN_ADDRESS_LOW,
    PG_COLUMN_IP,
    PG_COLUMN_INSTRUCTIONS,
    PG_COLUMN_STACK,
    PG_COLUMN_EXTRA_PAGES,
    PG_COLUMN_FRAME,
    PG_COLUMN_OLD_FRAME,
    PG_COLUMN_SWAP_DEVICE,
    PG_COLUMN_SWAP_SLOT,
    PG_COLUMN_FILE,
    PG_COLUMN_FILE_PAGE,
    PG_COLUMN_LATENCY,
    PG_COLUMN_REASON,

    PG_COLUMN_BLOCK_ADDRESS,
    PG_COLUMN_BLOCK_SIZE,
    PG_COLUMN_COUNT
} PgColumn;

#define PG_ADDRESS_LOW_BITS 12

static inline gboolean pg_column_is_delta(PgColumn column)
{
    const uint32_t delta =
        1 << PG_COLUMN_TIME | 1 << PG_COLUMN_SPACE | 1 << PG_COLUMN_TID |
        1 << PG_COLUMN_ADDRESS_HIGH | 1 << PG_COLUMN_IP | 1 << PG_COLUMN_INSTRUCTIONS |
        1 << PG_COLUMN_STACK | 1 << PG_COLUMN_FRAME | 1 << PG_COLUMN_OLD_FRAME |
        1 << PG_COLUMN_SWAP_SLOT | 1 << PG_COLUMN_FILE | 1 << PG_COLUMN_FILE_PAGE;
    return delta >> column & 1;
}

/* Of these three, the one that says how many entries a column has. */
static inline size_t pg_column_length(PgColumn column, size_t items, size_t events, size_t blocks)
{
    return column < PG_COLUMN_ACCESS ? items : column < PG_COLUMN_BLOCK_ADDRESS ? events : blocks;
}

static inline size_t *pg_column_count(Pagein__BatchBody *body, PgColumn column)
{
    return G_STRUCT_MEMBER_P(body, pagein__batch_body__descriptor.fields[column].quantifier_offset);
}

static inline uint64_t **pg_column_values(Pagein__BatchBody *body, PgColumn column)
{
    return G_STRUCT_MEMBER_P(body, pagein__batch_body__descriptor.fields[column].offset);
}
