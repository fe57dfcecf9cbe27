#include "cli/coldstart/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/base/procfs.h"
#include "lib/symbols/file.h"

#define SAMPLED_PAGES 64
#define ATTEMPTS 3
#define RETRY_US 5000
#define WINDOW_PAGES 16384

static void free_file(void *data)
{
    CliColdFile *file = data;
    g_free(file->path);
    g_free(file->holder);
    g_free(file);
}

/* Files in /proc and /sys do not count, because the kernel makes them up as they are read. */
static gboolean has_content(const char *path, struct stat *status)
{
    struct statfs system;
    return *path == '/' && stat(path, status) == 0 && S_ISREG(status->st_mode) &&
           status->st_size > 0 && statfs(path, &system) == 0 && system.f_type != PROC_SUPER_MAGIC &&
           system.f_type != SYSFS_MAGIC;
}

GPtrArray *cli_cold_files_new(GHashTable *paths)
{
    GPtrArray *files = g_ptr_array_new_with_free_func(free_file);
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(paths), (GCompareFunc)strcmp);
    for (const GList *path = sorted; path; path = path->next) {
        struct stat status;
        if (!has_content(path->data, &status))
            continue;
        CliColdFile file = {.path = g_strdup(path->data), .size_bytes = status.st_size};
        g_ptr_array_add(files, g_memdup2(&file, sizeof file));
    }
    return files;
}

static uint64_t count_resident(int fd, uint64_t first_page, uint64_t page_count)
{
    size_t page_bytes = getpagesize();
    uint64_t resident = 0;
    for (uint64_t done = 0; done < page_count; done += WINDOW_PAGES) {
        unsigned char states[WINDOW_PAGES];
        size_t count = MIN(page_count - done, WINDOW_PAGES);
        void *window = mmap(NULL, count * page_bytes, PROT_NONE, MAP_SHARED, fd,
                            (off_t)((first_page + done) * page_bytes));
        if (window == MAP_FAILED)
            return page_count;
        gboolean known = mincore(window, count * page_bytes, states) == 0;
        for (size_t i = 0; i < count; i++)
            resident += !known || states[i] & 1;
        munmap(window, count * page_bytes);
    }
    return resident;
}

static uint64_t page_count_of(const CliColdFile *file)
{
    return (file->size_bytes + getpagesize() - 1) / getpagesize();
}

/* To a user who may not write a file, mincore() calls every page resident, even past its end. */
static gboolean is_hidden(const CliColdFile *file, int fd)
{
    return count_resident(fd, page_count_of(file) + WINDOW_PAGES, 1) == 1;
}

static long blocks_read(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_inblock;
}

/* Estimates the cached bytes by reading some pages. A page that needed no I/O was cached. */
static uint64_t estimate_cached(const CliColdFile *file, int fd)
{
    uint64_t page_count = page_count_of(file);
    uint64_t sample_count = MIN(page_count, SAMPLED_PAGES);
    uint64_t cached_count = 0;
    posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    for (uint64_t i = 0; i < sample_count; i++) {
        char byte;
        long before = blocks_read();
        off_t offset = (off_t)(i * page_count / sample_count * getpagesize());
        cached_count += pread(fd, &byte, 1, offset) == 1 && blocks_read() == before;
    }
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    return page_count * cached_count / sample_count * getpagesize();
}

/* Returns the name of a process that maps the file, among those that we may look at, or NULL. */
static char *find_holder(const CliColdFile *file)
{
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    pg_procfs_list_all(pids);
    for (guint i = 0; i < pids->len; i++) {
        g_autoptr(GArray) areas = pg_procfs_areas(g_array_index(pids, pid_t, i), "maps");
        for (guint n = 0; n < areas->len; n++)
            if (g_str_equal(g_array_index(areas, PgProcArea, n).name, file->path))
                return pg_procfs_kernel_name(g_array_index(pids, pid_t, i));
    }
    return NULL;
}

static CliKept explain(CliColdFile *file, int fd, const struct stat *before, gboolean is_written)
{
    struct statfs system;
    struct stat now;
    if (fstatfs(fd, &system) == 0 && (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC))
        return CLI_KEPT_MEMORY;
    if ((file->holder = find_holder(file)))
        return CLI_KEPT_MAPPED;
    gboolean changed =
        fstat(fd, &now) == 0 && pg_timespec_ns(now.st_mtim) != pg_timespec_ns(before->st_mtim);
    return changed || !is_written ? CLI_KEPT_DIRTY : CLI_KEPT_UNKNOWN;
}

static void evict(CliColdFile *file, int fd, const struct stat *status)
{
    /* Dirty pages cannot be dropped, and a binary that was just linked has no others. */
    gboolean is_written = fdatasync(fd) == 0 || errno == EINVAL || errno == EROFS;
    gboolean was_sampled = file->is_estimate;
    file->size_bytes = MAX(file->size_bytes, (uint64_t)status->st_size);
    file->is_estimate = is_hidden(file, fd);
    uint64_t cached_bytes = 0;
    for (int i = 0; i < ATTEMPTS; i++) {
        if (i) /* The last run's read-ahead may still have been under way. */
            g_usleep(RETRY_US);
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
        if (!file->is_estimate)
            cached_bytes = count_resident(fd, 0, page_count_of(file)) * getpagesize();
        else if (!was_sampled)
            cached_bytes = estimate_cached(file, fd);
        cached_bytes = MIN(cached_bytes, file->size_bytes);
        if (cached_bytes <= file->cached_bytes)
            return;
    }
    file->cached_bytes = cached_bytes;
    if (file->reason == CLI_KEPT_NOT || file->reason == CLI_KEPT_UNKNOWN)
        file->reason = explain(file, fd, status, is_written);
}

void cli_cold_files_evict(GPtrArray *files)
{
    for (guint i = 0; i < files->len; i++) {
        CliColdFile *file = files->pdata[i];
        struct stat status;
        if (!has_content(file->path, &status))
            continue;
        int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0) {
            file->cached_bytes = file->size_bytes;
            file->reason = CLI_KEPT_UNREADABLE;
            continue;
        }
        evict(file, fd, &status);
        close(fd);
    }
}
