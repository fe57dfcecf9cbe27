#include "lib/recording/file_source.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/recording/bounds.h"
#include "lib/recording/frame.h"

#define READ_BYTES (1u << 18)
#define FOLLOW_POLL_MS 20

/* Checking a false frame costs its length, so a file full of markers could take quadratic time. */
#define SEARCH_ALLOWANCE_BYTES (16 * (uint64_t)PG_MAX_FRAME_BYTES)

/* A file that lacks the magic number is searched this far for a frame. */
#define HEAD_SEARCH_BYTES (2 * (uint64_t)PG_MAX_FRAME_BYTES)

typedef struct {
    char *path;
    int fd;
    uint64_t size_bytes; /* 0 for a pipe */
    gboolean is_regular;
    gboolean follow;
    GPollFD cancel;
    gboolean caught_up;
    gboolean ended;       /* There is no more to read, and the file will not grow. */
    Pagein__Frame *first; /* The frame that was found on opening, until it is given out. */
    GBytes *run_id;

    GByteArray *buffer;
    size_t used_bytes; /* This many bytes at the buffer's start have been consumed. */
    uint64_t read_bytes;
    uint64_t wasted_bytes;
} FileSource;

static void file_source_free(void *state)
{
    FileSource *file = state;
    if (file->fd >= 0)
        close(file->fd);
    g_byte_array_unref(file->buffer);
    pg_frame_free(file->first);
    g_bytes_unref(file->run_id);
    g_free(file->path);
    g_free(file);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileSource, file_source_free)

static size_t available(const FileSource *file)
{
    return file->buffer->len - file->used_bytes;
}

static const uint8_t *next_bytes(const FileSource *file)
{
    return file->buffer->data + file->used_bytes;
}

static gboolean fail_to_read(const FileSource *file, int cause, GError **error)
{
    return pg_fail(error, PG_ERROR_IO, "cannot read %s: %s%s", file->path, g_strerror(cause),
                   cause == EACCES ? "; if root recorded it, use sudo, or chown it" : "");
}

/* Waits until the time is up or `fd` is readable. `fd` may be -1. Fails if it is cancelled. */
static gboolean await(const FileSource *file, int fd, int timeout_ms, GError **error)
{
    GPollFD watched[] = {file->cancel, {.fd = fd, .events = G_IO_IN}};
    if (TEMP_FAILURE_RETRY(g_poll(watched, G_N_ELEMENTS(watched), timeout_ms)) > 0 &&
        watched[0].revents)
        return pg_fail(error, PG_ERROR_CANCELLED, "reading %s was cancelled", file->path);
    return TRUE;
}

/* Buffers `wanted` bytes, or as many as the file has. */
static gboolean fill(FileSource *file, size_t wanted, GError **error)
{
    while (available(file) < wanted) {
        if (file->used_bytes >= available(file)) {
            g_byte_array_remove_range(file->buffer, 0, file->used_bytes);
            file->used_bytes = 0;
        }
        if (!file->is_regular && !await(file, file->fd, -1, error))
            return FALSE;
        guint start = file->buffer->len;
        g_byte_array_set_size(file->buffer, start + READ_BYTES);
        ssize_t got = TEMP_FAILURE_RETRY(read(file->fd, file->buffer->data + start, READ_BYTES));
        g_byte_array_set_size(file->buffer, start + MAX(got, 0));
        if (got < 0)
            return fail_to_read(file, errno, error);
        if (got == 0)
            break;
        file->read_bytes += got;
    }
    return TRUE;
}

