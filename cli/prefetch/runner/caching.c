#include "cli/prefetch/runner/caching.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#define OPEN_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

CliFileState cli_cache_find(const PgFetchFile *file, struct stat *status)
{
    if (stat(file->path, status) != 0)
        return errno == EACCES ? CLI_FILE_HIDDEN : CLI_FILE_STALE;
    return pg_fetch_file_is_current(file, status) ? CLI_FILE_CURRENT : CLI_FILE_STALE;
}

int cli_cache_open(const PgFetchFile *file, struct stat *status)
{
    /* The files of /proc have no size, and some of them block. */
    int fd = status->st_size ? open(file->path, OPEN_FLAGS) : -1;
    if (fd < 0 || (fstat(fd, status) == 0 && pg_fetch_file_is_current(file, status)))
        return fd;
    close(fd);
    return -1;
}

void cli_cache_look(const char *path)
{
    struct stat status;
    char target[PATH_MAX];
    /* A long target lies in a block of its own. */
    if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
        (void)!readlink(path, target, sizeof target);
}

void cli_cache_list(const char *path)
{
    int fd = open(path, OPEN_FLAGS | O_DIRECTORY);
    if (fd < 0)
        return;
    char names[CLI_READ_BYTES];
    while (getdents64(fd, names, sizeof names) > 0)
        continue;
    close(fd);
}

/*
 * Advice fills the cache with single pages. A fault on a mapping that wants huge pages reads all
 * 2 MiB into one folio, if the file system has such folios. That is several times faster, to read
 * and later to map. MADV_RANDOM keeps the kernel from reading the next 2 MiB as well.
 */
void cli_cache_stretch(int fd, uint64_t offset)
{
    /* With larger pages, a huge page is far larger than a stretch. */
    const size_t page_bytes = getpagesize();
    void *view = page_bytes == CLI_SMALL_PAGE_BYTES
                     ? mmap(NULL, page_bytes, PROT_READ, MAP_SHARED, fd, (off_t)offset)
                     : MAP_FAILED;
    if (view == MAP_FAILED)
        return;
    if (madvise(view, page_bytes, MADV_HUGEPAGE) == 0 &&
        madvise(view, page_bytes, MADV_RANDOM) == 0)
        madvise(view, page_bytes, MADV_POPULATE_READ);
    munmap(view, page_bytes);
}

static bool read_exactly(int fd, uint64_t offset, uint64_t size_bytes, int flags)
{
    char buffer[CLI_READ_BYTES];
    posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    return preadv2(fd, &(struct iovec){buffer, size_bytes}, 1, (off_t)offset, flags) > 0;
}

bool cli_cache_read(int fd, uint64_t offset, uint64_t size_bytes)
{
    return read_exactly(fd, offset, size_bytes, 0);
}

bool cli_cache_has(int fd, uint64_t offset)
{
    errno = 0;
    bool has_byte = read_exactly(fd, offset, 1, RWF_NOWAIT);
    if (has_byte || errno != EOPNOTSUPP)
        return has_byte;
    /* overlayfs, in which most containers run, cannot tell beforehand whether a read would wait. */
    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    has_byte = read_exactly(fd, offset, 1, 0);
    getrusage(RUSAGE_THREAD, &after);
    return has_byte && after.ru_inblock == before.ru_inblock && after.ru_nvcsw == before.ru_nvcsw;
}
