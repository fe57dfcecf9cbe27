/* A sparse set of numbers, such as the pages of a file. All zeroes is the empty set. */
#pragma once

#include "lib/base/table.h"

typedef struct {
    PgTable *words;
    uint64_t count;
    uint64_t used_bytes; /* the table points here, so a set that is in use must not move */
} PgBits;

void pg_bits_clear(PgBits *bits);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PgBits, pg_bits_clear)

void pg_bits_add(PgBits *bits, uint64_t first, uint64_t count);
void pg_bits_add_all(PgBits *bits, const PgBits *other);

/* Removes a number, and says whether it was there. */
gboolean pg_bits_take(PgBits *bits, uint64_t number);

/* Finds the first member from `*number` on. */
gboolean pg_bits_next(const PgBits *bits, uint64_t *number);

/* The members in a range whose ends are multiples of 64. */
uint64_t pg_bits_count(const PgBits *bits, uint64_t first, uint64_t count);
