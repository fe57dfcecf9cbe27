#include "probe/track/mappings.h"

#include <unistd.h>

#include "lib/base/printable.h"
#include "probe/heap/heaps.h"
#include "probe/track/mark_switches.h"
#include "probe/track/openers.h"

#define SEARCH_INTERVAL_NS UINT64_C(100000000)
#define ANCESTORS_TRIED 8

static char *find_opener(ProbeProcesses *processes, const ProbeProcess *process,
                         const PgProcArea *area)
{
    pid_t pids[ANCESTORS_TRIED] = {process->pid};
    size_t count = 1;
    while (count < ANCESTORS_TRIED &&
           (process = probe_processes_find(processes, process->parent_pid)))
        pids[count++] = process->pid;
    return probe_opener_find(area, pids, count);
}

static const PgFile *file_of(ProbeProcesses *processes, const ProbeProcess *process,
                             PgProcArea area)
{
    uint64_t time_ns = processes->output.time_ns;
    const ProbeCatch *caught =
        processes->catcher ? probe_catcher_find(processes->catcher, process->pid, &area, time_ns)
                           : NULL;
    g_autofree char *opener = caught ? g_strdup_printf("/proc/self/fd/%d", caught->fd)
                                     : find_opener(processes, process, &area);
    ProbeReach reach = {.opener = opener, .caught = caught && caught->content ? caught : NULL};
    reach.has_changed =
        opener && !reach.caught && !area.shared && probe_opener_has_changed(opener, &area, time_ns);
    if (opener && processes->identify_file && !reach.has_changed)
        processes->identify_file(opener, &area, processes->recorder_data);
    return probe_files_mapped(processes->files, &area, reach);
}

static PgMapping mapping_of(ProbeProcesses *processes, const ProbeProcess *process,
                            const PgProcArea *area)
{
    PgMapping mapping = {.start = area->start,
                         .size_bytes = area->end - area->start,
                         .protection = area->protection,
                         .shared = area->shared,
                         .name = area->name};
    if ((area->device || area->inode) && !pg_area_take_memory_path(&mapping, area->name)) {
        mapping.file = file_of(processes, process, *area);
        mapping.offset = area->offset;
    }
    return mapping;
}

/*
 * Returns the writer for a change to the mappings, and drops the look-ups that a change outdates.
 */
static PgSpaceWriter to_change(ProbeProcesses *processes, ProbeProcess *process)
{
    process->named_ip = 0;
    process->latest_region = NULL;
    return probe_processes_space(processes, process);
}

static void report_missed_marks(ProbeProcesses *processes, const ProbeProcess *process,
                                const PgMapping *mapping)
{
    g_autofree char *path = pg_printable(mapping->file->path);
    g_autofree char *cause = g_strdup_printf(
        "process %d was running %s before the probe could ask for its marks, so the first may be "
        "missing; start it with PAGEIN_MARKS=1",
        process->pid, path);
    probe_output_loss(&processes->output, cause);
}

void probe_mappings_describe(ProbeProcesses *processes, ProbeProcess *process,
                             const PgProcArea *area)
{
    PgProcArea named = *area;
    probe_heap_see_area(processes, process, &named);
    pg_area_describe(to_change(processes, process), &process->layout,
                     mapping_of(processes, process, &named));
    const PgRegion *region = area->inode ? probe_mappings_find(process, area->start) : NULL;
    PgBinary *binary =
        region && region->mapping->file && region->mapping->image
            ? pg_namer_binary(probe_files_namer(processes->files), region->mapping->image)
            : NULL;
    gboolean tells_listener = area->protection & PROT_EXEC && processes->code_listener.hear;
    Elf *elf =
        binary && (tells_listener || area->protection & PROT_WRITE) ? pg_binary_elf(binary) : NULL;
    if (elf && area->protection & PROT_WRITE &&
        probe_mark_switches_find(process, region->mapping, elf) && !process->is_being_adopted)
        report_missed_marks(processes, process, region->mapping);
    if (elf && tells_listener)
        processes->code_listener.hear(processes->code_listener.data, process->pid, area, elf);
}

