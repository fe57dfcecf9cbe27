#include "cli/prefetch/runner/room.h"

#include <fcntl.h>
#include <glib.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define TEXT_BYTES 8192
/* Version 1 of cgroups shows no limit as a number just below INT64_MAX. */
#define NO_LIMIT (UINT64_C(1) << 62)

typedef struct {
    const char *marker; /* This stands before the cgroup's path in /proc/self/cgroup. */
    const char *root;
    const char *limits[2];
    const char *usage;
    const char *inactive; /* This is the key of the inactive page cache in memory.stat. */
} Hierarchy;

static const Hierarchy HIERARCHIES[] = {
    {"\n0::", "/sys/fs/cgroup", {"memory.max", "memory.high"}, "memory.current", "inactive_file "},
    {":memory:",
     "/sys/fs/cgroup/memory",
     {"memory.limit_in_bytes"},
     "memory.usage_in_bytes",
     "total_inactive_file "},
};

/* Reads the start of a file, and puts a newline before it so that every line follows one. */
static void read_lines(const char *folder, const char *name, char text[TEXT_BYTES])
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = length < PATH_MAX ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    ssize_t size_bytes = fd < 0 ? 0 : read(fd, text + 1, TEXT_BYTES - 2);
    text[0] = '\n';
    text[1 + MAX(size_bytes, 0)] = '\0';
    if (fd >= 0)
        close(fd);
}

/* Returns the number after `key` at the start of a line of a small file, or else UINT64_MAX. */
static uint64_t number_in(const char *folder, const char *name, const char *key)
{
    char text[TEXT_BYTES];
    read_lines(folder, name, text);
    for (const char *line = text; line++; line = strchr(line, '\n')) {
        if (strncmp(line, key, strlen(key)) != 0)
            continue;
        char *end;
        uint64_t number = strtoull(line + strlen(key), &end, 10);
        return end > line + strlen(key) ? number : UINT64_MAX;
    }
    return UINT64_MAX;
}

static uint64_t room_in_cgroup(const Hierarchy *hierarchy, const char *folder)
{
    uint64_t limit_bytes = NO_LIMIT;
    for (size_t i = 0; i < G_N_ELEMENTS(hierarchy->limits) && hierarchy->limits[i]; i++) {
        uint64_t number = number_in(folder, hierarchy->limits[i], "");
        limit_bytes = MIN(limit_bytes, number);
    }
    if (limit_bytes == NO_LIMIT)
        return NO_LIMIT;
    uint64_t used_bytes = number_in(folder, hierarchy->usage, "");
    uint64_t inactive_bytes = number_in(folder, "memory.stat", hierarchy->inactive);
    if (inactive_bytes != UINT64_MAX)
        used_bytes -= MIN(inactive_bytes, used_bytes);
    return limit_bytes - MIN(used_bytes, limit_bytes);
}

/* A container may have its own cgroup mounted as the root, so the walk goes up to the root. */
static uint64_t room_in_hierarchy(const Hierarchy *hierarchy, const char *cgroups)
{
    const char *path = strstr(cgroups, hierarchy->marker);
    if (!path)
        return NO_LIMIT;
    path += strlen(hierarchy->marker);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%.*s", hierarchy->root, (int)strcspn(path, "\n"), path);
    uint64_t least_bytes = NO_LIMIT;
    for (; strlen(folder) >= strlen(hierarchy->root); *strrchr(folder, '/') = '\0') {
        uint64_t room_bytes = room_in_cgroup(hierarchy, folder);
        least_bytes = MIN(least_bytes, room_bytes);
    }
    return least_bytes;
}

static uint64_t room_in_machine(void)
{
    uint64_t available_kib = number_in("/proc", "meminfo", "MemAvailable:");
    if (available_kib != UINT64_MAX)
        return available_kib * 1024;
    struct sysinfo machine = {0};
    sysinfo(&machine);
    return (uint64_t)machine.freeram * machine.mem_unit;
}

uint64_t cli_memory_room_bytes(void)
{
    char cgroups[TEXT_BYTES];
    read_lines("/proc/self", "cgroup", cgroups);
    uint64_t least_bytes = room_in_machine();
    for (size_t i = 0; i < G_N_ELEMENTS(HIERARCHIES); i++) {
        uint64_t room_bytes = room_in_hierarchy(&HIERARCHIES[i], cgroups);
        least_bytes = MIN(least_bytes, room_bytes);
    }
    return least_bytes;
}
