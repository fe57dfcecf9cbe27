/* Finds the intact frames of a file or a pipe, from any offset on, and whatever lies between them.
 */
#pragma once

#include "lib/recording/frame.h"

/* Read the fields of the first group freely. */
typedef struct {
    char *path; /* This is what messages call the file. */
    int fd;
    uint64_t size_bytes; /* This was the size on opening. It is 0 for a pipe. */
    gboolean is_regular;
    gboolean can_seek;   /* The file is a regular one, and can be opened again by its path. */
    uint64_t read_bytes; /* This is the offset up to which the file has been buffered. */

    GPollFD cancel;
    gboolean ended; /* There is no more to read, and the file will not grow. */
    GByteArray *buffer;
    size_t used_bytes; /* This many bytes at the buffer's start have been consumed. */
    size_t step_bytes;
    uint64_t wasted_bytes;
} PgScanner;

typedef enum {
    PG_SUPPLY_ENOUGH,
    PG_SUPPLY_ENDED,
    PG_SUPPLY_GROWING, /* The file has no more for now, but its writer is alive. */
    PG_SUPPLY_FAILED
} PgSupply;

/*
 * Opens `path`, or standard input if that is "-". `cancel` may be NULL. The caller clears the
 * scanner even after a failure.
 */
gboolean pg_scanner_open(PgScanner *scanner, const char *path, const GPollFD *cancel,
                         GError **error);
void pg_scanner_clear(PgScanner *scanner);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PgScanner, pg_scanner_clear)

/* Finds the next intact frame that starts before the offset `end`. The caller frees the frame. */
PgSupply pg_scanner_find(PgScanner *scanner, uint64_t end, Pagein__Frame **frame, GError **error);

/* Returns the offset of the next byte, which after pg_scanner_find() is the end of its frame. */
uint64_t pg_scanner_position(const PgScanner *scanner);

/* Moves to an offset. Only a scanner that has `can_seek` can do so. */
void pg_scanner_seek(PgScanner *scanner, uint64_t offset);

/* Buffers the next `wanted` bytes, without consuming them. The two functions below show them. */
PgSupply pg_scanner_need(PgScanner *scanner, size_t wanted, GError **error);
size_t pg_scanner_available(const PgScanner *scanner);
const uint8_t *pg_scanner_bytes(const PgScanner *scanner);

/* Waits until the time is up or `fd` is readable. `fd` may be -1. Fails if it is cancelled. */
gboolean pg_scanner_await(const PgScanner *scanner, int fd, int timeout_ms, GError **error);
