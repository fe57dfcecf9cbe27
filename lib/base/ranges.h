/* A set of a file's bytes, kept as ranges. All zeroes is the empty set. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    uint64_t start;
    uint64_t end;
} PgRange;

typedef struct {
    PgRange *all; /* they may overlap, and are in order only after pg_ranges_tidy() */
    size_t count;
    size_t capacity;
} PgRanges;

void pg_ranges_clear(PgRanges *ranges);
void pg_ranges_add(PgRanges *ranges, uint64_t start, uint64_t size_bytes);
void pg_ranges_add_all(PgRanges *ranges, const PgRanges *other);

/* Sorts them, and joins those that touch. */
void pg_ranges_tidy(PgRanges *ranges);

/* How many of the bytes before `end` are in the set. Tidies it. */
uint64_t pg_ranges_count_bytes(PgRanges *ranges, uint64_t end);
