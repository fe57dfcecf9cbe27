#include "mappings.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stream/bytes.h"

#define SEARCH_INTERVAL_NS UINT64_C(100000000)
#define ANCESTORS_TRIED 8

static gboolean leads_to(const char *path, const ProbeArea *area)
{
    /* Overlayfs and btrfs give stat() another device than the one that they map. */
    struct stat status;
    return stat(path, &status) == 0 && status.st_ino == area->inode;
}

/* A path by which we can reach the area's file. A short-lived process is gone by now, but its
 * parent most likely has the same root. */
static char *find_opener(ProbeProcesses *processes, const ProbeProcess *process,
                         const ProbeArea *area)
{
    struct stat status;
    if (stat(area->name, &status) == 0 && status.st_ino == area->inode &&
        status.st_dev == area->device)
        return g_strdup(area->name);
    char *path = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
                                 probe_procfs_living_thread(process->pid), area->start, area->end);
    for (int i = 0; !leads_to(path, area); i++) {
        g_free(path);
        if (!process || i == ANCESTORS_TRIED)
            return leads_to(area->name, area) ? g_strdup(area->name) : NULL;
        path = g_strdup_printf("/proc/%d/root%s", probe_procfs_living_thread(process->pid),
                               area->name);
        process = probe_processes_find(processes, process->parent_pid);
    }
    return path;
}

static PgMapping mapping_of(ProbeProcesses *processes, const ProbeProcess *process,
                            const ProbeArea *area)
{
    PgMapping mapping = {.start = area->start,
                         .size_bytes = area->end - area->start,
                         .protection = area->protection,
                         .shared = area->shared,
                         .name = area->name};
    if ((area->device || area->inode) && !pg_area_take_memory_path(&mapping, area->name)) {
        g_autofree char *opener = find_opener(processes, process, area);
        mapping.file = probe_files_mapped(processes->files, area, opener);
        mapping.offset = area->offset;
    }
    return mapping;
}

/* The mappings, for a change to them. */
static PgAddressSpace *to_change(ProbeProcess *process)
{
    process->named_ip = 0;
    process->latest_region = NULL;
    return process->mappings;
}

typedef struct {
    ProbeProcesses *processes;
    ProbeProcess *process;
} Target;

static void map(const PgMapping *part, void *data)
{
    ProbeProcesses *processes = ((Target *)data)->processes;
    ProbeProcess *process = ((Target *)data)->process;
    Pagein__Mapping note = PAGEIN__MAPPING__INIT;
    note.start = part->start;
    note.size_bytes = part->size_bytes;
    note.kind = (Pagein__MappingKind)part->kind;
    note.protection = part->protection;
    note.file = probe_files_id(processes->files, part->file);
    note.offset = part->offset;
    note.shared = part->shared;
    note.name = pg_bytes_of(part->name);
    note.keeps_pages = TRUE;
    probe_output_note(&processes->output, process->space, PG_NOTE_OF(MAP, map, &note));
    pg_address_space_map(to_change(process), part);
}

static void protect(uint64_t start, uint64_t size_bytes, uint32_t protection, void *data)
{
    ProbeProcesses *processes = ((Target *)data)->processes;
    ProbeProcess *process = ((Target *)data)->process;
    Pagein__Protect note = PAGEIN__PROTECT__INIT;
    note.start = start;
    note.size_bytes = size_bytes;
    note.protection = protection;
    probe_output_note(&processes->output, process->space, PG_NOTE_OF(PROTECT, protect, &note));
    pg_address_space_protect(to_change(process), start, size_bytes, protection);
}

void probe_mappings_describe(ProbeProcesses *processes, ProbeProcess *process,
                             const ProbeArea *area)
{
    pg_area_describe(process->mappings, &process->layout, mapping_of(processes, process, area),
                     &(PgAreaSink){map, protect, &(Target){processes, process}});
}

