#include "lib/import/open.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/import/perf/source.h"
#include "lib/import/text/source.h"
#include "lib/model/checkpoint/seek.h"
#include "lib/net/address.h"
#include "lib/net/remote_source.h"
#include "lib/recording/bounds.h"
#include "lib/recording/frame.h"

#define SNIFFED_BYTES (PG_FILE_HEAD_BYTES + PG_FRAME_MARKER_BYTES)

static ssize_t peek_pipe(int fd, char *head)
{
    int copy[2];
    if (pipe2(copy, O_CLOEXEC) != 0)
        return -1;
    ssize_t got = TEMP_FAILURE_RETRY(tee(fd, copy[1], SNIFFED_BYTES, 0));
    if (got > 0)
        got = read(copy[0], head, got);
    close(copy[0]);
    close(copy[1]);
    return got;
}

typedef enum {
    RECORDING,
    TEXT,
    PERF
} Content;

/*
 * Tells the kind of content from the next bytes, without consuming them. After any failure it
 * answers RECORDING, so that the reader of recordings reports the cause.
 */
static Content sniff(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || S_ISDIR(status.st_mode))
        return RECORDING;
    if (isatty(fd))
        return TEXT;
    char head[SNIFFED_BYTES] = {0};
    ssize_t got = S_ISFIFO(status.st_mode)   ? peek_pipe(fd, head)
                  : S_ISSOCK(status.st_mode) ? recv(fd, head, sizeof head, MSG_PEEK)
                                             : pread(fd, head, sizeof head, lseek(fd, 0, SEEK_CUR));
    if (memcmp(head, PG_PERF_MAGIC, strlen(PG_PERF_MAGIC)) == 0)
        return PERF;
    gboolean is_text =
        got > 0 && head[0] != PG_FILE_MAGIC[0] &&
        memcmp(head + PG_FILE_HEAD_BYTES, PG_FRAME_MARKER, PG_FRAME_MARKER_BYTES) != 0;
    return is_text ? TEXT : RECORDING;
}

/*
 * A named pipe, unlike the pipe behind a shell's <(...), may wait for ever when it is opened a
 * second time.
 */
static gboolean is_named_pipe(const char *path)
{
    struct stat status;
    struct statfs system;
    return stat(path, &status) == 0 && S_ISFIFO(status.st_mode) && statfs(path, &system) == 0 &&
           system.f_type != PIPEFS_MAGIC;
}

/* `perf record` writes a folder for --threads and for --kcore. */
static gboolean is_perf_folder(const char *path)
{
    g_autofree char *data = g_build_filename(path, "data", NULL);
    int fd = g_file_test(data, G_FILE_TEST_IS_REGULAR) ? open(data, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return FALSE;
    Content content = sniff(fd);
    close(fd);
    return content == PERF;
}

PgSource *pg_open(const char *name, const PgSourceOptions *options, GError **error)
{
    if (pg_is_url(name) || is_named_pipe(name))
        return pg_source_open(name, options, error);
    gboolean is_stdin = strcmp(name, "-") == 0;
    if (!is_stdin && *name && is_perf_folder(name))
        return pg_perf_source_open(name, error);
    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(name, O_RDONLY | O_CLOEXEC);
    Content content = fd >= 0 ? sniff(fd) : RECORDING;
    if (content == TEXT)
        return pg_text_source_open(is_stdin ? "standard input" : name, fd, error);
    if (fd >= 0)
        close(fd);
    if (content == RECORDING)
        return options ? pg_file_source_seek(name, options, error)
                       : pg_source_open(name, NULL, error);
    if (!is_stdin && g_file_test(name, G_FILE_TEST_IS_REGULAR))
        return pg_perf_source_open(name, error);
    pg_fail(error, PG_ERROR_FORMAT,
            "perf's data cannot come through a pipe or standard input; give its file's name");
    return NULL;
}
