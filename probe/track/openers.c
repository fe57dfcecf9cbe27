#include "probe/track/openers.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/producer/producer.h"
#include "lib/symbols/file.h"

/*
 * Takes `path`, and returns it if it leads to the area's file. Otherwise frees it, and returns
 * NULL.
 */
static char *keep_if_right(char *path, const PgProcArea *area)
{
    /*
     * Only the inode is compared: on overlayfs and btrfs, stat() gives another device than the
     * mapping has.
     */
    struct stat status;
    if (stat(path, &status) != 0 || status.st_ino != area->inode)
        g_clear_pointer(&path, g_free);
    return path;
}

char *probe_opener_find(const PgProcArea *area, const pid_t *pids, size_t count)
{
    struct stat status;
    if (stat(area->name, &status) == 0 && status.st_ino == area->inode &&
        status.st_dev == area->device)
        return g_strdup(area->name);
    pid_t tid = pg_procfs_living_thread(pids[0]);
    /*
     * The name is tried before map_files. By now the addresses may map another file, which on btrfs
     * can have the same inode number.
     */
    char *path = keep_if_right(g_strdup_printf("/proc/%d/root%s", tid, area->name), area)
                     ?: keep_if_right(g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
                                                      tid, area->start, area->end),
                                      area);
    for (size_t i = 1; !path && i < count; i++)
        path = keep_if_right(
            g_strdup_printf("/proc/%d/root%s", pg_procfs_living_thread(pids[i]), area->name), area);
    /* Only root may open map_files, but anybody can reach a deleted program of their own. */
    return path ?: keep_if_right(g_strdup_printf("/proc/%d/exe", tid), area)
                ?: keep_if_right(g_strdup(area->name), area);
}

/*
 * A file system gives the number of a deleted file's inode to the next file, but with another
 * generation.
 */
static gboolean has_other_generation(const char *opener, const PgProcArea *area)
{
    int fd = area->generation ? open(opener, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return FALSE;
    long generation = 0;
    gboolean is_known = ioctl(fd, FS_IOC_GETVERSION, &generation) == 0;
    close(fd);
    return is_known && (uint32_t)generation != area->generation;
}

gboolean probe_opener_has_changed(const char *opener, const PgProcArea *area, uint64_t time_ns)
{
    struct stat status;
    if (stat(opener, &status) != 0 || !S_ISREG(status.st_mode))
        return FALSE;
    /* Anybody can set a file's time, and a server's clock may be ahead of ours. */
    uint64_t written_ns = MIN(pg_timespec_ns(status.st_mtim), pg_timespec_ns(status.st_ctim));
    return (written_ns > pg_clock_wall_ns(time_ns) + 1000 &&
            written_ns <= (uint64_t)g_get_real_time() * 1000) ||
           has_other_generation(opener, area);
}
