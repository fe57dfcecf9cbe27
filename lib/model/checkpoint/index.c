#include "lib/model/checkpoint/index.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/recording/bounds.h"

/* An index that nobody has used for this long is removed when another one is written. */
#define UNUSED_S (14 * 24 * 3600)

struct PgIndex {
    char *name; /* This is the recording's path. */
    char *folder;
    char *path;
    ProtobufCBinaryData run_id;
    gboolean has_tried; /* The index has been opened for writing, or that has failed. */
    int fd;
    uint64_t last_ns;
};

PgIndex *pg_index_new(const PgScanner *recording, const Pagein__RunHeader *header)
{
    PgIndex *index = g_new0(PgIndex, 1);
    index->name = g_strdup(recording->path);
    index->folder = g_build_filename(g_get_user_cache_dir(), "pagein", "checkpoints", NULL);
    index->run_id =
        (ProtobufCBinaryData){header->id.len, g_memdup2(header->id.data, header->id.len)};
    index->fd = -1;

    /* Two copies of one run can differ in their offsets and their damage, so each has an index. */
    struct stat status = {0};
    fstat(recording->fd, &status);
    GString *path = g_string_append_c(g_string_new(index->folder), '/');
    for (size_t i = 0; i < MIN(header->id.len, PG_RUN_ID_BYTES); i++)
        g_string_append_printf(path, "%02x", header->id.data[i]);
    g_string_append_printf(path, "-%" PRIu64, (uint64_t)status.st_ino);
    index->path = g_string_free(path, FALSE);
    return index;
}

void pg_index_free(PgIndex *index)
{
    if (index->fd >= 0)
        close(index->fd);
    g_free(index->run_id.data);
    g_free(index->path);
    g_free(index->folder);
    g_free(index->name);
    g_free(index);
}

/* Tells whether the recording goes on from a checkpoint's offset, with no batch left out. */
static gboolean fits(PgScanner *recording, const Pagein__Checkpoint *checkpoint)
{
    g_autoptr(Pagein__Frame) next = NULL;
    pg_scanner_seek(recording, checkpoint->file_offset);
    pg_scanner_find(recording, UINT64_MAX, &next, NULL);
    return checkpoint->file_offset <= recording->size_bytes &&
           (!next || next->body_case != PG_FRAME(BATCH) ||
            next->batch->number <= checkpoint->batch_count + 1);
}

PgFileCheckpoint pg_index_find(PgIndex *index, PgScanner *recording, uint64_t time_ns)
{
    g_auto(PgScanner) scanner = {0};
    if (!g_file_test(index->path, G_FILE_TEST_IS_REGULAR) ||
        !pg_scanner_open(&scanner, index->path, NULL, NULL))
        return (PgFileCheckpoint){0};
    futimens(scanner.fd, NULL);
    PgFileCheckpoint found = pg_search_checkpoint(&scanner, index->run_id, time_ns, 0);
    if (!found.parts)
        return found;
    const Pagein__Checkpoint *head = ((const Pagein__Frame *)found.parts->pdata[0])->checkpoint;
    found.offset = head->file_offset;
    if (!fits(recording, head)) {
        pg_file_checkpoint_clear(&found);
        unlink(index->path);
    }
    return found;
}

static void remove_unused(const char *folder)
{
    g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
    for (const char *name; names && (name = g_dir_read_name(names));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;
        if (g_regex_match_simple("^[0-9a-f]*-[0-9]+$", name, G_REGEX_RAW, 0) &&
            lstat(path, &status) == 0 && status.st_mtime + UNUSED_S < time(NULL))
            unlink(path);
    }
}

static void stop_writing(PgIndex *index)
{
    if (index->fd >= 0)
        close(index->fd);
    index->fd = -1;
}

static void give_up(PgIndex *index, int cause)
{
    pg_say("cannot keep checkpoints for %s in %s: %s; each reading will replay it again, unless "
           "you set XDG_CACHE_HOME to a folder with room",
           index->name, index->folder, g_strerror(cause));
    stop_writing(index);
}

static void start_writing(PgIndex *index)
{
    index->has_tried = TRUE;
    remove_unused(index->folder);
    if (g_mkdir_with_parents(index->folder, 0700) == 0)
        index->fd = open(index->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    g_auto(PgScanner) scanner = {0};
    if (index->fd < 0)
        give_up(index, errno);
    else if (flock(index->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        stop_writing(index);
    else if (pg_scanner_open(&scanner, index->path, NULL, NULL))
        index->last_ns = pg_search_last_time_ns(&scanner);
}

void pg_index_add(PgIndex *index, const GPtrArray *parts, uint64_t time_ns)
{
    if (!index->has_tried)
        start_writing(index);
    for (guint i = 0; index->fd >= 0 && time_ns > index->last_ns && i < parts->len; i++) {
        size_t size_bytes;
        const void *data = g_bytes_get_data(parts->pdata[i], &size_bytes);
        errno = ENOSPC; /* A short write does not set errno. */
        if (write(index->fd, data, size_bytes) != (ssize_t)size_bytes)
            give_up(index, errno);
    }
}
