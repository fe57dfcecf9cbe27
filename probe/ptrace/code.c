#include "probe/ptrace/code.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "probe/ptrace/sites.h"
#include "probe/track/mappings.h"

#define WINDOW_BYTES (256 << 10)

/*
 * A range of addresses at which a file was mapped as code. The range outlives its mapping, because
 * a program that moves its text to huge pages copies the breakpoints.
 */
typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    const GArray *sites;
} Range;

ProbeCode *probe_code_new(pid_t pid, GHashTable *known_sites, gboolean is_bare)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);
    ProbeCode *code = g_rc_box_new0(ProbeCode);
    code->memory_fd = open(path, O_RDWR | O_CLOEXEC);
    code->open_error = code->memory_fd < 0 ? errno : 0;
    code->is_bare = is_bare || code->open_error;
    code->ranges = g_array_new(FALSE, FALSE, sizeof(Range));
    code->dormant = g_hash_table_new(NULL, NULL);
    code->known_sites = known_sites;
    return code;
}

ProbeCode *probe_code_ref(ProbeCode *code)
{
    return g_rc_box_acquire(code);
}

static void clear_code(void *data)
{
    ProbeCode *code = data;
    if (code->memory_fd >= 0)
        close(code->memory_fd);
    g_array_unref(code->ranges);
    g_hash_table_unref(code->dormant);
}

void probe_code_unref(ProbeCode *code)
{
    g_rc_box_release_full(code, clear_code);
}

/* Sets or removes the breakpoints of a part of a range, a window at a time. */
static gboolean patch(const ProbeCode *code, const Range *range, uint64_t start, uint64_t end,
                      gboolean set)
{
    g_autofree uint8_t *window = g_malloc(WINDOW_BYTES);
    const ProbeSite *sites = (const ProbeSite *)range->sites->data;
    uint64_t base = range->start - range->offset;
    guint last = probe_sites_from(range->sites, end - base);
    for (guint i = probe_sites_from(range->sites, start - base), next = i; i < last; i = next) {
        uint64_t first = sites[i].offset;
        while (next < last && sites[next].offset - first < WINDOW_BYTES)
            next++;
        ssize_t size_bytes = (ssize_t)(sites[next - 1].offset - first + 1);
        if (pread64(code->memory_fd, window, size_bytes, base + first) != size_bytes)
            return FALSE;
        for (; i < next; i++) {
            uint8_t *byte = &window[sites[i].offset - first];
            if (*byte == (set ? sites[i].original : PROBE_BREAKPOINT))
                *byte = set ? PROBE_BREAKPOINT : sites[i].original;
        }
        if (pwrite64(code->memory_fd, window, size_bytes, base + first) != size_bytes)
            return FALSE;
    }
    return TRUE;
}

static void report_shortfall(const ProbeTracee *tracee, const char *path, const char *shortfall)
{
    g_autofree char *cause = g_strdup_printf("%s: %s", path, shortfall);
    pg_say("%s, and they are not recorded; build it with -fasynchronous-unwind-tables, or keep its "
           "debug file",
           cause);
    probe_output_loss(&tracee->processes->output, cause);
}

