/* A sparse set of numbers, such as the pages of a file. A zeroed PgBits is the empty set. */
#pragma once

#include "lib/base/table.h"

typedef struct {
    PgTable *words;
    uint64_t count;
    /* The table points to this field, so a set must not move while it is in use. */
    uint64_t used_bytes;
} PgBits;

void pg_bits_clear(PgBits *bits);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PgBits, pg_bits_clear)

void pg_bits_add(PgBits *bits, uint64_t first, uint64_t count);
void pg_bits_add_all(PgBits *bits, const PgBits *other);

/* Removes a number from the set. Returns TRUE if it was a member. */
gboolean pg_bits_take(PgBits *bits, uint64_t number);

/* Moves `*number` to the first member that is no smaller. Returns FALSE if there is none. */
gboolean pg_bits_next(const PgBits *bits, uint64_t *number);

/* Returns how many members lie in a range. `first` and `count` must be multiples of 64. */
uint64_t pg_bits_count(const PgBits *bits, uint64_t first, uint64_t count);
