#include "cli/huge/maps.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/analysis/huge/origin.h"
#include "lib/base/error.h"
#include "lib/base/quantity.h"

#define POOL_NAME "/anon_hugepage"
#define LARGEST_GUARD_BYTES (UINT64_C(1) << 20)
#define ARENA_ALIGNMENT (UINT64_C(64) << 20)
#define SMALL_BYTES 4096

/* These are bits of a pagemap entry. Linux 6.13 and 6.14 show a guard only as swapped. */
#define ENTRY_GUARD (UINT64_C(1) << 58)
#define ENTRY_SWAPPED (UINT64_C(1) << 62)

static void map_clear(void *map)
{
    g_free((char *)((CliMap *)map)->area.name);
}

static CliMap map_of(const PgProcArea *area)
{
    CliMap map = {.area = *area};
    map.area.name =
        g_strdup(*area->name && !g_str_has_prefix(area->name, POOL_NAME) ? area->name : "[anon]");
    g_snprintf(map.mode, sizeof map.mode, "%s%c", pg_protection_name(area->protection),
               area->shared ? 's' : 'p');
    map.is_shared_memory = area->shared && pg_origin_names_shared_memory(map.area.name);
    return map;
}

/* From glibc 2.42, a thread's guard is the first page of its stack, and no mapping of its own. */
static gboolean begins_with_guard(int pagemap_fd, const CliMap *map)
{
    uint64_t entry = 0;
    return map->area.refuses_huge_pages &&
           pread(pagemap_fd, &entry, sizeof entry, map->area.start / SMALL_BYTES * sizeof entry) >
               0 &&
           (entry & ENTRY_GUARD || (entry & ENTRY_SWAPPED && !map->area.has_swap));
}

static gboolean is_heap(int pagemap_fd, const CliMap *map, const CliMap *before)
{
    if (strcmp(map->area.name, "[heap]") == 0)
        return TRUE;
    if (!g_str_has_prefix(map->area.name, "[anon") || strcmp(map->mode, "rw-p") != 0 ||
        begins_with_guard(pagemap_fd, map))
        return FALSE;
    if (!before || before->area.end != map->area.start ||
        map->area.huge_bytes == map->area.resident_bytes || map->area.start % ARENA_ALIGNMENT == 0)
        return TRUE;
    gboolean is_bss = before->area.name[0] == '/' && strcmp(before->mode, "rw-p") == 0;
    gboolean is_stack = strcmp(before->mode, "---p") == 0 &&
                        before->area.end - before->area.start <= LARGEST_GUARD_BYTES;
    return !is_bss && !is_stack;
}

GArray *cli_maps_read(pid_t pid, GError **error)
{
    g_autoptr(GArray) areas = pg_procfs_areas(pid, "smaps");
    if (!areas->len) {
        if (errno == ENOENT || errno == ESRCH)
            pg_fail(error, PG_ERROR_IO, "there is no process %d", pid);
        else if (errno)
            pg_fail(error, PG_ERROR_IO,
                    "cannot read /proc/%d/smaps: %s; run as the process's owner, or as root", pid,
                    g_strerror(errno));
        else
            pg_fail(error, PG_ERROR_FAILED,
                    "process %d has no memory: it has ended, or is a thread of the kernel", pid);
        return NULL;
    }
    GArray *maps = g_array_new(FALSE, FALSE, sizeof(CliMap));
    g_array_set_clear_func(maps, map_clear);
    int pagemap_fd = pg_procfs_open_pagemap(pid);
    for (guint i = 0; i < areas->len; i++) {
        CliMap map = map_of(&g_array_index(areas, PgProcArea, i));
        map.is_heap = is_heap(pagemap_fd, &map, i ? &g_array_index(maps, CliMap, i - 1) : NULL);
        g_array_append_val(maps, map);
    }
    if (pagemap_fd >= 0)
        close(pagemap_fd);
    return maps;
}

typedef enum {
    PART_HEAP,
    PART_SHARED,
    PART_CODE
} Part;

static CliCoverage sum(const GArray *maps, Part part)
{
    CliCoverage coverage = {0};
    for (guint i = 0; i < maps->len; i++) {
        const CliMap *map = &g_array_index(maps, CliMap, i);
        if (part == PART_HEAP     ? map->is_heap
            : part == PART_SHARED ? map->is_shared_memory
                                  : map->mode[2] == 'x') {
            coverage.resident_bytes += map->area.resident_bytes;
            coverage.huge_bytes += map->area.huge_bytes;
        }
    }
    return coverage;
}

CliCoverage cli_maps_heap(const GArray *maps)
{
    return sum(maps, PART_HEAP);
}

CliCoverage cli_maps_shared(const GArray *maps)
{
    return sum(maps, PART_SHARED);
}

CliCoverage cli_maps_code(const GArray *maps)
{
    return sum(maps, PART_CODE);
}

double cli_coverage_share(CliCoverage coverage)
{
    return (double)coverage.huge_bytes / (double)MAX(coverage.resident_bytes, 1);
}

char *cli_coverage_describe(CliCoverage coverage)
{
    g_autofree char *huge = pg_format_size(coverage.huge_bytes);
    g_autofree char *resident = pg_format_size(coverage.resident_bytes);
    /* The share is rounded down, since the last tenth of a percent is what users look for. */
    unsigned permille = (unsigned)(cli_coverage_share(coverage) * 1000);
    return g_strdup_printf("%u.%u%% in huge pages (%s of %s)", permille / 10, permille % 10, huge,
                           resident);
}
