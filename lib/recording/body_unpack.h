/* Decodes a BatchBody as pg_unpack() does, but leaves its columns packed until they are read. */
#pragma once

#include "lib/recording/columns.h"

#define PG_PACKED_STEP 32

/* The unread part of a column that has been checked. A copy of it can be read independently. */
typedef struct {
    const uint8_t *at;
    size_t count;
    gboolean is_delta;
    uint64_t sum; /* the sum of the deltas that have been read */
} PgPacked;

typedef struct {
    PgPacked columns[PG_COLUMN_COUNT];
    Pagein__BatchBody *rest; /* the fields that are not columns */
    uint8_t *data;
    size_t used_bytes; /* an upper bound on the memory of `rest` and `data` */
} PgBody;

/*
 * Decodes `data` into `body`, and fails as pg_unpack() does. The body takes ownership of `data`,
 * which must come from g_malloc(). The caller must clear the body even after a failure.
 */
gboolean pg_body_unpack(PgBody *body, uint8_t *data, size_t size_bytes, GError **error);
void pg_body_clear(PgBody *body);

/* Reads a column's next values, with any deltas undone. Returns how many, or 0 at its end. */
size_t pg_packed_read(PgPacked *column, uint64_t values[restrict PG_PACKED_STEP]);
