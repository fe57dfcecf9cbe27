#include "stream/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stream/bounds.h"
#include "stream/error.h"

/* Readers take the lock for an instant, and a writer that was killed needs a moment to go. */
#define LOCK_PATIENCE_US G_TIME_SPAN_SECOND
#define LOCK_RETRY_US 5000

struct PgRecordingWriter {
    char *path;
    int fd;
    off_t size_bytes;
};

static gboolean fail_to_write(const PgRecordingWriter *writer, int cause, GError **error)
{
    return pg_fail(error, PG_ERROR_IO, "cannot write %s: %s", writer->path, g_strerror(cause));
}

static gboolean append(PgRecordingWriter *writer, const char *data, size_t size_bytes,
                       GError **error)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(writer->fd, data + done, size_bytes - done));
        if (written < 0) {
            int cause = errno;
            if (ftruncate(writer->fd, writer->size_bytes) == 0)
                lseek(writer->fd, writer->size_bytes, SEEK_SET);
            return fail_to_write(writer, cause, error);
        }
        done += written;
    }
    writer->size_bytes += size_bytes;
    return TRUE;
}

/* Empties a regular file, unless it is another writer's. */
static gboolean claim(PgRecordingWriter *writer, GError **error)
{
    struct stat status;
    if (fstat(writer->fd, &status) != 0 || !S_ISREG(status.st_mode))
        return TRUE;
    gint64 deadline_us = g_get_monotonic_time() + LOCK_PATIENCE_US;
    while (flock(writer->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (g_get_monotonic_time() >= deadline_us)
            return pg_fail(error, PG_ERROR_IO,
                           "cannot write %s: another process is writing it; name another file",
                           writer->path);
        g_usleep(LOCK_RETRY_US);
    }
    fchmod(writer->fd, 0600);
    return ftruncate(writer->fd, 0) == 0 || fail_to_write(writer, errno, error);
}

PgRecordingWriter *pg_recording_writer_new(const char *path, GError **error)
{
    g_autoptr(PgRecordingWriter) writer = g_new0(PgRecordingWriter, 1);
    writer->path = g_strdup(path);
    writer->fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (writer->fd < 0) {
        fail_to_write(writer, errno, error);
        return NULL;
    }
    if (!claim(writer, error))
        return NULL;

    char head[PG_FILE_HEAD_BYTES] = PG_FILE_MAGIC;
    head[PG_FILE_MAGIC_BYTES] = PG_FILE_VERSION;
    return append(writer, head, sizeof head, error) ? g_steal_pointer(&writer) : NULL;
}

void pg_recording_writer_free(PgRecordingWriter *writer)
{
    if (writer->fd >= 0)
        close(writer->fd);
    g_free(writer->path);
    g_free(writer);
}

gboolean pg_recording_writer_append(PgRecordingWriter *writer, GBytes *frame, GError **error)
{
    return append(writer, g_bytes_get_data(frame, NULL), g_bytes_get_size(frame), error);
}

int pg_recording_writer_reopen(const PgRecordingWriter *writer)
{
    struct stat status;
    if (fstat(writer->fd, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    /* By descriptor first: the file may have been moved or removed since. */
    g_autofree char *by_descriptor = g_strdup_printf("/proc/self/fd/%d", writer->fd);
    int fd = open(by_descriptor, O_RDWR | O_CLOEXEC);
    return fd >= 0 ? fd : open(writer->path, O_RDWR | O_CLOEXEC);
}
