/* Reads the lines of a text file in UTF-8, which may be gzipped and may have any line ends. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define PG_MAX_LINE_BYTES (1u << 20)

typedef struct PgLines PgLines;

/* Takes `fd`. */
PgLines *pg_lines_new(int fd);
void pg_lines_free(PgLines *lines);

/*
 * The next line, without its end or a byte-order mark, which the caller may change until the next
 * call. NULL at the end; and with `error` set if the file is unreadable from here on, or no text.
 */
GString *pg_lines_next(PgLines *lines, GError **error);

/* Of the latest line, from 1. */
uint64_t pg_lines_number(const PgLines *lines);

/* From 0 to 1; always 0 for a pipe. */
double pg_lines_progress(const PgLines *lines);
