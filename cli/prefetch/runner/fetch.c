#include "cli/prefetch/runner/fetch.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "cli/prefetch/runner/caching.h"

#define SAMPLE_COUNT 64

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

static void *take_steps(void *data);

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

static void fetch_range(Round *round, int fd, PgRange rest)
{
    const uint64_t stretch_bytes = PG_FETCH_STRETCH_BYTES;
    const uint64_t most_bytes = round->waits ? CLI_READ_BYTES : CLI_ADVICE_BYTES;
    /* The room pays for a whole stretch at once, so that no two threads count on the same room. */
    for (uint64_t paid_end = rest.start; rest.start < rest.end;) {
        uint64_t size_bytes = MIN(rest.end - rest.start, most_bytes - rest.start % most_bytes);
        if (rest.start == paid_end) {
            bool is_stretch = rest.start % stretch_bytes == 0 &&
                              rest.end - rest.start >= stretch_bytes &&
                              atomic_load(&round->room_bytes) >= (int64_t)stretch_bytes;
            paid_end += is_stretch ? stretch_bytes : size_bytes;
            int64_t cost_bytes = (int64_t)MAX(paid_end - rest.start, CLI_SMALL_PAGE_BYTES);
            if (atomic_fetch_sub(&round->room_bytes, cost_bytes) < cost_bytes)
                return;
            if (is_stretch && !round->waits)
                cli_cache_stretch(fd, rest.start);
        }
        if (!round->waits)
            posix_fadvise(fd, (off_t)rest.start, (off_t)size_bytes, POSIX_FADV_WILLNEED);
        else if (!cli_cache_read(fd, rest.start, size_bytes))
            return;
        rest.start += size_bytes;
    }
}

static void fetch_ranges(Round *round, const PgFetchStep *step, struct stat *status)
{
    int fd = cli_cache_open(step->file, status);
    if (fd < 0)
        return;
    uint64_t size_bytes = status->st_size;
    if (!step->range_count)
        fetch_range(round, fd, (PgRange){0, size_bytes});
    for (size_t i = 0; i < step->range_count; i++) {
        PgRange range = round->plan->ranges[step->first_range + i];
        fetch_range(round, fd, (PgRange){range.start, MIN(range.end, size_bytes)});
    }
    close(fd);
}

static void take_step(Worker *worker, const PgFetchStep *step)
{
    Round *round = worker->round;
    struct stat status;
    CliFileState state = CLI_FILE_HIDDEN;
    int64_t start_ns = now_ns();
    if (step->action == PG_FETCH_READ)
        state = cli_cache_find(step->file, &status);
    else if (!round->waits)
        (step->action == PG_FETCH_LIST ? cli_cache_list : cli_cache_look)(step->file->path);
    if (now_ns() - start_ns > SLOW_LOOK_UP_NS)
        start_helper(worker);
    if (state == CLI_FILE_CURRENT)
        fetch_ranges(round, step, &status);
    else if (state == CLI_FILE_STALE)
        round->is_stale[step->file->index] = true;
}

static void *take_steps(void *data)
{
    Round *round = data;
    Worker worker = {.round = round};
    if (!atomic_load(&round->helper_count))
        start_helper(&worker);
    for (size_t i; atomic_load(&round->room_bytes) >= 0 &&
                   (i = round->next_step++) < round->plan->step_count;)
        take_step(&worker, &round->plan->steps[i]);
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
    atomic_bool *is_stale = calloc(plan->file_count + 1, sizeof *is_stale);
    if (!is_stale)
        return (CliFetched){.is_cut_short = true};
    Round asking = {.plan = plan, .room_bytes = (int64_t)room_bytes, .is_stale = is_stale};
    take_steps(&asking);
    CliFetched fetched = {.is_cut_short = atomic_load(&asking.room_bytes) < 0};
    if (waits)
        take_steps(&(Round){
            .plan = plan, .waits = true, .room_bytes = (int64_t)room_bytes, .is_stale = is_stale});
    for (size_t i = 0; i < plan->file_count; i++)
        if (is_stale[i])
            count_stale(&fetched, plan->files[i]);
    free(is_stale);
    return fetched;
}

CliFetched cli_fetch_check(const PgFetchPlan *plan)
{
    CliFetched fetched = {0};
    for (size_t i = 0; i < plan->file_count; i++) {
        struct stat status;
        if (plan->files[i]->is_read && cli_cache_find(plan->files[i], &status) == CLI_FILE_STALE)
            count_stale(&fetched, plan->files[i]);
    }
    return fetched;
}

/* Tells whether the last byte of a step can be read without waiting. */
static bool is_cached(const PgFetchPlan *plan, const PgFetchStep *step)
{
    struct stat status;
    bool is_current = cli_cache_find(step->file, &status) == CLI_FILE_CURRENT;
    int fd = is_current ? cli_cache_open(step->file, &status) : -1;
    if (fd < 0)
        return true; /* The file will be skipped, so there is nothing to wait for. */
    uint64_t end = status.st_size;
    if (step->range_count)
        end = MIN(end, plan->ranges[step->first_range + step->range_count - 1].end);
    bool has_byte = cli_cache_has(fd, end - 1);
    close(fd);
    return has_byte;
}

/*
 * A miss reads its page, which keeps that stretch from becoming one folio. So the samples begin at
 * the end of the plan, which is needed last.
 */
bool cli_fetch_seems_warm(const PgFetchPlan *plan)
{
    uint64_t read_count = 0, read_bytes = 0;
    for (size_t i = 0; i < plan->step_count; i++) {
        read_count += plan->steps[i].action == PG_FETCH_READ;
        read_bytes += pg_fetch_step_bytes(plan, &plan->steps[i]);
    }
    /* Neither many small files nor a few large ones may lie between two samples. */
    uint64_t passed_count = read_count, passed_bytes = 0;
    for (size_t i = plan->step_count; i--;) {
        const PgFetchStep *step = &plan->steps[i];
        if (step->action != PG_FETCH_READ)
            continue;
        passed_bytes += pg_fetch_step_bytes(plan, step) ?: read_bytes;
        if (++passed_count <= read_count / SAMPLE_COUNT && passed_bytes < read_bytes / SAMPLE_COUNT)
            continue;
        if (!is_cached(plan, step))
            return false;
        passed_count = passed_bytes = 0;
    }
    return read_count > 0;
}
