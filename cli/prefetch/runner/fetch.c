#include "cli/prefetch/runner/fetch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/*
 * One request of advice reads no more than the device's read-ahead, and silently drops the rest.
 * This is the kernel's default for that.
 */
#define ADVICE_BYTES (128 << 10)
/* A look-up waits for the disk, so several are under way at once. */
#define THREAD_COUNT 2
#define BUFFER_BYTES (32 << 10)
#define OPEN_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

typedef struct {
    const PgFetchPlan *plan;
    bool waits; /* In this round, ranges are read, and not only asked for. */
    atomic_size_t next_step;
    atomic_int_least64_t room_bytes;
    atomic_bool *is_stale; /* by the index of each file */
} Round;

static void look(const char *path)
{
    struct stat status;
    char target[PATH_MAX];
    /* A long target lies in a block of its own. */
    if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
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

/* Returns a descriptor, or -1. To open a device can do harm, so the path is looked at first. */
static int open_current(Round *round, const PgFetchFile *file, struct stat *status)
{
    bool is_there = stat(file->path, status) == 0;
    if (is_there ? !pg_fetch_file_is_current(file, status) : errno == ENOENT || errno == ENOTDIR) {
        round->is_stale[file->index] = true;
        return -1;
    }
    /* The files of /proc have no size, and some of them block. */
    int fd = is_there && status->st_size ? open(file->path, OPEN_FLAGS) : -1;
    if (fd < 0 || (fstat(fd, status) == 0 && pg_fetch_file_is_current(file, status)))
        return fd;
    close(fd);
    return -1;
}

static void fetch_range(Round *round, int fd, PgRange range)
{
    char buffer[BUFFER_BYTES];
    while (range.start < range.end) {
        uint64_t size_bytes =
            MIN(range.end - range.start, round->waits ? sizeof buffer : ADVICE_BYTES);
        if ((round->room_bytes -= (int64_t)size_bytes) < 0)
            return;
        if (!round->waits)
            posix_fadvise(fd, (off_t)range.start, (off_t)size_bytes, POSIX_FADV_WILLNEED);
        else if (pread(fd, buffer, size_bytes, (off_t)range.start) <= 0)
            return;
        range.start += size_bytes;
    }
}

static void fetch(Round *round, const PgFetchStep *step)
{
    struct stat status;
    int fd = open_current(round, step->file, &status);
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
    for (size_t i; round->room_bytes >= 0 && (i = round->next_step++) < round->plan->step_count;) {
        const PgFetchStep *step = &round->plan->steps[i];
        if (step->action == PG_FETCH_READ)
            fetch(round, step);
        else if (!round->waits)
            (step->action == PG_FETCH_LIST ? list : look)(step->file->path);
    }
    return NULL;
}

static void run_round(Round *round)
{
    pthread_t threads[64];
    int count = 0;
    while (count < THREAD_COUNT - 1 &&
           pthread_create(&threads[count], NULL, take_steps, round) == 0)
        count++;
    take_steps(round);
    while (count)
        pthread_join(threads[--count], NULL);
}

CliFetched cli_fetch(const PgFetchPlan *plan, uint64_t room_bytes, bool waits)
{
    atomic_bool *is_stale = calloc(plan->file_count + 1, sizeof *is_stale);
    if (!is_stale)
        return (CliFetched){.is_cut_short = true};
    Round asking = {.plan = plan, .room_bytes = (int64_t)room_bytes, .is_stale = is_stale};
    run_round(&asking);
    if (waits)
        take_steps(&(Round){
            .plan = plan, .waits = true, .room_bytes = (int64_t)room_bytes, .is_stale = is_stale});

    CliFetched fetched = {.is_cut_short = asking.room_bytes < 0};
    for (size_t i = 0; i < plan->file_count; i++)
        if (is_stale[i] && !fetched.stale_count++)
            fetched.first_stale = plan->files[i];
    free(is_stale);
    return fetched;
}
