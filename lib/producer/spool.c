#include "lib/producer/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/compare.h"
#include "lib/base/error.h"
#include "lib/recording/bounds.h"
#include "lib/recording/frame.h"
#include "lib/recording/recording.h"

#define MEMORY_LIMIT_BYTES (32u << 20)

/* Up to this size a run is kept whole, for a collector that comes back without it. */
#define HISTORY_BYTES (64u << 20)

typedef struct {
    uint64_t position;
    GBytes *frame;
} Held;

/*
 * The file holds the positions from `start` up to `memory_start`. Memory holds those from there up
 * to `end`.
 */
struct PgSpool {
    GMutex lock;
    GBytes *header;
    char *temporary_name;
    uint64_t start;
    uint64_t memory_start;
    uint64_t end;
    GArray *memory; /* Held */
    gboolean dropped;

    char *path;
    PgRecordingWriter *file;
    uint64_t file_position; /* the position of the first frame that was written to the file */
    int fd;                 /* This reads the file, and is opened when first needed. */
};

static void held_clear(void *data)
{
    g_bytes_unref(((Held *)data)->frame);
}

static PgSpool *spool_new(GBytes *header)
{
    PgSpool *spool = g_new0(PgSpool, 1);
    g_mutex_init(&spool->lock);
    spool->header = g_bytes_ref(header);
    spool->memory = g_array_new(FALSE, FALSE, sizeof(Held));
    g_array_set_clear_func(spool->memory, held_clear);
    spool->fd = -1;
    return spool;
}

static PgRecordingWriter *start_recording(const char *path, GBytes *header, GError **error)
{
    g_autoptr(PgRecordingWriter) file = pg_recording_writer_new(path, error);
    return file && pg_recording_writer_append(file, header, error) ? g_steal_pointer(&file) : NULL;
}

PgSpool *pg_spool_new_file(const char *path, GBytes *header, GError **error)
{
    PgRecordingWriter *file = start_recording(path, header, error);
    if (!file)
        return NULL;
    PgSpool *spool = spool_new(header);
    spool->file = file;
    spool->path = g_canonicalize_filename(path, NULL);
    return spool;
}

PgSpool *pg_spool_new_temporary(const char *name, GBytes *header)
{
    PgSpool *spool = spool_new(header);
    spool->temporary_name = g_strdup(name);
    return spool;
}

static void close_file(PgSpool *spool)
{
    if (spool->temporary_name && spool->path)
        unlink(spool->path);
    if (spool->fd >= 0)
        close(spool->fd);
    spool->fd = -1;
    g_clear_pointer(&spool->file, pg_recording_writer_free);
    g_clear_pointer(&spool->path, g_free);
}

void pg_spool_free(PgSpool *spool)
{
    close_file(spool);
    g_array_unref(spool->memory);
    g_bytes_unref(spool->header);
    g_free(spool->temporary_name);
    g_mutex_clear(&spool->lock);
    g_free(spool);
}

/* Returns a new array of the paths where a file `name` may go, best first. `folder` may be NULL. */
static GPtrArray *places(const char *folder, const char *name)
{
    const char *state_home = g_getenv("XDG_STATE_HOME");
    g_autofree char *state =
        state_home && g_path_is_absolute(state_home)
            ? g_build_filename(state_home, "pagein", NULL)
            : g_build_filename(g_get_home_dir(), ".local", "state", "pagein", NULL);
    const char *folders[] = {folder, state, g_getenv("TMPDIR"), "/var/tmp", "/tmp"};
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
        if (folders[i] && g_path_is_absolute(folders[i]))
            g_ptr_array_add(paths, g_build_filename(folders[i], name, NULL));
    return paths;
}

/* The folder may be one that others write to, so a name that is there already is not ours. */
static PgRecordingWriter *start_new_recording(const char *path, GBytes *header, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        pg_fail(error, PG_ERROR_IO, "cannot write %s: %s", path, g_strerror(errno));
        return NULL;
    }
    close(fd);
    PgRecordingWriter *file = start_recording(path, header, error);
    if (!file)
        unlink(path);
    return file;
}

static gboolean create_temporary(PgSpool *spool, GError **error)
{
    g_autoptr(GPtrArray) paths = places(NULL, spool->temporary_name);
    g_autoptr(GError) failure = NULL;
    for (guint i = 0; i < paths->len; i++) {
        spool->file = start_new_recording(paths->pdata[i], spool->header, i ? NULL : &failure);
        if (spool->file) {
            spool->path = g_strdup(paths->pdata[i]);
            spool->file_position = spool->memory_start;
            return TRUE;
        }
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

void pg_spool_append(PgSpool *spool, GBytes *frame, gboolean essential)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&spool->lock);
    if (!essential && spool->end - spool->memory_start >= MEMORY_LIMIT_BYTES) {
        spool->dropped = TRUE;
        return;
    }
    Held held = {spool->end, g_bytes_ref(frame)};
    g_array_append_val(spool->memory, held);
    spool->end += g_bytes_get_size(frame);
}

static Held *held_at(const PgSpool *spool, guint index)
{
    return &g_array_index(spool->memory, Held, index);
}

static void forget_from_memory(PgSpool *spool, guint count)
{
    if (count)
        g_array_remove_range(spool->memory, 0, count);
    spool->memory_start = spool->memory->len ? held_at(spool, 0)->position : spool->end;
}

