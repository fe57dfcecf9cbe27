/* Reads the lines of a text file in UTF-8, which may be gzipped and may have any line ends. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define PG_MAX_LINE_BYTES (1u << 20)

typedef struct PgLines PgLines;

/* Returns a new reader, which takes over `fd` and closes it when it is freed. */
PgLines *pg_lines_new(int fd);
void pg_lines_free(PgLines *lines);

/*
 * Returns the next line, without its line end or a byte-order mark. The reader owns the line, but
 * the caller may change it until the next call. Returns NULL at the end of the file. Returns NULL
 * and sets `error` if the rest is unreadable, or if a line is longer than PG_MAX_LINE_BYTES.
 */
GString *pg_lines_next(PgLines *lines, GError **error);

/* Returns the number of the latest line, counting from 1. */
uint64_t pg_lines_number(const PgLines *lines);

/* Returns the share of the file that has been read, from 0 to 1. It is always 0 for a pipe. */
double pg_lines_progress(const PgLines *lines);
