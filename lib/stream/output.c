#include "stream/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stream/error.h"

#define OWN_FDS "/proc/self/fd"
#define DRAFT_PREFIX "pagein-part-"

static gboolean examine(const char *path, int standard_fd, struct stat *status)
{
    return (g_str_equal(path, "-") ? fstat(standard_fd, status) : stat(path, status)) == 0;
}

gboolean pg_output_check(const char *path, char *const *inputs, GError **error)
{
    if (!path || !*path)
        return pg_fail(error, PG_ERROR_USAGE, "name the file to write with -o FILE");
    struct stat output;
    struct stat input;
    if (!examine(path, STDOUT_FILENO, &output) || !S_ISREG(output.st_mode))
        return TRUE;
    for (; *inputs; inputs++)
        if (examine(*inputs, STDIN_FILENO, &input) && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            return pg_fail(error, PG_ERROR_USAGE,
                           "-o %s would overwrite an input; name another file", path);
    return TRUE;
}

static gboolean fail(const PgOutput *output, GError **error)
{
    return pg_fail(error, PG_ERROR_IO, "cannot write %s: %s", output->name, g_strerror(errno));
}

/* A rename would cut a file off from its other names, its owner, or a descriptor under /dev. */
static gboolean is_replaceable(const char *path, const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_nlink == 1 && status->st_uid == geteuid() &&
           access(path, W_OK) == 0 && !g_str_has_prefix(path, "/dev/") &&
           !g_str_has_prefix(path, "/proc/");
}

static char *beside_target(const PgOutput *output, const char *name)
{
    g_autofree char *folder = g_path_get_dirname(output->target);
    return g_build_filename(folder, name, NULL);
}

/* Where the system can, the file has no name until the commit, so no signal leaves it behind. */
static int create_draft(PgOutput *output, mode_t mode)
{
    g_autofree char *folder = beside_target(output, ".");
    int fd = access(OWN_FDS, F_OK) == 0 ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode) : -1;
    output->is_nameless = fd >= 0;
    if (output->is_nameless)
        return fd;
    g_autofree char *draft = beside_target(output, DRAFT_PREFIX "XXXXXX");
    fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, mode);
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

/* NULL where the file itself must be written. */
static FILE *open_draft(PgOutput *output)
{
    struct stat status;
    gboolean exists = lstat(output->name, &status) == 0;
    if (exists && (stat(output->name, &status) != 0 || !is_replaceable(output->name, &status)))
        return NULL;
    output->target = realpath(output->name, NULL) ?: g_strdup(output->name);
    int fd = create_draft(output, exists ? 0600 : 0666);
    if (fd < 0)
        return NULL;
    if (exists)
        fchmod(fd, status.st_mode & 0777);
    return fdopen(fd, "w");
}

gboolean pg_output_open(PgOutput *output, const char *path, GError **error)
{
    gboolean is_stdout = g_str_equal(path, "-");
    output->name = g_strdup(is_stdout ? "to standard output" : path);
    if (is_stdout) {
        fflush(stdout);
        output->stream = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "w");
    } else {
        output->stream = open_draft(output) ?: fopen(path, "we");
    }
    return output->stream || fail(output, error);
}

gboolean pg_output_commit(PgOutput *output, GError **error)
{
    gboolean failed = ferror(output->stream) || (output->is_nameless && !name_draft(output));
    if (fclose(g_steal_pointer(&output->stream)) != 0 || failed ||
        (output->draft && rename(output->draft, output->target) != 0))
        return fail(output, error);
    g_clear_pointer(&output->draft, g_free);
    return TRUE;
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
