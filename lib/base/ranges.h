/* A set of a file's bytes, kept as ranges. A zeroed PgRanges is the empty set. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    uint64_t start;
    uint64_t end;
} PgRange;

typedef struct {
    PgRange *all; /* The ranges may overlap or be out of order until pg_ranges_tidy() is called. */
    size_t count;
    size_t capacity;
} PgRanges;

void pg_ranges_clear(PgRanges *ranges);
void pg_ranges_add(PgRanges *ranges, uint64_t start, uint64_t size_bytes);
void pg_ranges_add_all(PgRanges *ranges, const PgRanges *other);

/* Sorts the ranges, and joins those that overlap or touch. */
void pg_ranges_tidy(PgRanges *ranges);

/* Tidies the ranges, and returns how many of the bytes before `end` are in the set. */
uint64_t pg_ranges_count_bytes(PgRanges *ranges, uint64_t end);