gboolean pg_spool_flush(PgSpool *spool, GError **error)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&spool->lock);
    if (spool->memory->len && !spool->file && !create_temporary(spool, error))
        return FALSE;
    guint count = 0;
    while (count < spool->memory->len &&
           pg_recording_writer_append(spool->file, held_at(spool, count)->frame, error))
        count++;
    forget_from_memory(spool, count);
    return spool->memory->len == 0;
}

size_t pg_spool_memory_bytes(PgSpool *spool)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&spool->lock);
    return spool->end - spool->memory_start;
}

gboolean pg_spool_is_choked(PgSpool *spool)
{
    return pg_spool_memory_bytes(spool) >= MEMORY_LIMIT_BYTES / 2;
}

gboolean pg_spool_has_dropped(PgSpool *spool)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&spool->lock);
    return spool->dropped;
}

uint64_t pg_spool_start(PgSpool *spool)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&spool->lock);
    return spool->start;
}

/* Returns the number of frames in memory that begin before `position`. */
static guint count_before(const PgSpool *spool, uint64_t position)
{
    return PG_FIRST_WHERE(i, spool->memory->len, held_at(spool, i)->position >= position);
}

static off_t offset_of(const PgSpool *spool, uint64_t position)
{
    return PG_FILE_HEAD_BYTES + g_bytes_get_size(spool->header) + position - spool->file_position;
}

static int file_fd(PgSpool *spool)
{
    if (spool->fd < 0)
        spool->fd = pg_recording_writer_reopen(spool->file);
    return spool->fd;
}

static GBytes *read_from_file(PgSpool *spool, uint64_t position, GError **error)
{
    uint8_t head[PG_FRAME_HEAD_BYTES];
    off_t offset = offset_of(spool, position);
    size_t size_bytes = 0;
    if (pread(file_fd(spool), head, sizeof head, offset) == sizeof head)
        size_bytes = pg_frame_size(head, NULL);
    g_autofree uint8_t *data = g_malloc(size_bytes);
    if (size_bytes && pread(spool->fd, data, size_bytes, offset) == (ssize_t)size_bytes)
        return g_bytes_new_take(g_steal_pointer(&data), size_bytes);
    pg_fail(error, PG_ERROR_IO, "cannot read back what was written to %s", spool->path);
    return NULL;
}

GBytes *pg_spool_read(PgSpool *spool, uint64_t *position, GError **error)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&spool->lock);
    if (*position >= spool->end)
        return NULL;
    GBytes *frame = *position < spool->memory_start
                        ? read_from_file(spool, *position, error)
                        : g_bytes_ref(held_at(spool, count_before(spool, *position))->frame);
    if (frame)
        *position += g_bytes_get_size(frame);
    return frame;
}

void pg_spool_release(PgSpool *spool, uint64_t position)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&spool->lock);
    gboolean keeps_history = spool->start == 0 && spool->end <= HISTORY_BYTES &&
                             spool->end - spool->memory_start < MEMORY_LIMIT_BYTES / 4;
    if (keeps_history || position <= spool->start)
        return;
    spool->start = position;
    if (position >= spool->memory_start) {
        close_file(spool);
        forget_from_memory(spool, count_before(spool, position));
    } else {
        off_t first = offset_of(spool, spool->file_position);
        fallocate(file_fd(spool), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, first,
                  offset_of(spool, position) - first);
    }
}

/*
 * Renames the temporary file to `path`. Returns FALSE if that fails, or if the file cannot be made
 * to hold exactly the frames that the spool still has.
 */
static gboolean move_to(PgSpool *spool, const char *path)
{
    if (!spool->temporary_name || !spool->file || spool->start != spool->file_position ||
        !pg_spool_flush(spool, NULL))
        return FALSE;
    if (!g_str_equal(spool->path, path) &&
        renameat2(AT_FDCWD, spool->path, AT_FDCWD, path, RENAME_NOREPLACE) != 0)
        return FALSE;
    g_clear_pointer(&spool->path, g_free);
    return TRUE;
}

static gboolean copy_to(PgSpool *spool, const char *path, GError **error)
{
    g_autoptr(PgRecordingWriter) copy = start_new_recording(path, spool->header, error);
    if (!copy)
        return FALSE;
    for (uint64_t position = spool->start; position < spool->end;) {
        g_autoptr(GBytes) frame = pg_spool_read(spool, &position, error);
        if (!frame || !pg_recording_writer_append(copy, frame, error)) {
            unlink(path);
            return FALSE;
        }
    }
    return TRUE;
}

char *pg_spool_save(PgSpool *spool, const char *folder, const char *name, GError **error)
{
    g_autoptr(GPtrArray) paths = places(folder, name);
    g_autoptr(GError) failure = NULL;
    for (guint i = 0; i < paths->len; i++)
        if (move_to(spool, paths->pdata[i]) || copy_to(spool, paths->pdata[i], i ? NULL : &failure))
            return g_strdup(paths->pdata[i]);
    if (spool->temporary_name && spool->path) {
        g_autofree char *part = g_steal_pointer(&spool->path);
        pg_fail(error, PG_ERROR_IO, "%s; only its first part is in %s", failure->message, part);
        return NULL;
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}