/* A writer holds a lock for as long as it lives, which tells a growing file from a cut one. */
static gboolean is_being_written(const FileSource *file)
{
    if (flock(file->fd, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK;
    flock(file->fd, LOCK_UN);
    return FALSE;
}

typedef enum {
    SUPPLY_ENOUGH,
    SUPPLY_ENDED,
    SUPPLY_GROWING,
    SUPPLY_FAILED
} Supply;

static Supply need(FileSource *file, size_t wanted, GError **error)
{
    if (available(file) >= wanted)
        return SUPPLY_ENOUGH;
    if (file->ended)
        return SUPPLY_ENDED;
    gboolean growing = file->is_regular && is_being_written(file);
    if (!fill(file, wanted, error))
        return SUPPLY_FAILED;
    if (available(file) >= wanted)
        return SUPPLY_ENOUGH;
    file->ended = !growing;
    return growing ? SUPPLY_GROWING : SUPPLY_ENDED;
}

static void skip_to_marker(FileSource *file)
{
    const uint8_t *marker = memchr(next_bytes(file) + 1, PG_FRAME_MARKER[0], available(file) - 1);
    file->used_bytes = marker ? (size_t)(marker - file->buffer->data) : file->buffer->len;
}

static uint64_t position(const FileSource *file)
{
    return file->read_bytes - available(file);
}

/* Finds the next intact frame that starts before `end`. */
static Supply find_frame(FileSource *file, uint64_t end, Pagein__Frame **frame, GError **error)
{
    for (;; skip_to_marker(file)) {
        if (position(file) >= end)
            return SUPPLY_ENDED;
        Supply supply = need(file, PG_FRAME_HEAD_BYTES, error);
        if (supply != SUPPLY_ENOUGH)
            return supply;
        size_t size_bytes = pg_frame_size(next_bytes(file), NULL);
        if (size_bytes == 0 ||
            file->wasted_bytes + size_bytes > SEARCH_ALLOWANCE_BYTES + 4 * file->read_bytes)
            continue;
        supply = need(file, size_bytes, error);
        if (supply == SUPPLY_ENDED)
            continue;
        if (supply != SUPPLY_ENOUGH)
            return supply;
        *frame = pg_frame_decode(next_bytes(file), size_bytes, NULL);
        if (*frame) {
            file->used_bytes += size_bytes;
            return SUPPLY_ENOUGH;
        }
        file->wasted_bytes += size_bytes;
    }
}

static Pagein__Frame *new_caught_up(void)
{
    Pagein__CaughtUp caught_up = PAGEIN__CAUGHT_UP__INIT;
    Pagein__Frame frame = PG_FRAME_OF(CAUGHT_UP, caught_up, &caught_up);
    return pg_frame_copy(&frame);
}

static GBytes *run_id_of(const Pagein__Frame *frame)
{
    if (!frame || frame->body_case != PG_FRAME(HEADER))
        return NULL;
    return g_bytes_new(frame->header->id.data, frame->header->id.len);
}

static Pagein__Frame *file_source_read(void *state, GError **error)
{
    FileSource *file = state;
    if (file->first)
        return g_steal_pointer(&file->first);
    for (;;) {
        Pagein__Frame *frame = NULL;
        Supply supply = find_frame(file, UINT64_MAX, &frame, error);
        /*
         * Another run was appended to one that was cut short. Reading stops here, so that the
         * batches of the second run are not taken for those of the first.
         */
        g_autoptr(GBytes) run_id = run_id_of(frame);
        if (run_id && file->run_id && !g_bytes_equal(run_id, file->run_id)) {
            pg_frame_free(frame);
            return NULL;
        }
        if (supply == SUPPLY_ENDED && file->caught_up && file->follow) {
            /* The writer died while we followed it: the run is cut short after all. */
            file->follow = FALSE;
            frame = new_caught_up();
            frame->caught_up->state = PAGEIN__RUN_INFO__STATE__INTERRUPTED;
        }
        if (supply != SUPPLY_GROWING)
            return frame;
        if (!file->caught_up) {
            file->caught_up = TRUE;
            return new_caught_up();
        }
        if (!file->follow || !await(file, -1, FOLLOW_POLL_MS, error))
            return NULL;
    }
}

static double file_source_progress(const void *state)
{
    const FileSource *file = state;
    return file->size_bytes ? MIN((double)position(file) / (double)file->size_bytes, 1) : 0;
}

static gboolean check_version(const FileSource *file, GError **error)
{
    uint32_t version;
    memcpy(&version, next_bytes(file) + PG_FILE_MAGIC_BYTES, sizeof version);
    version = GUINT32_FROM_LE(version);
    if (version <= PG_FILE_VERSION || version > PG_LAST_FILE_VERSION)
        return TRUE;
    return pg_fail(error, PG_ERROR_VERSION,
                   "cannot read %s: it has format version %u, and this pagein reads up to %d; use "
                   "a newer pagein",
                   file->path, version, PG_FILE_VERSION);
}

/* A file whose magic number is damaged is still a recording, if it holds a frame. */
static Supply find_start(FileSource *file, gboolean *has_magic, GError **error)
{
    if (position(file) == 0) {
        Supply supply = need(file, PG_FILE_HEAD_BYTES, error);
        size_t compared_bytes = MIN(available(file), PG_FILE_MAGIC_BYTES);
        *has_magic = compared_bytes && memcmp(next_bytes(file), PG_FILE_MAGIC, compared_bytes) == 0;
        if (supply != SUPPLY_ENOUGH)
            return supply;
        if (*has_magic && !check_version(file, error))
            return SUPPLY_FAILED;
    }
    return find_frame(file, *has_magic ? UINT64_MAX : HEAD_SEARCH_BYTES, &file->first, error);
}

static gboolean read_start(FileSource *file, GError **error)
{
    gboolean has_magic = FALSE;
    Supply supply;
    while ((supply = find_start(file, &has_magic, error)) == SUPPLY_GROWING &&
           (has_magic || file->read_bytes == 0)) {
        if (!file->follow)
            return pg_fail(error, PG_ERROR_IO,
                           "cannot read %s: its recording has only just begun; try again",
                           file->path);
        if (!await(file, -1, FOLLOW_POLL_MS, error))
            return FALSE;
    }
    file->run_id = run_id_of(file->first);
    if (supply == SUPPLY_ENOUGH || supply == SUPPLY_FAILED)
        return supply == SUPPLY_ENOUGH;
    if (has_magic)
        return pg_fail(error, PG_ERROR_DAMAGED,
                       "cannot read %s: cut short or damaged before its first batch", file->path);
    return pg_fail(
        error, PG_ERROR_FORMAT, "cannot read %s: %s; `pagein record` makes one", file->path,
        file->read_bytes ? "it is not a pagein recording" : "it is empty, not a pagein recording");
}

PgSource *pg_file_source_open(const char *path, const PgSourceOptions *options, GError **error)
{
    static const PgSourceKind kind = {file_source_read, file_source_progress, file_source_free};
    gboolean is_stdin = strcmp(path, "-") == 0;
    g_autoptr(FileSource) file = g_new0(FileSource, 1);
    file->path = g_strdup(is_stdin ? "standard input" : path);
    file->buffer = g_byte_array_new();
    file->follow = options->follow;
    file->cancel = options->cancel ? *options->cancel : (GPollFD){.fd = -1};
    file->fd =
        is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);

    struct stat status;
    if (file->fd < 0 || fstat(file->fd, &status) != 0) {
        fail_to_read(file, errno, error);
        return NULL;
    }
    file->size_bytes = status.st_size;
    file->is_regular = S_ISREG(status.st_mode);
    if (!read_start(file, error))
        return NULL;
    const char *name = file->path;
    return pg_source_new(name, &kind, g_steal_pointer(&file), error);
}
