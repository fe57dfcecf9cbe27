#include "huge_maps.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "analysis/huge_origin.h"
#include "huge_system.h"
#include "stream/error.h"
#include "stream/quantity.h"

#define POOL_NAME "/anon_hugepage"
#define LARGEST_GUARD_BYTES (UINT64_C(1) << 20)
#define ARENA_ALIGNMENT (UINT64_C(64) << 20)
#define SMALL_BYTES 4096

/* Bits of an entry of pagemap. Linux 6.13 and 6.14 show a guard only as swapped. */
#define ENTRY_GUARD (UINT64_C(1) << 58)
#define ENTRY_SWAPPED (UINT64_C(1) << 62)

static void map_clear(void *map)
{
    g_free(((CliMap *)map)->name);
}

/* "START-END MODE OFFSET DEVICE INODE NAME" */
static gboolean parse_heading(char *line, CliMap *map)
{
    char *rest;
    *map = (CliMap){.start = g_ascii_strtoull(line, &rest, 16)};
    if (rest == line || *rest != '-')
        return FALSE;
    map->end = g_ascii_strtoull(rest + 1, &rest, 16);
    g_strlcpy(map->mode, rest + strspn(rest, " "), sizeof map->mode);
    for (int field = 0; field < 4; field++) {
        rest += strspn(rest, " ");
        rest += strcspn(rest, " ");
    }
    rest += strspn(rest, " ");
    map->name = g_strdup(*rest && !g_str_has_prefix(rest, POOL_NAME) ? rest : "[anon]");
    map->is_shared_memory = map->mode[3] == 's' && pg_origin_names_shared_memory(map->name);
    return TRUE;
}

static void parse_field(char *line, CliMap *map)
{
    char *colon = strchr(line, ':');
    if (!colon)
        return;
    *colon = '\0';
    uint64_t size_bytes = g_ascii_strtoull(colon + 1, NULL, 10) << 10;
    gboolean is_pool = g_str_has_suffix(line, "_Hugetlb");
    if (strcmp(line, "KernelPageSize") == 0)
        map->page_bytes = size_bytes;
    if (strcmp(line, "Swap") == 0)
        map->has_swap = size_bytes > 0;
    if (strcmp(line, "VmFlags") == 0) {
        map->from_pool = strstr(colon + 1, " ht") != NULL;
        map->refuses_huge_pages = strstr(colon + 1, " nh") != NULL;
    }
    if (is_pool || strcmp(line, "Rss") == 0)
        map->resident_bytes += size_bytes;
    if (is_pool || strcmp(line, "AnonHugePages") == 0 || g_str_has_suffix(line, "PmdMapped"))
        map->huge_bytes += size_bytes;
}

/* From glibc 2.42, a thread's guard is the first page of its stack, and no mapping of its own. */
static gboolean begins_with_guard(int pagemap_fd, const CliMap *map)
{
    uint64_t entry = 0;
    return map->refuses_huge_pages &&
           pread(pagemap_fd, &entry, sizeof entry, map->start / SMALL_BYTES * sizeof entry) > 0 &&
           (entry & ENTRY_GUARD || (entry & ENTRY_SWAPPED && !map->has_swap));
}

static gboolean is_heap(int pagemap_fd, const CliMap *map, const CliMap *before)
{
    if (strcmp(map->name, "[heap]") == 0)
        return TRUE;
    if (!g_str_has_prefix(map->name, "[anon") || strcmp(map->mode, "rw-p") != 0 ||
        begins_with_guard(pagemap_fd, map))
        return FALSE;
    if (!before || before->end != map->start || map->huge_bytes == map->resident_bytes ||
        map->start % ARENA_ALIGNMENT == 0)
        return TRUE;
    gboolean is_bss = before->name[0] == '/' && strcmp(before->mode, "rw-p") == 0;
    gboolean is_stack =
        strcmp(before->mode, "---p") == 0 && before->end - before->start <= LARGEST_GUARD_BYTES;
    return !is_bss && !is_stack;
}

static gboolean shows_memory(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "statm", NULL);
    g_autofree char *sizes = cli_read_setting(path);
    return g_ascii_strtoull(sizes, NULL, 10) > 0;
}

char *cli_memory_folder(pid_t pid)
{
    g_autofree char *own = g_strdup_printf("/proc/%d", pid);
    g_autofree char *tasks = g_build_filename(own, "task", NULL);
    g_autoptr(GDir) threads = shows_memory(own) ? NULL : g_dir_open(tasks, 0, NULL);
    for (const char *name; threads && (name = g_dir_read_name(threads));) {
        g_autofree char *folder = g_build_filename(tasks, name, NULL);
        if (shows_memory(folder))
            return g_steal_pointer(&folder);
    }
    return g_steal_pointer(&own);
}

int cli_pagemap_open(pid_t pid)
{
    g_autofree char *folder = cli_memory_folder(pid);
    g_autofree char *path = g_build_filename(folder, "pagemap", NULL);
    return open(path, O_RDONLY | O_CLOEXEC);
}

GArray *cli_maps_read(pid_t pid, GError **error)
{
    g_autofree char *folder = cli_memory_folder(pid);
    g_autofree char *path = g_build_filename(folder, "smaps", NULL);
    FILE *file = fopen(path, "re");
    if (!file) {
        if (errno == ENOENT || errno == ESRCH)
            pg_fail(error, PG_ERROR_IO, "there is no process %d", pid);
        else
            pg_fail(error, PG_ERROR_IO,
                    "cannot read %s: %s; run as the process's owner, or as root", path,
                    g_strerror(errno));
        return NULL;
    }
    g_autoptr(GArray) maps = g_array_new(FALSE, FALSE, sizeof(CliMap));
    g_array_set_clear_func(maps, map_clear);
    g_autofree char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        CliMap map;
        if (parse_heading(line, &map))
            g_array_append_val(maps, map);
        else if (maps->len)
            parse_field(line, &g_array_index(maps, CliMap, maps->len - 1));
    }
    fclose(file);
    if (maps->len == 0) {
        pg_fail(error, PG_ERROR_FAILED,
                "process %d has no memory: it has ended, or is a thread of the kernel", pid);
        return NULL;
    }
    int pagemap_fd = cli_pagemap_open(pid);
    for (guint i = 0; i < maps->len; i++) {
        CliMap *map = &g_array_index(maps, CliMap, i);
        map->is_heap = is_heap(pagemap_fd, map, i ? map - 1 : NULL);
    }
    if (pagemap_fd >= 0)
        close(pagemap_fd);
    return g_steal_pointer(&maps);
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
            coverage.resident_bytes += map->resident_bytes;
            coverage.huge_bytes += map->huge_bytes;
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
    /* Rounded down, since the last tenth of a percent is what users look for. */
    unsigned permille = (unsigned)(cli_coverage_share(coverage) * 1000);
    return g_strdup_printf("%u.%u%% in huge pages (%s of %s)", permille / 10, permille % 10, huge,
                           resident);
}
