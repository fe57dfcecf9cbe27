#include "server/store/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "server/store/write_log.h"

#define HIGH_WATER_NAME "high-water"

/* The file's size never changes, so that it can be written in place, even on a full disk. */
#define HIGH_WATER_FORMAT "%20" PRIu64 "\n"
#define HIGH_WATER_BYTES 21
#define MAX_NUMBER (UINT64_C(1) << 62)

struct Folder {
    int fd;
    char *store_path; /* with symbolic links resolved, since SQLite keeps the log there */
    int high_water_fd;
    uint64_t high_water;
};

char *folder_store_path(const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *store = g_build_filename(absolute, "pagein.db", NULL);
    return realpath(store, NULL) ?: g_steal_pointer(&store);
}

/* Returns a new path beside the store that no file has, with or without "-wal" after it. */
static char *name_aside(const Folder *folder, const char *reason)
{
    for (unsigned number = 1;; number++) {
        g_autofree char *name = g_strdup_printf("%s.%s-%u", folder->store_path, reason, number);
        g_autofree char *log = g_strconcat(name, "-wal", NULL);
        if (access(name, F_OK) != 0 && access(log, F_OK) != 0)
            return g_steal_pointer(&name);
    }
}

/* Renames the store's file whose name ends in `suffix`, if there is one. */
static gboolean move(const Folder *folder, const char *aside, const char *suffix, GError **error)
{
    g_autofree char *from = g_strconcat(folder->store_path, suffix, NULL);
    g_autofree char *to = g_strconcat(aside, suffix, NULL);
    return rename(from, to) == 0 || errno == ENOENT ||
           pg_fail(error, PG_ERROR_IO, "cannot set %s aside: %s", from, g_strerror(errno));
}

/* SQLite makes the log's index again from the log. */
static gboolean move_log(const Folder *folder, const char *aside, GError **error)
{
    g_autofree char *index = g_strconcat(folder->store_path, "-shm", NULL);
    unlink(index);
    return move(folder, aside, "-wal", error);
}

static gboolean set_log_aside(const Folder *folder, GError **error)
{
    g_autofree char *aside = name_aside(folder, "stale");
    if (!move_log(folder, aside, error))
        return FALSE;
    pg_say("%s was replaced after a crash, as by a backup; the log of the earlier store would "
           "damage it, and is now %s-wal, which you can remove",
           folder->store_path, aside);
    return TRUE;
}

gboolean folder_set_store_aside(Folder *folder, GError **error)
{
    g_autofree char *aside = name_aside(folder, "replaced");
    if (!move(folder, aside, "", error) || !move_log(folder, aside, error))
        return FALSE;
    if (access(aside, F_OK) == 0)
        pg_say("the earlier store is now %s; remove it once you do not need it", aside);
    return TRUE;
}

void folder_adopt(const Folder *folder, int fd)
{
    struct stat status;
    if (geteuid() == 0 && fstat(folder->fd, &status) == 0 &&
        fchown(fd, status.st_uid, status.st_gid) != 0)
        pg_say("cannot give a file to the user %u, who owns the folder: %s", status.st_uid,
               g_strerror(errno));
}

/* The store works without this file, so a collector that cannot have it still starts. */
static void read_high_water(Folder *folder)
{
    folder->high_water_fd =
        openat(folder->fd, HIGH_WATER_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    char text[HIGH_WATER_BYTES + 1] = {0};
    ssize_t size_bytes = pread(folder->high_water_fd, text, HIGH_WATER_BYTES, 0);
    if (size_bytes == 0)
        folder_adopt(folder, folder->high_water_fd);
    uint64_t run = g_ascii_strtoull(text, NULL, 10);
    folder->high_water = run < MAX_NUMBER ? run : 0;
}

uint64_t folder_high_water(const Folder *folder)
{
    return folder->high_water;
}

void folder_raise_high_water(Folder *folder, uint64_t highest_run)
{
    if (highest_run <= folder->high_water)
        return;
    folder->high_water = highest_run;
    char text[HIGH_WATER_BYTES + 1];
    g_snprintf(text, sizeof text, HIGH_WATER_FORMAT, highest_run);
    if (folder->high_water_fd >= 0 && pwrite(folder->high_water_fd, text, HIGH_WATER_BYTES, 0) < 0)
        pg_say("cannot write " HIGH_WATER_NAME " beside %s: %s", folder->store_path,
               g_strerror(errno));
}

Folder *folder_claim(const char *path, GError **error)
{
    g_autoptr(Folder) folder = g_new(Folder, 1);
    *folder = (Folder){.fd = -1, .high_water_fd = -1, .store_path = folder_store_path(path)};
    if (g_mkdir_with_parents(path, 0700) != 0 || access(path, W_OK | X_OK) != 0 ||
        (folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0) {
        pg_fail(error, PG_ERROR_IO, "cannot write to %s: %s; name another folder with --data", path,
                g_strerror(errno));
        return NULL;
    }
    if (flock(folder->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        pg_fail(error, PG_ERROR_IO,
                "%s is in use by another collector; stop that one, or name another folder with "
                "--data",
                path);
        return NULL;
    }
    if (write_log_is_foreign(folder->store_path) && !set_log_aside(folder, error))
        return NULL;
    read_high_water(folder);
    return g_steal_pointer(&folder);
}

gboolean folder_is_claimed(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return FALSE;
    gboolean is_claimed = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(fd);
    return is_claimed;
}

void folder_free(Folder *folder)
{
    if (folder->high_water_fd >= 0)
        close(folder->high_water_fd);
    if (folder->fd >= 0)
        close(folder->fd);
    g_free(folder->store_path);
    g_free(folder);
}
