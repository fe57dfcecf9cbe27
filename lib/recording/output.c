#include "lib/recording/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"

#define OWN_FDS "/proc/self/fd"
#define DRAFT_PREFIX "pagein-part-"

void pg_hold_standard_fds(void)
{
    /* A new descriptor takes the lowest free number, which is the one that was found closed. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)open("/", O_PATH | O_CLOEXEC);
}

int pg_output_descriptor(const char *path)
{
    if (g_str_equal(path, "-") || g_str_equal(path, "/dev/stdout"))
        return STDOUT_FILENO;
    if (g_str_equal(path, "/dev/stderr"))
        return STDERR_FILENO;
    guint64 fd;
    gboolean is_numbered =
        (g_str_has_prefix(path, "/dev/fd/") || g_str_has_prefix(path, OWN_FDS "/")) &&
        g_ascii_string_to_unsigned(strrchr(path, '/') + 1, 10, 0, G_MAXINT, &fd, NULL);
    return is_numbered ? (int)fd : -1;
}

static gboolean examine(const char *path, int standard_fd, struct stat *status)
{
    return (g_str_equal(path, "-") ? fstat(standard_fd, status) : stat(path, status)) == 0;
}

gboolean pg_output_check(const char *path, char *const *inputs, GError **error)
{
    if (!path || !*path)
        return pg_fail(error, PG_ERROR_USAGE, "name the file to write with -o FILE");
    /* The descriptor is checked now, because later the program may open one with this number. */
    int fd = pg_output_descriptor(path);
    if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) < 0)
        return pg_fail(error, PG_ERROR_USAGE, "cannot write %s: that descriptor is not open", path);
    struct stat output;
    struct stat input;
    if (!examine(path, STDOUT_FILENO, &output) || !S_ISREG(output.st_mode))
        return TRUE;
    for (; *inputs; inputs++)
        if (examine(*inputs, STDIN_FILENO, &input) && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            return pg_fail(error, PG_ERROR_USAGE,
                           "writing %s would overwrite an input; name another file",
                           g_str_equal(path, "-") ? "to standard output" : path);
    return TRUE;
}

static gboolean fail(const PgOutput *output, GError **error)
{
    return pg_fail(error, PG_ERROR_IO, "cannot write %s: %s", output->name, g_strerror(errno));
}

static char *beside_target(const PgOutput *output, const char *name)
{
    g_autofree char *folder = g_path_get_dirname(output->target);
    return g_build_filename(folder, name, NULL);
}

/*
 * Where the system allows, the draft has no name until the commit, so no signal leaves it behind.
 */
static int create_draft(PgOutput *output, mode_t mode)
{
    g_autofree char *folder = beside_target(output, ".");
    int fd = access(OWN_FDS, F_OK) == 0 ? open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode) : -1;
    output->is_nameless = fd >= 0;
    if (output->is_nameless)
        return fd;
    g_autofree char *draft = beside_target(output, DRAFT_PREFIX "XXXXXX");
    fd = g_mkstemp_full(draft, O_RDWR | O_CLOEXEC, mode);
    if (fd >= 0)
        output->draft = g_steal_pointer(&draft);
    return fd;
}

static gboolean name_draft(PgOutput *output)
{
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *name = g_strconcat(DRAFT_PREFIX, id, NULL);
    g_autofree char *draft = beside_target(output, name);
    g_autofree char *file = g_strdup_printf(OWN_FDS "/%d", fileno(output->stream));
    if (linkat(AT_FDCWD, file, AT_FDCWD, draft, AT_SYMLINK_FOLLOW) != 0)
        return FALSE;
    output->draft = g_steal_pointer(&draft);
    return TRUE;
}

static gboolean is_private(const PgOutput *output)
{
    return output->kind != PG_FILE_OTHER && output->kind != PG_FILE_PROGRAM;
}

static mode_t new_mode(const PgOutput *output)
{
    return is_private(output) ? 0600 : output->kind == PG_FILE_PROGRAM ? 0777 : 0666;
}

static FILE *open_new(PgOutput *output)
{
    /* A rename would replace a link that leads nowhere yet, and not create what it names. */
    output->is_copied = g_file_test(output->name, G_FILE_TEST_IS_SYMLINK);
    output->target = g_strdup(output->name);
    int fd = create_draft(output, new_mode(output));
    return fd < 0 ? NULL : fdopen(fd, "w");
}