/* Perf events say nothing of mremap(), nor of a process after it runs a set-user-id program. */
static void search_procfs(ProbeProcesses *processes, ProbeProcess *process, uint64_t address)
{
    if (processes->output.time_ns < process->next_search_ns)
        return;
    g_autoptr(GArray) areas = probe_procfs_areas(process->pid, "maps");
    for (guint i = 0; i < areas->len; i++) {
        const ProbeArea *area = &g_array_index(areas, ProbeArea, i);
        if (address >= area->start && address < area->end) {
            probe_mappings_describe(processes, process, area);
            return;
        }
    }
    process->next_search_ns = processes->output.time_ns + SEARCH_INTERVAL_NS;
}

const PgMapping *probe_mappings_at(ProbeProcesses *processes, ProbeProcess *process,
                                   uint64_t address)
{
    const PgRegion *region = process->latest_region;
    if (!region || address < region->start || address >= region->end)
        region = pg_address_space_find(process->mappings, address);
    if (!region) {
        search_procfs(processes, process, address);
        region = pg_address_space_find(process->mappings, address);
    }
    process->latest_region = region;
    return region ? region->mapping : NULL;
}

static Pagein__Range range_of(uint64_t start, uint64_t size_bytes)
{
    Pagein__Range range = PAGEIN__RANGE__INIT;
    range.start = start;
    range.size_bytes = size_bytes;
    return range;
}

void probe_mappings_unmap(ProbeProcesses *processes, ProbeProcess *process, uint64_t start,
                          uint64_t size_bytes)
{
    Pagein__Range range = range_of(start, size_bytes);
    probe_output_note(&processes->output, process->space, PG_NOTE_OF(UNMAP, unmap, &range));
    pg_address_space_unmap(to_change(process), start, size_bytes);
}

void probe_mappings_forget(ProbeProcesses *processes, ProbeProcess *process, uint64_t start,
                           uint64_t size_bytes)
{
    Pagein__Range range = range_of(start, size_bytes);
    probe_output_note(&processes->output, process->space, PG_NOTE_OF(FORGET, forget, &range));
}

void probe_mappings_remap(ProbeProcesses *processes, ProbeProcess *process, uint64_t start,
                          uint64_t size_bytes, uint64_t new_start, uint64_t new_size_bytes,
                          gboolean keeps_old)
{
    const PgRegion *last = pg_address_space_find(process->mappings, start + MAX(size_bytes, 1) - 1);
    PgMapping grown = {0};
    if (last) {
        grown = *last->mapping;
        grown.start += new_start - start;
        grown.protection = last->protection;
        grown.name = g_intern_string(grown.name);
    }

    Pagein__Remap note = PAGEIN__REMAP__INIT;
    note.start = start;
    note.size_bytes = MIN(size_bytes, new_size_bytes);
    note.new_start = new_start;
    if (new_start != start) {
        probe_output_note(&processes->output, process->space, PG_NOTE_OF(REMAP, remap, &note));
        pg_address_space_copy(to_change(process), new_start, process->mappings, start,
                              note.size_bytes);
        (keeps_old ? probe_mappings_forget : probe_mappings_unmap)(processes, process, start,
                                                                   size_bytes);
    } else if (new_size_bytes < size_bytes) {
        probe_mappings_unmap(processes, process, start + new_size_bytes,
                             size_bytes - new_size_bytes);
    }
    if (last && new_size_bytes > size_bytes) {
        grown = pg_area_part(&grown, new_start + size_bytes, new_start + new_size_bytes);
        map(&grown, &(Target){processes, process});
    }
}

void probe_mappings_set_break(ProbeProcesses *processes, ProbeProcess *process, uint64_t address)
{
    uint64_t page_bytes = getpagesize();
    uint64_t end = (address + page_bytes - 1) & -page_bytes;
    if (!process->layout.heap_start)
        process->layout.heap_start = end;
    const PgRegion *above = pg_address_space_find(process->mappings, end);
    if (above && above->mapping->kind == PG_MAPPING_HEAP)
        probe_mappings_unmap(processes, process, end,
                             above->mapping->start + above->mapping->size_bytes - end);
}
