/* Decodes a BatchBody as pg_unpack() does, but leaves its columns packed until they are read. */
#pragma once

#include "lib/recording/columns.h"

#define PG_PACKED_STEP 32

/* What is left of a column, which has been checked. A copy reads on by itself. */
typedef struct {
    const uint8_t *at;
    size_t count;
    gboolean is_delta;
    uint64_t sum; /* of the deltas so far */
} PgPacked;

typedef struct {
    PgPacked columns[PG_COLUMN_COUNT];
    Pagein__BatchBody *rest; /* for its other fields */
    uint8_t *data;
    size_t used_bytes; /* at least the memory of those two */
} PgBody;

/* Takes `data`, which is from g_malloc(). Clear the body even after a failure. */
gboolean pg_body_unpack(PgBody *body, uint8_t *data, size_t size_bytes, GError **error);
void pg_body_clear(PgBody *body);

/* Takes the next values, with any deltas undone, and returns how many. */
size_t pg_packed_read(PgPacked *column, uint64_t values[restrict PG_PACKED_STEP]);
