#include "cli/prefetch/runner/fetch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/*
 * One request of advice reads no more than the device's read-ahead, and silently drops the rest.
 * This is the kernel's default for that.
 */
#define ADVICE_BYTES (UINT64_C(128) << 10)
#define BUFFER_BYTES (32 << 10)
#define SAMPLE_COUNT 64
#define SMALL_PAGE_BYTES 4096
#define OPEN_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

/*
 * Two threads keep a disk busy, and more would take the processors from the command. But a look-up
 * of a cold path cannot be left to finish by itself, so each slow one starts another thread.
 */
#define MAX_HELPERS 15
#define SLOW_LOOK_UP_NS 200000

typedef struct {
    const PgFetchPlan *plan;
    bool waits; /* In this round, ranges are read, and not only asked for. */
    atomic_size_t next_step;
    atomic_int_least64_t room_bytes;
    atomic_int helper_count;
    atomic_bool *is_stale; /* by the index of each file */
} Round;

/* A thread that takes steps. It waits for the helpers that it has started. */
typedef struct {
    Round *round;
    pthread_t helpers[MAX_HELPERS];
    int helper_count;
} Worker;

static void *take_steps(void *round);

static void start_helper(Worker *worker)
{
    Round *round = worker->round;
    if (!round->waits && round->helper_count++ < MAX_HELPERS &&
        pthread_create(&worker->helpers[worker->helper_count], NULL, take_steps, round) == 0)
        worker->helper_count++;
}

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Returns 0, or the errno of a look-up that fails. `worker` may be NULL. */
static int look_up(Worker *worker, const char *path, int flags, struct stat *status)
{
    int64_t start_ns = now_ns();
    int cause = fstatat(AT_FDCWD, path, status, flags) == 0 ? 0 : errno;
    if (worker && now_ns() - start_ns > SLOW_LOOK_UP_NS)
        start_helper(worker);
    return cause;
}

static void look(Worker *worker, const char *path)
{
    struct stat status;
    char target[PATH_MAX];
    /* A long target lies in a block of its own. */
    if (look_up(worker, path, AT_SYMLINK_NOFOLLOW, &status) == 0 && S_ISLNK(status.st_mode))
        (void)!readlink(path, target, sizeof target);
}

static void list(const char *path)
{
    int fd = open(path, OPEN_FLAGS | O_DIRECTORY);
    if (fd < 0)
        return;
    char names[BUFFER_BYTES];
    while (getdents64(fd, names, sizeof names) > 0)
        continue;
    close(fd);
}

/* A file that this user may not reach is not known to have changed. */
static bool is_stale(int cause, const PgFetchFile *file, const struct stat *status)
{
    return cause ? cause != EACCES : !pg_fetch_file_is_current(file, status);
}

/* Returns a descriptor, or -1. To open a device can do harm, so the path is looked at first. */
static int open_current(Worker *worker, const PgFetchFile *file, struct stat *status)
{
    int cause = look_up(worker, file->path, 0, status);
    if (is_stale(cause, file, status)) {
        if (worker)
            worker->round->is_stale[file->index] = true;
        return -1;
    }
    /* The files of /proc have no size, and some of them block. */
    int fd = !cause && status->st_size ? open(file->path, OPEN_FLAGS) : -1;
    if (fd < 0 || (fstat(fd, status) == 0 && pg_fetch_file_is_current(file, status)))
        return fd;
    close(fd);
    return -1;
}

/*
 * Advice fills the cache with single pages. A fault on a mapping that wants huge pages reads all
 * 2 MiB into one folio, if the file system has such folios. That is several times faster, to read
 * and later to map. MADV_RANDOM keeps the kernel from reading the next 2 MiB as well.
 */
static void read_as_one_folio(int fd, uint64_t offset)
{
    void *view = mmap(NULL, SMALL_PAGE_BYTES, PROT_READ, MAP_SHARED, fd, (off_t)offset);
    if (view == MAP_FAILED)
        return;
    if (madvise(view, SMALL_PAGE_BYTES, MADV_HUGEPAGE) == 0 &&
        madvise(view, SMALL_PAGE_BYTES, MADV_RANDOM) == 0)
        madvise(view, SMALL_PAGE_BYTES, MADV_POPULATE_READ);
    munmap(view, SMALL_PAGE_BYTES);
}

static void ask_for(const Round *round, int fd, PgRange rest, uint64_t size_bytes)
{
    /* With larger pages, a huge page is far larger too. */
    if (rest.start % PG_FETCH_STRETCH_BYTES == 0 &&
        rest.end - rest.start >= PG_FETCH_STRETCH_BYTES &&
        round->room_bytes >= (int64_t)PG_FETCH_STRETCH_BYTES && getpagesize() == SMALL_PAGE_BYTES)
        read_as_one_folio(fd, rest.start);
    posix_fadvise(fd, (off_t)rest.start, (off_t)size_bytes, POSIX_FADV_WILLNEED);
}

