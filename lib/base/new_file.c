#include "lib/base/new_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"

static gboolean fail(const PgNewFile *file, int cause, GError **error)
{
    return pg_fail(error, PG_ERROR_IO, "cannot create %s: %s%s", file->path, g_strerror(cause),
                   cause == EEXIST ? "; name another file, or remove that one" : "");
}

gboolean pg_new_file_open(PgNewFile *file, const char *path, GError **error)
{
    *file = (PgNewFile){.path = g_strdup(path), .fd = -1};
    if (lstat(path, &(struct stat){0}) == 0)
        return fail(file, EEXIST, error);
    if (errno != ENOENT || !*path || g_str_has_suffix(path, "/"))
        return fail(file, errno, error);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *draft = g_build_filename(folder, "pagein-part-XXXXXX", NULL);
    if ((file->fd = g_mkstemp_full(draft, O_RDWR | O_CLOEXEC, 0600)) < 0)
        return fail(file, errno, error);
    file->draft = g_steal_pointer(&draft);
    return TRUE;
}

gboolean pg_new_file_write(PgNewFile *file, const void *data, size_t size_bytes, GError **error)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t written =
            TEMP_FAILURE_RETRY(write(file->fd, (const char *)data + done, size_bytes - done));
        if (written < 0)
            return fail(file, errno, error);
        done += written;
    }
    return TRUE;
}

/* This tries two ways, since NFS cannot rename without replacing, and FAT has no hard links. */
static gboolean give_name(const PgNewFile *file)
{
    if (renameat2(AT_FDCWD, file->draft, AT_FDCWD, file->path, RENAME_NOREPLACE) == 0)
        return TRUE;
    return errno == EINVAL && link(file->draft, file->path) == 0 && unlink(file->draft) == 0;
}

gboolean pg_new_file_commit(PgNewFile *file, GError **error)
{
    if (fsync(file->fd) != 0 || !give_name(file))
        return fail(file, errno, error);
    g_clear_pointer(&file->draft, g_free);
    g_autofree char *folder = g_path_get_dirname(file->path);
    int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder_fd >= 0) {
        fsync(folder_fd);
        close(folder_fd);
    }
    return TRUE;
}

void pg_new_file_clear(PgNewFile *file)
{
    if (file->draft)
        unlink(file->draft);
    if (file->path && file->fd >= 0)
        close(file->fd);
    g_clear_pointer(&file->draft, g_free);
    g_clear_pointer(&file->path, g_free);
}
