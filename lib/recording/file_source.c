#include "lib/recording/file_source.h"

#include <string.h>

#include "lib/base/error.h"
#include "lib/recording/bounds.h"
#include "lib/recording/file_search.h"

#define FOLLOW_POLL_MS 20

/* A file that lacks the magic number is searched this far for a frame. */
#define HEAD_SEARCH_BYTES (2 * (uint64_t)PG_MAX_FRAME_BYTES)

typedef struct {
    PgScanner scanner;
    gboolean follow;
    gboolean caught_up;
    Pagein__Frame *first; /* The frame that was found on opening, until it is given out. */
    GBytes *run_id;
    GQueue parts;          /* These frames of a checkpoint are given out after the header. */
    uint64_t start_offset; /* The file is read from here on. */
} FileSource;

static void file_source_free(void *state)
{
    FileSource *file = state;
    pg_scanner_clear(&file->scanner);
    pg_frame_free(file->first);
    g_bytes_unref(file->run_id);
    g_queue_clear_full(&file->parts, (GDestroyNotify)pg_frame_free);
    g_free(file);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileSource, file_source_free)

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
    if (file->parts.length)
        return g_queue_pop_head(&file->parts);
    for (;;) {
        Pagein__Frame *frame = NULL;
        PgSupply supply = pg_scanner_find(&file->scanner, UINT64_MAX, &frame, error);
        /*
         * Another run was appended to one that was cut short. Reading stops here, so that the
         * batches of the second run are not taken for those of the first.
         */
        g_autoptr(GBytes) run_id = run_id_of(frame);
        if (run_id && file->run_id && !g_bytes_equal(run_id, file->run_id)) {
            pg_frame_free(frame);
            return NULL;
        }
        if (supply == PG_SUPPLY_ENDED && file->caught_up && file->follow) {
            /* The writer died while we followed it: the run is cut short after all. */
            file->follow = FALSE;
            frame = new_caught_up();
            frame->caught_up->state = PAGEIN__RUN_INFO__STATE__INTERRUPTED;
        }
        if (supply != PG_SUPPLY_GROWING)
            return frame;
        if (!file->caught_up) {
            file->caught_up = TRUE;
            return new_caught_up();
        }
        if (!file->follow || !pg_scanner_await(&file->scanner, -1, FOLLOW_POLL_MS, error))
            return NULL;
    }
}

static double file_source_progress(const void *state)
{
    const FileSource *file = state;
    uint64_t done_bytes = pg_scanner_position(&file->scanner) - file->start_offset;
    uint64_t all_bytes = file->scanner.size_bytes - file->start_offset;
    return all_bytes ? MIN((double)done_bytes / (double)all_bytes, 1) : 0;
}

static uint64_t file_source_last_time_ns(const void *state)
{
    const FileSource *file = state;
    g_auto(PgScanner) scanner = {0};
    return file->scanner.can_seek && file->run_id &&
                   pg_scanner_open(&scanner, file->scanner.path, NULL, NULL)
               ? pg_search_last_time_ns(&scanner)
               : 0;
}

static gboolean check_version(const FileSource *file, GError **error)
{
    uint32_t version;
    memcpy(&version, pg_scanner_bytes(&file->scanner) + PG_FILE_MAGIC_BYTES, sizeof version);
    version = GUINT32_FROM_LE(version);
    if (version <= PG_FILE_VERSION || version > PG_LAST_FILE_VERSION)
        return TRUE;
    return pg_fail(error, PG_ERROR_VERSION,
                   "cannot read %s: it has format version %u, and this pagein reads up to %d; use "
                   "a newer pagein",
                   file->scanner.path, version, PG_FILE_VERSION);
}

/* A file whose magic number is damaged is still a recording, if it holds a frame. */
static PgSupply find_start(FileSource *file, gboolean *has_magic, GError **error)
{
    if (pg_scanner_position(&file->scanner) == 0) {
        PgSupply supply = pg_scanner_need(&file->scanner, PG_FILE_HEAD_BYTES, error);
        size_t compared_bytes = MIN(pg_scanner_available(&file->scanner), PG_FILE_MAGIC_BYTES);
        *has_magic = compared_bytes &&
                     memcmp(pg_scanner_bytes(&file->scanner), PG_FILE_MAGIC, compared_bytes) == 0;
        if (supply != PG_SUPPLY_ENOUGH)
            return supply;
        if (*has_magic && !check_version(file, error))
            return PG_SUPPLY_FAILED;
    }
    return pg_scanner_find(&file->scanner, *has_magic ? UINT64_MAX : HEAD_SEARCH_BYTES,
                           &file->first, error);
}

static gboolean read_start(FileSource *file, GError **error)
{
    gboolean has_magic = FALSE;
    PgSupply supply;
    while ((supply = find_start(file, &has_magic, error)) == PG_SUPPLY_GROWING &&
           (has_magic || file->scanner.read_bytes == 0)) {
        if (!file->follow)
            return pg_fail(error, PG_ERROR_IO,
                           "cannot read %s: its recording has only just begun; try again",
                           file->scanner.path);
        if (!pg_scanner_await(&file->scanner, -1, FOLLOW_POLL_MS, error))
            return FALSE;
    }
    file->run_id = run_id_of(file->first);
    if (supply == PG_SUPPLY_ENOUGH || supply == PG_SUPPLY_FAILED)
        return supply == PG_SUPPLY_ENOUGH;
    if (has_magic)
        return pg_fail(error, PG_ERROR_DAMAGED,
                       "cannot read %s: cut short or damaged before its first batch",
                       file->scanner.path);
    return pg_fail(error, PG_ERROR_FORMAT, "cannot read %s: %s; `pagein record` makes one",
                   file->scanner.path,
                   file->scanner.read_bytes ? "it is not a pagein recording"
                                            : "it is empty, not a pagein recording");
}

static void go_to_checkpoint(FileSource *file, const PgFileCheckpoint *checkpoint)
{
    for (guint i = 0; i < checkpoint->parts->len; i++)
        g_queue_push_tail(&file->parts, pg_frame_copy(checkpoint->parts->pdata[i]));
    pg_scanner_seek(&file->scanner, checkpoint->offset);
    file->start_offset = pg_scanner_position(&file->scanner);
}

PgSource *pg_file_source_open_at(const char *path, const PgSourceOptions *options,
                                 const PgFileCheckpoint *checkpoint, GError **error)
{
    static const PgSourceKind kind = {file_source_read, file_source_progress, file_source_free,
                                      file_source_last_time_ns};
    g_autoptr(FileSource) file = g_new0(FileSource, 1);
    file->follow = options->follow;
    if (!pg_scanner_open(&file->scanner, path, options->cancel, error) || !read_start(file, error))
        return NULL;
    if (checkpoint && checkpoint->parts)
        go_to_checkpoint(file, checkpoint);
    const char *name = file->scanner.path;
    return pg_source_new(name, &kind, g_steal_pointer(&file), error);
}

PgSource *pg_file_source_open(const char *path, const PgSourceOptions *options, GError **error)
{
    return pg_file_source_open_at(path, options, NULL, error);
}
