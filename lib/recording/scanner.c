#include "lib/recording/scanner.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/recording/bounds.h"

/* Reads start small and grow, since a search wants only one frame from each place. */
#define MIN_STEP_BYTES (1u << 12)
#define MAX_STEP_BYTES (1u << 18)

/* Checking a false frame costs its length, so a file full of markers could take quadratic time. */
#define SEARCH_ALLOWANCE_BYTES (16 * (uint64_t)PG_MAX_FRAME_BYTES)

size_t pg_scanner_available(const PgScanner *scanner)
{
    return scanner->buffer->len - scanner->used_bytes;
}

const uint8_t *pg_scanner_bytes(const PgScanner *scanner)
{
    return scanner->buffer->data + scanner->used_bytes;
}

static gboolean fail_to_read(const PgScanner *scanner, int cause, GError **error)
{
    return pg_fail(error, PG_ERROR_IO, "cannot read %s: %s%s", scanner->path, g_strerror(cause),
                   cause == EACCES ? "; if root recorded it, use sudo, or chown it" : "");
}

gboolean pg_scanner_await(const PgScanner *scanner, int fd, int timeout_ms, GError **error)
{
    GPollFD watched[] = {scanner->cancel, {.fd = fd, .events = G_IO_IN}};
    if (TEMP_FAILURE_RETRY(g_poll(watched, G_N_ELEMENTS(watched), timeout_ms)) > 0 &&
        watched[0].revents)
        return pg_fail(error, PG_ERROR_CANCELLED, "reading %s was cancelled", scanner->path);
    return TRUE;
}

/* Buffers `wanted` bytes, or as many as the file has. */
static gboolean fill(PgScanner *scanner, size_t wanted, GError **error)
{
    while (pg_scanner_available(scanner) < wanted) {
        if (scanner->used_bytes >= pg_scanner_available(scanner)) {
            g_byte_array_remove_range(scanner->buffer, 0, scanner->used_bytes);
            scanner->used_bytes = 0;
        }
        if (!scanner->is_regular && !pg_scanner_await(scanner, scanner->fd, -1, error))
            return FALSE;
        guint start = scanner->buffer->len;
        g_byte_array_set_size(scanner->buffer, start + scanner->step_bytes);
        ssize_t got = TEMP_FAILURE_RETRY(
            read(scanner->fd, scanner->buffer->data + start, scanner->step_bytes));
        g_byte_array_set_size(scanner->buffer, start + MAX(got, 0));
        if (got < 0)
            return fail_to_read(scanner, errno, error);
        if (got == 0)
            break;
        scanner->read_bytes += got;
        scanner->step_bytes = MIN(2 * scanner->step_bytes, MAX_STEP_BYTES);
    }
    return TRUE;
}

/* A writer holds a lock for as long as it lives, which tells a growing file from a cut one. */
static gboolean is_being_written(const PgScanner *scanner)
{
    if (flock(scanner->fd, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK;
    flock(scanner->fd, LOCK_UN);
    return FALSE;
}

PgSupply pg_scanner_need(PgScanner *scanner, size_t wanted, GError **error)
{
    if (pg_scanner_available(scanner) >= wanted)
        return PG_SUPPLY_ENOUGH;
    if (scanner->ended)
        return PG_SUPPLY_ENDED;
    gboolean growing = scanner->is_regular && is_being_written(scanner);
    if (!fill(scanner, wanted, error))
        return PG_SUPPLY_FAILED;
    if (pg_scanner_available(scanner) >= wanted)
        return PG_SUPPLY_ENOUGH;
    scanner->ended = !growing;
    return growing ? PG_SUPPLY_GROWING : PG_SUPPLY_ENDED;
}

static void skip_to_marker(PgScanner *scanner)
{
    const uint8_t *marker = memchr(pg_scanner_bytes(scanner) + 1, PG_FRAME_MARKER[0],
                                   pg_scanner_available(scanner) - 1);
    scanner->used_bytes = marker ? (size_t)(marker - scanner->buffer->data) : scanner->buffer->len;
}

uint64_t pg_scanner_position(const PgScanner *scanner)
{
    return scanner->read_bytes - pg_scanner_available(scanner);
}

PgSupply pg_scanner_find(PgScanner *scanner, uint64_t end, Pagein__Frame **frame, GError **error)
{
    for (;; skip_to_marker(scanner)) {
        if (pg_scanner_position(scanner) >= end)
            return PG_SUPPLY_ENDED;
        PgSupply supply = pg_scanner_need(scanner, PG_FRAME_HEAD_BYTES, error);
        if (supply != PG_SUPPLY_ENOUGH)
            return supply;
        size_t size_bytes = pg_frame_size(pg_scanner_bytes(scanner), NULL);
        if (size_bytes == 0 ||
            scanner->wasted_bytes + size_bytes > SEARCH_ALLOWANCE_BYTES + 4 * scanner->read_bytes)
            continue;
        supply = pg_scanner_need(scanner, size_bytes, error);
        if (supply == PG_SUPPLY_ENDED)
            continue;
        if (supply != PG_SUPPLY_ENOUGH)
            return supply;
        *frame = pg_frame_decode(pg_scanner_bytes(scanner), size_bytes, NULL);
        if (*frame) {
            scanner->used_bytes += size_bytes;
            return PG_SUPPLY_ENOUGH;
        }
        scanner->wasted_bytes += size_bytes;
    }
}

gboolean pg_scanner_open(PgScanner *scanner, const char *path, const GPollFD *cancel,
                         GError **error)
{
    gboolean is_stdin = strcmp(path, "-") == 0;
    *scanner = (PgScanner){.path = g_strdup(is_stdin ? "standard input" : path),
                           .cancel = cancel ? *cancel : (GPollFD){.fd = -1},
                           .buffer = g_byte_array_new(),
                           .step_bytes = MIN_STEP_BYTES};
    scanner->fd =
        is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (scanner->fd < 0 || fstat(scanner->fd, &status) != 0)
        return fail_to_read(scanner, errno, error);
    scanner->size_bytes = status.st_size;
    scanner->is_regular = S_ISREG(status.st_mode);
    scanner->can_seek = scanner->is_regular && !is_stdin;
    return TRUE;
}

void pg_scanner_clear(PgScanner *scanner)
{
    if (scanner->path && scanner->fd >= 0)
        close(scanner->fd);
    g_clear_pointer(&scanner->buffer, g_byte_array_unref);
    g_clear_pointer(&scanner->path, g_free);
}

void pg_scanner_seek(PgScanner *scanner, uint64_t offset)
{
    scanner->read_bytes = MIN(offset, scanner->size_bytes);
    scanner->ended = lseek(scanner->fd, (off_t)scanner->read_bytes, SEEK_SET) < 0;
    g_byte_array_set_size(scanner->buffer, 0);
    scanner->used_bytes = 0;
    scanner->step_bytes = MIN_STEP_BYTES;
}
