/* Reads little-endian numbers from bytes that may be damaged, and never reads past their end. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* A read past the end gives 0, and leaves the cursor empty and failed. */
typedef struct {
    const uint8_t *at;
    size_t left_bytes;
    gboolean failed;
} PgCursor;

/* Returns a cursor that lies `offset` bytes further on, or a failed one if that is past the end. */
PgCursor pg_cursor_after(PgCursor cursor, uint64_t offset);

/* Reads a number of up to 8 bytes. */
uint64_t pg_cursor_fixed(PgCursor *cursor, size_t size_bytes);

/*
 * Returns one element of an array that begins at the cursor, whose numbers have `size_bytes` each.
 */
uint64_t pg_cursor_element(PgCursor array, uint64_t index, size_t size_bytes);

/* These read LEB128 numbers, which have seven bits in each byte. */
uint64_t pg_cursor_unsigned(PgCursor *cursor);
int64_t pg_cursor_signed(PgCursor *cursor);

/* Returns the string at the cursor, without copying it, or NULL if no NUL byte ends it. */
const char *pg_cursor_string(PgCursor cursor);