/* Perf events say nothing of mremap(), nor of a process after it runs a set-user-id program. */
static void search_procfs(ProbeProcesses *processes, ProbeProcess *process, uint64_t address)
{
    if (processes->output.time_ns < process->next_search_ns)
        return;
    g_autoptr(GArray) areas = pg_procfs_areas(process->pid, "maps");
    for (guint i = 0; i < areas->len; i++) {
        const PgProcArea *area = &g_array_index(areas, PgProcArea, i);
        if (address >= area->start && address < area->end) {
            probe_mappings_describe(processes, process, area);
            return;
        }
    }
    process->next_search_ns = processes->output.time_ns + SEARCH_INTERVAL_NS;
}

const PgRegion *probe_mappings_find(ProbeProcess *process, uint64_t address)
{
    const PgRegion *region = process->latest_region;
    if (!region || address < region->start || address >= region->end)
        process->latest_region = pg_address_space_find(process->mappings, address);
    return process->latest_region;
}

const PgMapping *probe_mappings_at(ProbeProcesses *processes, ProbeProcess *process,
                                   uint64_t address)
{
    const PgRegion *region = probe_mappings_find(process, address);
    if (!region) {
        search_procfs(processes, process, address);
        region = probe_mappings_find(process, address);
    }
    return region ? region->mapping : NULL;
}

void probe_mappings_unmap(ProbeProcesses *processes, ProbeProcess *process, uint64_t start,
                          uint64_t size_bytes)
{
    pg_space_unmap(to_change(processes, process), start, size_bytes);
    probe_heap_see_unmap(processes, process, start, size_bytes);
    probe_fork_rules_drop(&process->fork_rules, start, size_bytes);
}

void probe_mappings_detach(ProbeProcesses *processes, ProbeProcess *process, uint64_t start)
{
    const PgRegion *region = pg_address_space_find(process->mappings, start);
    const PgMapping *segment = region ? region->mapping : NULL;
    if (segment && segment->start == start && g_strcmp0(segment->name, "[shm]") == 0)
        probe_mappings_unmap(processes, process, start, segment->size_bytes);
}

void probe_mappings_forget(ProbeProcesses *processes, ProbeProcess *process, uint64_t start,
                           uint64_t size_bytes)
{
    pg_space_forget(probe_processes_space(processes, process), start, size_bytes);
}

void probe_mappings_remap(ProbeProcesses *processes, ProbeProcess *process, uint64_t start,
                          uint64_t size_bytes, uint64_t new_start, uint64_t new_size_bytes,
                          gboolean keeps_old)
{
    const PgRegion *last = pg_address_space_find(process->mappings, start + MAX(size_bytes, 1) - 1);
    g_autofree char *name = last ? g_strdup(last->mapping->name) : NULL;
    PgMapping grown = {0};
    if (last) {
        grown = *last->mapping;
        grown.start += new_start - start;
        grown.protection = last->protection;
        grown.name = name;
    }

    probe_fork_rules_move(&process->fork_rules, start, size_bytes, new_start, new_size_bytes);
    probe_heap_see_remap(process, start, new_start, new_size_bytes);
    if (new_start != start) {
        pg_space_remap(to_change(processes, process), start, MIN(size_bytes, new_size_bytes),
                       new_start);
        (keeps_old ? probe_mappings_forget : probe_mappings_unmap)(processes, process, start,
                                                                   size_bytes);
    } else if (new_size_bytes < size_bytes) {
        probe_mappings_unmap(processes, process, start + new_size_bytes,
                             size_bytes - new_size_bytes);
    }
    if (last && new_size_bytes > size_bytes) {
        grown = pg_area_part(&grown, new_start + size_bytes, new_start + new_size_bytes);
        grown.extends = TRUE;
        pg_space_map(to_change(processes, process), &grown, TRUE);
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

void probe_mappings_apply_fork_rules(ProbeProcesses *processes, ProbeProcess *child,
                                     const ProbeProcess *parent)
{
    const PgAddressSpace *omitted = parent->fork_rules.omitted;
    const PgAddressSpace *wiped = parent->fork_rules.wiped;
    /* The child's own children find these ranges empty too. */
    for (const PgRegion *range = wiped ? pg_address_space_next(wiped, 0) : NULL; range;
         range = pg_address_space_next(wiped, range->end)) {
        probe_mappings_forget(processes, child, range->start, range->end - range->start);
        probe_fork_rules_advise(&child->fork_rules, range->start, range->end - range->start,
                                MADV_WIPEONFORK);
    }
    for (const PgRegion *range = omitted ? pg_address_space_next(omitted, 0) : NULL; range;
         range = pg_address_space_next(omitted, range->end))
        probe_mappings_unmap(processes, child, range->start, range->end - range->start);
}
