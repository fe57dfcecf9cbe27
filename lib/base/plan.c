#include "lib/base/plan.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#define SECOND_NS UINT64_C(1000000000)

static void *reallocate(void *block, size_t size_bytes)
{
    void *moved = realloc(block, size_bytes);
    if (!moved)
        abort();
    return moved;
}

/* Makes room for one more element. An array's capacity is always a power of two. */
static void *grow(void *array, size_t count, size_t element_bytes)
{
    return count & (count - 1) ? array : reallocate(array, MAX(2 * count, 1) * element_bytes);
}

void pg_fetch_plan_clear(PgFetchPlan *plan)
{
    tdestroy(plan->by_path, free);
    free(plan->files);
    free(plan->ranges);
    free(plan->steps);
    *plan = (PgFetchPlan){0};
}

static int compare_paths(const void *one, const void *other)
{
    return strcmp(((const PgFetchFile *)one)->path, ((const PgFetchFile *)other)->path);
}

static PgFetchFile *find_file(PgFetchPlan *plan, const char *path)
{
    PgFetchFile key = {.path = path};
    PgFetchFile **slot = tsearch(&key, &plan->by_path, compare_paths);
    if (!slot)
        abort();
    if (*slot != &key)
        return *slot;
    size_t path_bytes = strlen(path) + 1;
    PgFetchFile *file = *slot = reallocate(NULL, sizeof *file + path_bytes);
    *file = (PgFetchFile){.path = file->text, .index = plan->file_count};
    memcpy(file->text, path, path_bytes);
    plan->files = grow(plan->files, plan->file_count, sizeof(PgFetchFile *));
    return plan->files[plan->file_count++] = file;
}

PgFetchFile *pg_fetch_plan_add(PgFetchPlan *plan, PgFetchAction action, const char *path)
{
    PgFetchFile *file = find_file(plan, path);
    file->is_read |= action == PG_FETCH_READ;
    plan->steps = grow(plan->steps, plan->step_count, sizeof *plan->steps);
    plan->steps[plan->step_count++] = (PgFetchStep){action, file, plan->range_count, 0};
    return file;
}

void pg_fetch_plan_add_range(PgFetchPlan *plan, PgRange range)
{
    PgFetchStep *step = &plan->steps[plan->step_count - 1];
    if (step->range_count && plan->ranges[plan->range_count - 1].end == range.start) {
        plan->ranges[plan->range_count - 1].end = range.end;
        return;
    }
    plan->ranges = grow(plan->ranges, plan->range_count, sizeof *plan->ranges);
    plan->ranges[plan->range_count++] = range;
    step->range_count++;
}

uint64_t pg_fetch_step_bytes(const PgFetchPlan *plan, const PgFetchStep *step)
{
    const PgFetchFile *file = step->file;
    if (step->action == PG_FETCH_READ && !step->range_count)
        return file->size_bytes;
    uint64_t end = file->has_size ? file->size_bytes : UINT64_MAX, total_bytes = 0;
    for (size_t i = 0; i < step->range_count; i++) {
        PgRange range = plan->ranges[step->first_range + i];
        total_bytes += MIN(range.end, end) - MIN(range.start, end);
    }
    return total_bytes;
}

const char *pg_fetch_action_name(PgFetchAction action)
{
    static const char *const names[PG_FETCH_ACTION_COUNT] = {"look", "list", "read"};
    return names[action];
}

bool pg_fetch_file_is_current(const PgFetchFile *file, const struct stat *status)
{
    /* Archives, squashfs and some file systems keep only whole seconds. */
    uint64_t part_ns = status->st_mtim.tv_nsec ?: (long)(file->modified_ns % SECOND_NS);
    return S_ISREG(status->st_mode) &&
           (!file->has_size || file->size_bytes == (uint64_t)status->st_size) &&
           (!file->has_time || file->modified_ns == status->st_mtim.tv_sec * SECOND_NS + part_ns);
}