static const GArray *sites_of(ProbeCode *code, const PgFile *file, const ProbeTracee *tracee,
                              const char *link)
{
    pid_t tid = tracee->tid;
    GArray *sites = g_hash_table_lookup(code->known_sites, file);
    g_autofree char *direct = g_strdup_printf("/proc/%d/%s", tid, link);
    g_autofree char *named = g_strdup_printf("/proc/%d/root%s", tid, file->path);
    const char *const paths[] = {direct, named, file->path};
    for (size_t i = 0; !sites && i < G_N_ELEMENTS(paths); i++) {
        struct stat status;
        if (stat(paths[i], &status) != 0 || !S_ISREG(status.st_mode) ||
            status.st_ino != file->inode)
            continue;
        int fd = open(paths[i], O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            continue;
        g_autofree char *shortfall = NULL;
        sites = probe_sites_read(fd, file->path, &shortfall);
        close(fd);
        if (shortfall)
            report_shortfall(tracee, file->path, shortfall);
        g_hash_table_insert(code->known_sites, (void *)file, sites);
    }
    return sites;
}

static void add_area(ProbeCode *code, const ProbeTracee *tracee, const PgProcArea *area,
                     const char *link)
{
    const ProbeProcess *process = probe_processes_find(tracee->processes, tracee->pid);
    const PgRegion *region = pg_address_space_find(process->mappings, area->start);
    /* A write to a shared mapping would reach the file. */
    if (!(area->protection & PROT_EXEC) || area->shared || !region || !region->mapping->file)
        return;
    for (guint i = code->ranges->len; i-- > 0;) {
        const Range *old = &g_array_index(code->ranges, Range, i);
        if (old->start >= area->start && old->end <= area->end)
            g_array_remove_index(code->ranges, i);
    }
    Range range = {area->start, area->end, area->offset,
                   sites_of(code, region->mapping->file, tracee, link)};
    if (range.sites)
        g_array_append_val(code->ranges, range);
    if (!range.sites ||
        !patch(code, &range, range.start, range.end, !code->is_bare && !code->suspensions)) {
        g_autofree char *cause = g_strdup_printf("cannot set breakpoints in %s", area->name);
        pg_say("%s, so its functions are not recorded", cause);
        probe_output_loss(&tracee->processes->output, cause);
    }
}

void probe_code_add_program(ProbeCode *code, const ProbeTracee *tracee)
{
    ProbeProcess *process = probe_processes_find(tracee->processes, tracee->pid);
    g_autoptr(GArray) areas = pg_procfs_areas(tracee->tid, "maps");
    for (guint i = 0; i < areas->len; i++) {
        const PgProcArea *area = &g_array_index(areas, PgProcArea, i);
        probe_mappings_describe(tracee->processes, process, area);
        add_area(code, tracee, area, "exe");
        if (strcmp(area->name, "[vdso]") == 0) {
            code->vdso_start = area->start;
            code->vdso_end = area->end;
        }
    }
}

/*
 * Describes all mappings of the file that `areas` has at `index`, and sets the breakpoints of the
 * area at `index`.
 */
static void add_file(ProbeCode *code, const ProbeTracee *tracee, const GArray *areas, guint index,
                     const char *link)
{
    ProbeProcess *process = probe_processes_find(tracee->processes, tracee->pid);
    const PgProcArea *all = (const PgProcArea *)areas->data;
    guint first = index;
    while (first > 0 && all[first - 1].inode == all[index].inode)
        first--;
    for (guint i = first; i < areas->len && all[i].inode == all[index].inode; i++)
        probe_mappings_describe(tracee->processes, process, &all[i]);
    add_area(code, tracee, &all[index], link);
}

void probe_code_add_library(ProbeCode *code, const ProbeTracee *tracee, uint64_t address, int fd)
{
    g_autoptr(GArray) areas = pg_procfs_areas(tracee->tid, "maps");
    const PgProcArea *all = (const PgProcArea *)areas->data;
    guint found = 0;
    while (found < areas->len && all[found].end <= address)
        found++;
    g_autofree char *link = g_strdup_printf("fd/%d", fd);
    if (found < areas->len && all[found].inode)
        add_file(code, tracee, areas, found, link);
}

void probe_code_note_dormant(ProbeCode *code, uint64_t address, uint64_t size_bytes)
{
    if (size_bytes)
        g_hash_table_insert(code->dormant, GSIZE_TO_POINTER(address), GSIZE_TO_POINTER(size_bytes));
    else
        g_hash_table_remove(code->dormant, GSIZE_TO_POINTER(address));
}

static gboolean overlaps(void *address, void *size_bytes, void *data)
{
    const Range *range = data;
    uint64_t start = GPOINTER_TO_SIZE(address);
    return start < range->end && range->start < start + GPOINTER_TO_SIZE(size_bytes);
}

/* The loader makes known code executable again after it has applied text relocations. */
static gboolean is_known(const ProbeCode *code, const ProbeTracee *tracee, const PgProcArea *area)
{
    const ProbeProcess *process = probe_processes_find(tracee->processes, tracee->pid);
    const PgRegion *region = pg_address_space_find(process->mappings, area->start);
    const GArray *sites =
        region ? g_hash_table_lookup(code->known_sites, region->mapping->file) : NULL;
    for (guint i = 0; i < code->ranges->len; i++) {
        const Range *range = &g_array_index(code->ranges, Range, i);
        if (range->sites == sites && range->start <= area->start && area->end <= range->end)
            return TRUE;
    }
    return FALSE;
}

void probe_code_wake(ProbeCode *code, const ProbeTracee *tracee, uint64_t address,
                     uint64_t size_bytes)
{
    /* Programs that make code at run time come here often, and reading the mappings is slow. */
    Range changed = {.start = address, .end = address + size_bytes};
    if (!g_hash_table_find(code->dormant, overlaps, &changed))
        return;
    g_autoptr(GArray) areas = pg_procfs_areas(tracee->tid, "maps");
    for (guint i = 0; i < areas->len; i++) {
        const PgProcArea *area = &g_array_index(areas, PgProcArea, i);
        if (area->inode && area->start < changed.end && changed.start < area->end &&
            !is_known(code, tracee, area))
            add_file(code, tracee, areas, i, "exe");
    }
}

static const ProbeSite *find_site(const ProbeCode *code, uint64_t address)
{
    for (guint i = code->ranges->len; i-- > 0;) {
        const Range *range = &g_array_index(code->ranges, Range, i);
        if (address < range->start || address >= range->end)
            continue;
        uint64_t offset = address - range->start + range->offset;
        guint index = probe_sites_from(range->sites, offset);
        if (index == range->sites->len)
            return NULL;
        const ProbeSite *site = &g_array_index(range->sites, ProbeSite, index);
        return site->offset == offset ? site : NULL;
    }
    return NULL;
}

ProbeHit probe_code_take(const ProbeCode *code, uint64_t address)
{
    const ProbeSite *site = find_site(code, address);
    uint8_t byte;
    if (!site || pread64(code->memory_fd, &byte, 1, address) != 1)
        return PROBE_HIT_NONE;
    if (byte != PROBE_BREAKPOINT)
        return byte == site->original ? PROBE_HIT_LATE : PROBE_HIT_NONE;
    return pwrite64(code->memory_fd, &site->original, 1, address) == 1 ? PROBE_HIT_FIRST
                                                                       : PROBE_HIT_NONE;
}

/* Code without a file may be a copy that has our breakpoints, but it is never given new ones. */
static void patch_all(const ProbeCode *code, pid_t tid, gboolean set)
{
    if (!code->ranges->len)
        return;
    g_autoptr(GArray) areas = pg_procfs_areas(tid, "maps");
    for (guint i = 0; i < areas->len; i++) {
        const PgProcArea *area = &g_array_index(areas, PgProcArea, i);
        if (!(area->protection & PROT_EXEC) || area->shared || (set && !area->inode))
            continue;
        for (guint n = code->ranges->len; n-- > 0;) {
            const Range *range = &g_array_index(code->ranges, Range, n);
            gboolean is_other =
                area->inode && area->start - area->offset != range->start - range->offset;
            if (range->start < area->end && area->start < range->end && !is_other)
                patch(code, range, MAX(range->start, area->start), MIN(range->end, area->end), set);
        }
    }
}

static void copy_dormant(void *address, void *size_bytes, void *dormant)
{
    g_hash_table_insert(dormant, address, size_bytes);
}

ProbeCode *probe_code_fork(const ProbeCode *parent, pid_t pid)
{
    ProbeCode *code = probe_code_new(pid, parent->known_sites, parent->is_bare);
    g_array_append_vals(code->ranges, parent->ranges->data, parent->ranges->len);
    g_hash_table_foreach(parent->dormant, copy_dormant, code->dormant);
    code->vdso_start = parent->vdso_start;
    code->vdso_end = parent->vdso_end;
    /* The copy may have been made just before or after the parent lost its breakpoints. */
    if (parent->is_bare || parent->suspensions)
        patch_all(code, pid, !parent->is_bare);
    return code;
}

void probe_code_make_bare(ProbeCode *code, pid_t tid)
{
    if (!code->is_bare)
        patch_all(code, tid, FALSE);
    code->is_bare = TRUE;
}

void probe_code_suspend(ProbeCode *code, pid_t tid)
{
    if (code->suspensions++ == 0 && !code->is_bare)
        patch_all(code, tid, FALSE);
}

void probe_code_resume(ProbeCode *code, pid_t tid)
{
    if (--code->suspensions == 0 && !code->is_bare)
        patch_all(code, tid, TRUE);
}
