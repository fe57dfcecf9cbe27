/*
 * When the pool runs out, or a cgroup's limit on reservations is reached, mmap() fails and glibc
 * takes small pages. A cgroup's plain limit is enforced only at a fault, with SIGBUS. So the pool
 * is safe only if one of the first two comes before the third.
 */
#include "cli/huge/pool.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "cli/huge/system.h"
#include "lib/base/quantity.h"

#define POOL "/sys/kernel/mm/hugepages/hugepages-2048kB/"
#define CGROUPS "/sys/fs/cgroup"
#define HUGE_SHIFT 21
#define HUGE_BYTES ((size_t)1 << HUGE_SHIFT)
#define MOST_PAGES_AT_ONCE 64

/* The kernel gives its first cgroup namespace this inode. */
#define FIRST_NAMESPACE_INODE 0xEFFFFFFBU

/* Version 1 of cgroups shows no limit as a number near 2^63. */
#define NO_LIMIT_BYTES (UINT64_C(1) << 62)

static int64_t read_count(const char *path)
{
    g_autofree char *text = cli_read_setting(path);
    return g_ascii_strtoll(text, NULL, 10);
}

/*
 * Returns the number of pages that a new mapping could have now. Pages that are made on demand come
 * out of free memory.
 */
static uint64_t available_pages(void)
{
    int64_t unreserved = read_count(POOL "free_hugepages") - read_count(POOL "resv_hugepages");
    int64_t on_demand =
        read_count(POOL "nr_overcommit_hugepages") - read_count(POOL "surplus_hugepages");
    struct sysinfo memory = {0};
    sysinfo(&memory);
    int64_t spare = (int64_t)((uint64_t)memory.freeram * memory.mem_unit / 2 / HUGE_BYTES);
    return MAX(unreserved, 0) + CLAMP(on_demand, 0, spare);
}

/*
 * Returns whether a cgroup or an ancestor has a limit in the file `name`. A cgroup that cannot be
 * looked at is taken to have one.
 */
static gboolean has_limit(const char *mount, const char *cgroup, const char *name)
{
    g_autofree char *folder = g_strconcat(mount, cgroup, NULL);
    g_autofree char *members = g_build_filename(folder, "cgroup.procs", NULL);
    if (!g_file_test(members, G_FILE_TEST_EXISTS))
        return TRUE;
    for (; strlen(folder) > strlen(mount); *strrchr(folder, '/') = '\0') {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autofree char *limit = cli_read_setting(path);
        if (g_ascii_isdigit(*limit) && g_ascii_strtoull(limit, NULL, 10) < NO_LIMIT_BYTES)
            return TRUE;
    }
    return FALSE;
}

/* Returns FALSE only if all of this process's cgroups are visible, and none limits the pool. */
static gboolean may_be_limited(void)
{
    struct stat space;
    if (stat("/proc/self/ns/cgroup", &space) != 0 || space.st_ino != FIRST_NAMESPACE_INODE)
        return TRUE;
    g_autofree char *memberships = cli_read_setting("/proc/self/cgroup");
    g_auto(GStrv) lines = g_strsplit(memberships, "\n", 0);
    /*
     * Each line is "NUMBER:CONTROLLERS:/PATH". The line for version 2 of cgroups comes last, and
     * names no controllers.
     */
    for (GStrv line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) < 3 || *fields[2] != '/')
            continue;
        if (strstr(fields[1], "hugetlb"))
            return has_limit(CGROUPS "/hugetlb", fields[2], "hugetlb.2MB.limit_in_bytes");
        if (!*fields[1])
            return has_limit(CGROUPS, fields[2], "hugetlb.2MB.max");
    }
    return TRUE;
}

/*
 * Takes up to `wanted` pages for a moment, which reveals a limit wherever it is set. If a page can
 * be reserved but not faulted in, it returns the number of pages that came before that one.
 * Otherwise it returns `wanted`.
 */
static uint64_t try_pages(uint64_t wanted)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | HUGE_SHIFT << MAP_HUGE_SHIFT;
    uint64_t step = MIN(wanted, MOST_PAGES_AT_ONCE);
    char *pages = MAP_FAILED;
    for (; step && pages == MAP_FAILED; step /= pages == MAP_FAILED ? 2 : 1)
        pages = mmap(NULL, step * HUGE_BYTES, PROT_READ | PROT_WRITE, flags | MAP_POPULATE, -1, 0);
    if (pages == MAP_FAILED)
        return wanted;
    uint64_t count = 0;
    unsigned char state;
    while (count < step && mincore(pages + count * HUGE_BYTES, 1, &state) == 0 && state & 1)
        count++;
    if (count == step)
        count += try_pages(wanted - step);
    munmap(pages, step * HUGE_BYTES);
    return count;
}

char *cli_pool_obstacle(void)
{
    uint64_t available = available_pages();
    if (available == 0)
        return g_strdup("the pool of huge pages is empty; as root, fill it with `" CLI_POOL_HINT
                        "`");
    uint64_t allowed = may_be_limited() ? try_pages(available) : available;
    if (allowed == available)
        return NULL;
    g_autofree char *size = pg_format_size(allowed * HUGE_BYTES);
    return g_strdup_printf(
        "a cgroup allows only %s more of the pool, and the kernel would kill the "
        "program past that; as root, give that cgroup the same limit on "
        "reservations (hugetlb.2MB.rsvd.max)",
        size);
}
