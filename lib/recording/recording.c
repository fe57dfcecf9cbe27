#include "lib/recording/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/recording/bounds.h"
#include "lib/recording/facts.h"
#include "lib/recording/frame.h"
#include "lib/recording/output.h"

struct PgRecordingWriter {
    char *path;
    int fd;
    gboolean is_whole_file; /* The file is a regular one, and holds nothing before the recording. */
    gboolean has_head;
};

gboolean pg_recording_check_output(const char *path, const char *const *command, GError **error)
{
    g_autoptr(GPtrArray) inputs = g_ptr_array_new();
    g_ptr_array_add(inputs, "-");
    for (; command && *command; command++) {
        char *value = strchr(*command, '=');
        g_ptr_array_add(inputs, (char *)*command);
        if (value)
            g_ptr_array_add(inputs, value + 1);
    }
    g_ptr_array_add(inputs, NULL);
    if (!pg_output_check(path, (char *const *)inputs->pdata, error))
        return FALSE;

    struct stat status;
    if (pg_output_descriptor(path) >= 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return TRUE;
    if (!pg_output_check(path, (char *[]){"/dev/stdout", "/dev/stderr", NULL}, NULL))
        return pg_fail(error, PG_ERROR_USAGE,
                       "the command's output goes to %s too; name another file", path);
    if (!pg_file_check_replaceable(path, PG_FILE_RECORDING, error))
        return FALSE;
    return status.st_size == 0 || g_str_has_suffix(path, ".pagein") ||
           pg_file_kind(path) == PG_FILE_RECORDING ||
           pg_fail(error, PG_ERROR_USAGE,
                   "writing %s would overwrite a file that is not a recording; name another file, "
                   "or remove that one first",
                   path);
}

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
            off_t start = done ? lseek(writer->fd, -(off_t)done, SEEK_CUR) : -1;
            G_GNUC_UNUSED gboolean is_undone = start >= 0 && ftruncate(writer->fd, start) == 0;
            return fail_to_write(writer, cause, error);
        }
        done += written;
    }
    return TRUE;
}

/* Takes ownership of `fd`. If `fd` is negative, errno must say why it could not be opened. */
static PgRecordingWriter *start(int fd, const char *name, gboolean replaces, GError **error)
{
    int cause = errno;
    g_autoptr(PgRecordingWriter) writer = g_new0(PgRecordingWriter, 1);
    writer->path = g_strdup(name);
    writer->fd = fd;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0) {
        fail_to_write(writer, cause, error);
        return NULL;
    }
    if (isatty(fd)) {
        pg_fail(error, PG_ERROR_USAGE,
                "a recording is not for a terminal; redirect it, or name a file");
        return NULL;
    }
    writer->is_whole_file = S_ISREG(status.st_mode) && (replaces || status.st_size == 0);
    if (writer->is_whole_file && !pg_file_lock(fd, name, error))
        return NULL;
    if (writer->is_whole_file && replaces) {
        fchmod(fd, 0600);
        if (ftruncate(fd, 0) != 0) {
            fail_to_write(writer, errno, error);
            return NULL;
        }
    }
    return g_steal_pointer(&writer);
}

PgRecordingWriter *pg_recording_writer_new_on(int fd, const char *name, GError **error)
{
    return start(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), name, FALSE, error);
}

PgRecordingWriter *pg_recording_writer_new(const char *path, GError **error)
{
    int fd = pg_output_descriptor(path);
    if (fd >= 0)
        return pg_recording_writer_new_on(fd, fd == STDOUT_FILENO ? "to standard output" : path,
                                          error);
    if (!pg_file_check_replaceable(path, PG_FILE_RECORDING, error))
        return NULL;
    return start(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600), path, TRUE, error);
}

void pg_recording_writer_free(PgRecordingWriter *writer)
{
    /* Closing would not release the lock if the shell holds the same open file. */
    if (writer->is_whole_file)
        flock(writer->fd, LOCK_UN);
    if (writer->fd >= 0)
        close(writer->fd);
    g_free(writer->path);
    g_free(writer);
}

/* The file's version depends on the run's header, so the head waits for that frame. */
static gboolean append_head(PgRecordingWriter *writer, GBytes *first_frame, GError **error)
{
    g_autoptr(Pagein__Frame) first = pg_frame_decode_bytes(first_frame, NULL);
    gboolean is_header = first && first->body_case == PG_FRAME(HEADER);
    char head[PG_FILE_HEAD_BYTES] = PG_FILE_MAGIC;
    head[PG_FILE_MAGIC_BYTES] = (char)pg_run_version(is_header ? first->header->required_facts : 0);
    return writer->has_head = append(writer, head, sizeof head, error);
}

gboolean pg_recording_writer_append(PgRecordingWriter *writer, GBytes *frame, GError **error)
{
    if (!writer->has_head && !append_head(writer, frame, error))
        return FALSE;
    return append(writer, g_bytes_get_data(frame, NULL), g_bytes_get_size(frame), error);
}

int pg_recording_writer_reopen(const PgRecordingWriter *writer)
{
    if (!writer->is_whole_file)
        return -1;
    /* The descriptor is tried before the path, since the file may have been moved or removed. */
    g_autofree char *by_descriptor = g_strdup_printf("/proc/self/fd/%d", writer->fd);
    int fd = open(by_descriptor, O_RDWR | O_CLOEXEC);
    return fd >= 0 ? fd : open(writer->path, O_RDWR | O_CLOEXEC);
}