static void fetch_range(Round *round, int fd, PgRange rest)
{
    char buffer[BUFFER_BYTES];
    uint64_t most_bytes = round->waits ? sizeof buffer : ADVICE_BYTES;
    while (rest.start < rest.end) {
        uint64_t size_bytes = MIN(rest.end - rest.start, most_bytes - rest.start % most_bytes);
        if ((round->room_bytes -= (int64_t)MAX(size_bytes, SMALL_PAGE_BYTES)) < 0)
            return;
        if (!round->waits)
            ask_for(round, fd, rest, size_bytes);
        else if (pread(fd, buffer, size_bytes, (off_t)rest.start) <= 0)
            return;
        rest.start += size_bytes;
    }
}

static void fetch(Worker *worker, const PgFetchStep *step)
{
    Round *round = worker->round;
    struct stat status;
    int fd = open_current(worker, step->file, &status);
    if (fd < 0)
        return;
    if (round->waits) /* The kernel is to add no read-ahead of its own. */
        posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    uint64_t size_bytes = status.st_size;
    if (!step->range_count)
        fetch_range(round, fd, (PgRange){0, size_bytes});
    for (size_t i = 0; i < step->range_count; i++) {
        PgRange range = round->plan->ranges[step->first_range + i];
        fetch_range(round, fd, (PgRange){range.start, MIN(range.end, size_bytes)});
    }
    close(fd);
}

static void *take_steps(void *data)
{
    Round *round = data;
    Worker worker = {.round = round};
    if (!round->helper_count)
        start_helper(&worker);
    for (size_t i; round->room_bytes >= 0 && (i = round->next_step++) < round->plan->step_count;) {
        const PgFetchStep *step = &round->plan->steps[i];
        if (step->action == PG_FETCH_READ)
            fetch(&worker, step);
        else if (step->action == PG_FETCH_LIST && !round->waits)
            list(step->file->path);
        else if (!round->waits)
            look(&worker, step->file->path);
    }
    while (worker.helper_count)
        pthread_join(worker.helpers[--worker.helper_count], NULL);
    return NULL;
}

static void count_stale(CliFetched *fetched, const PgFetchFile *file)
{
    if (!fetched->stale_count++)
        fetched->first_stale = file;
}

CliFetched cli_fetch(const PgFetchPlan *plan, uint64_t room_bytes, bool waits)
{
    atomic_bool *flags = calloc(plan->file_count + 1, sizeof *flags);
    if (!flags)
        return (CliFetched){.is_cut_short = true};
    Round asking = {.plan = plan, .room_bytes = (int64_t)room_bytes, .is_stale = flags};
    take_steps(&asking);
    if (waits)
        take_steps(&(Round){
            .plan = plan, .waits = true, .room_bytes = (int64_t)room_bytes, .is_stale = flags});

    CliFetched fetched = {.is_cut_short = asking.room_bytes < 0};
    for (size_t i = 0; i < plan->file_count; i++)
        if (flags[i])
            count_stale(&fetched, plan->files[i]);
    free(flags);
    return fetched;
}

CliFetched cli_fetch_check(const PgFetchPlan *plan)
{
    CliFetched fetched = {0};
    for (size_t i = 0; i < plan->file_count; i++) {
        const PgFetchFile *file = plan->files[i];
        struct stat status;
        if (file->is_read && is_stale(look_up(NULL, file->path, 0, &status), file, &status))
            count_stale(&fetched, file);
    }
    return fetched;
}

/* Tells whether the last byte of a step can be read without waiting. */
static bool is_cached(const PgFetchPlan *plan, const PgFetchStep *step)
{
    struct stat status;
    int fd = open_current(NULL, step->file, &status);
    if (fd < 0)
        return true; /* The file will be skipped, so there is nothing to wait for. */
    uint64_t end = status.st_size;
    if (step->range_count)
        end = MIN(end, plan->ranges[step->first_range + step->range_count - 1].end);
    char byte;
    posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    ssize_t count = preadv2(fd, &(struct iovec){&byte, 1}, 1, (off_t)end - 1, RWF_NOWAIT);
    close(fd);
    return count == 1;
}

/*
 * A miss reads its page, which keeps that stretch from becoming one folio. So the samples begin at
 * the end of the plan, which is needed last.
 */
bool cli_fetch_seems_warm(const PgFetchPlan *plan)
{
    size_t read_count = 0;
    for (size_t i = 0; i < plan->step_count; i++)
        read_count += plan->steps[i].action == PG_FETCH_READ;
    size_t stride = read_count / SAMPLE_COUNT + 1, passed_count = 0;
    for (size_t i = plan->step_count; i--;)
        if (plan->steps[i].action == PG_FETCH_READ && passed_count++ % stride == 0 &&
            !is_cached(plan, &plan->steps[i]))
            return false;
    return read_count > 0;
}