static FILE *open_replacement(PgOutput *output, const struct stat *old)
{
    if (faccessat(AT_FDCWD, output->name, W_OK, AT_EACCESS) != 0)
        return NULL;
    output->target = realpath(output->name, NULL) ?: g_strdup(output->name);
    int fd = create_draft(output, 0600);
    /*
     * A rename would part the file from its other hard links or change its owner. It also needs a
     * folder that we can write to. In those cases the draft is copied into the file.
     */
    output->is_copied = fd < 0 || old->st_nlink != 1 || old->st_uid != geteuid();
    if (fd < 0)
        return tmpfile();
    if (!is_private(output) && !output->is_copied)
        output->is_copied =
            fchown(fd, -1, old->st_gid) != 0 || fchmod(fd, old->st_mode & 0777) != 0;
    return fdopen(fd, "w");
}

static gboolean check_finished(const char *path, GError **error)
{
    int fd = pg_file_kind(path) == PG_FILE_RECORDING ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return TRUE;
    gboolean is_finished = pg_file_lock(fd, path, error);
    close(fd);
    return is_finished;
}

gboolean pg_output_open(PgOutput *output, const char *path, GError **error)
{
    output->name = g_strdup(g_str_equal(path, "-") ? "to standard output" : path);
    int fd = pg_output_descriptor(path);
    struct stat old;
    if (fd >= 0) {
        /* Opening the path again would empty a file that the shell appends to. */
        fflush(stdout);
        errno = EBADF;
        if ((fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
            output->stream = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "w");
    } else if (stat(path, &old) != 0) {
        output->stream = errno == ENOENT ? open_new(output) : NULL;
    } else if (!S_ISREG(old.st_mode)) {
        output->stream = fopen(path, "we");
    } else if (pg_file_check_replaceable(path, output->kind, error) &&
               check_finished(path, error)) {
        output->stream = open_replacement(output, &old);
    } else {
        return FALSE;
    }
    return output->stream || fail(output, error);
}

/* The disk space is reserved first, so that a full disk leaves the old content as it was. */
static gboolean copy_into(int target_fd, int draft_fd)
{
    off_t size_bytes = lseek(draft_fd, 0, SEEK_END);
    if (size_bytes && fallocate(target_fd, FALLOC_FL_KEEP_SIZE, 0, size_bytes) != 0 &&
        errno != EOPNOTSUPP)
        return FALSE;
    for (off_t offset = 0; offset < size_bytes;)
        if (sendfile(target_fd, draft_fd, &offset, size_bytes - offset) <= 0)
            return FALSE;
    return ftruncate(target_fd, size_bytes) == 0;
}

static gboolean copy_draft(PgOutput *output)
{
    int fd = open(output->target, O_WRONLY | O_CREAT | O_CLOEXEC, new_mode(output));
    if (fd < 0)
        return FALSE;
    if (is_private(output))
        fchmod(fd, 0600);
    gboolean is_copied = copy_into(fd, fileno(output->stream));
    return close(fd) == 0 && is_copied;
}

static gboolean rename_draft(PgOutput *output)
{
    if ((output->is_nameless && !name_draft(output)) || fsync(fileno(output->stream)) != 0)
        return FALSE;
    /* A file that is a mount point, as is common in containers, cannot be renamed over. */
    if (rename(output->draft, output->target) != 0)
        return errno == EBUSY && copy_draft(output);
    g_clear_pointer(&output->draft, g_free);
    return TRUE;
}

gboolean pg_output_commit(PgOutput *output, GError **error)
{
    gboolean is_written = fflush(output->stream) == 0 && !ferror(output->stream);
    if (is_written && output->target)
        is_written = output->is_copied ? copy_draft(output) : rename_draft(output);
    return (is_written && fclose(g_steal_pointer(&output->stream)) == 0) || fail(output, error);
}

void pg_output_clear(PgOutput *output)
{
    g_clear_pointer(&output->stream, fclose);
    if (output->draft)
        unlink(output->draft);
    g_free(output->draft);
    g_free(output->target);
    g_free(output->name);
}

gboolean pg_output_save(const char *path, const GString *content, GError **error)
{
    g_auto(PgOutput) output = {0};
    if (!pg_output_open(&output, path, error))
        return FALSE;
    fwrite(content->str, 1, content->len, output.stream);
    return pg_output_commit(&output, error);
}
