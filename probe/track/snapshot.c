#include "probe/track/snapshot.h"

#include <errno.h>
#include <unistd.h>

#include "probe/track/events.h"
#include "probe/track/machine.h"

#define PART_PAGES 4096

/* A sanitizer's shadow spans terabytes, and pagemap has eight bytes for each page of it. */
#define EMPTY_PAGE_LIMIT (UINT64_C(1) << 27)

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_FILE (UINT64_C(1) << 61)
#define PAGEMAP_TYPE_BITS 5
#define FIRST_SPECIAL_SWAP_TYPE 23

typedef struct {
    ProbeProcesses *processes;
    ProbeRecorder *recorder; /* It is NULL within a drain, where there can be no other. */
    Pagein__Kind kind;       /* This is the kind of event that a resident page gets. */
    pid_t pid;
    uint32_t space;
    int pagemap;
} Snapshot;

/* Returns how many of the pages are empty. */
static size_t send_part(const Snapshot *snapshot, const ProbeProcess *process, uint64_t start,
                        const uint64_t *entries, size_t count)
{
    ProbeProcesses *processes = snapshot->processes;
    ProbeRun run = {.processes = processes, .process = process};
    size_t empty_count = 0;
    for (size_t i = 0; i < count; i++) {
        PgEvent page = {.address = start + i * getpagesize()};
        uint64_t location = entries[i] & PROBE_PAGEMAP_LOCATION;
        uint32_t type = location % (1 << PAGEMAP_TYPE_BITS);
        if (entries[i] & PAGEMAP_PRESENT) {
            page.frame = location;
            const PgRegion *region = entries[i] & PAGEMAP_FILE
                                         ? pg_address_space_find(process->mappings, page.address)
                                         : NULL;
            probe_events_set_file(processes, region ? region->mapping : NULL, &page);
            probe_run_add(&run, snapshot->kind, &page);
        } else if (entries[i] & PAGEMAP_SWAPPED && type < FIRST_SPECIAL_SWAP_TYPE) {
            page.swap_slot = location >> PAGEMAP_TYPE_BITS;
            page.swap_device = page.swap_slot ? type + 1 : 0;
            probe_run_add(&run, PG_KIND(SWAPPED), &page);
        } else {
            empty_count++;
        }
    }
    probe_run_flush(&run);
    return empty_count;
}

/*
 * Drains the recorder, and returns the process. Returns NULL once the process has ended or become
 * another program.
 */
static const ProbeProcess *catch_up(const Snapshot *snapshot)
{
    if (snapshot->recorder) {
        snapshot->recorder->drain(snapshot->recorder);
        pg_producer_tick(snapshot->processes->output.producer);
        snapshot->processes->output.time_ns = pg_clock_now_ns();
    }
    const ProbeProcess *process = probe_processes_find(snapshot->processes, snapshot->pid);
    return process && process->space == snapshot->space ? process : NULL;
}

static void report_gap(const Snapshot *snapshot, const char *cause)
{
    g_autofree char *text =
        g_strdup_printf("the snapshot of process %d is incomplete: %s", snapshot->pid, cause);
    probe_output_loss(&snapshot->processes->output, text);
}

static void send_area(const Snapshot *snapshot, const PgProcArea *area)
{
    uint64_t page_bytes = getpagesize();
    uint64_t entries[PART_PAGES];
    uint64_t empty_count = 0;
    for (uint64_t at = area->start; at < area->end; at += PART_PAGES * page_bytes) {
        const ProbeProcess *process = catch_up(snapshot);
        size_t count = MIN(PART_PAGES, (area->end - at) / page_bytes);
        ssize_t size_bytes = pread(snapshot->pagemap, entries, count * sizeof *entries,
                                   (off_t)(at / page_bytes * sizeof *entries));
        if (!process || size_bytes <= 0)
            return;
        empty_count += send_part(snapshot, process, at, entries, size_bytes / sizeof *entries);
        if (empty_count > EMPTY_PAGE_LIMIT) {
            report_gap(snapshot, "a mapping is too large and sparse to search");
            return;
        }
    }
}

static void note_fork_rules(ProbeProcess *process, const PgProcArea *area)
{
    uint64_t size_bytes = area->end - area->start;
    if (area->is_omitted_on_fork)
        probe_fork_rules_advise(&process->fork_rules, area->start, size_bytes, MADV_DONTFORK);
    if (area->is_wiped_on_fork)
        probe_fork_rules_advise(&process->fork_rules, area->start, size_bytes, MADV_WIPEONFORK);
}

void probe_snapshot_process(ProbeProcesses *processes, pid_t pid, ProbeRecorder *recorder)
{
    recorder->drain(recorder);
    processes->output.time_ns = pg_clock_now_ns();
    /* A light run has no pages, and needs them only to know which frames are its own. */
    gboolean needs_pages = !processes->is_light || processes->on_frame;
    g_autoptr(GArray) areas = pg_procfs_areas(pid, needs_pages ? "smaps" : "maps");
    ProbeProcess *process = areas->len ? probe_processes_adopt(processes, pid) : NULL;
    if (!process || !needs_pages)
        return;
    for (guint i = 0; i < areas->len; i++)
        note_fork_rules(process, &g_array_index(areas, PgProcArea, i));
    Snapshot snapshot = {processes, recorder,       PG_KIND(RESIDENT),
                         pid,       process->space, pg_procfs_open_pagemap(pid)};
    if (snapshot.pagemap < 0) {
        if (errno != ENOENT && errno != ESRCH)
            report_gap(&snapshot, g_strerror(errno));
        return;
    }
    for (guint i = 0; i < areas->len; i++)
        if (g_array_index(areas, PgProcArea, i).resident_bytes ||
            g_array_index(areas, PgProcArea, i).has_swap)
            send_area(&snapshot, &g_array_index(areas, PgProcArea, i));
    close(snapshot.pagemap);
}

void probe_snapshot_range(ProbeProcesses *processes, const ProbeProcess *process, uint64_t start,
                          uint64_t end)
{
    pid_t pid = process->pid;
    Snapshot snapshot = {processes, NULL,           PG_KIND(MAP),
                         pid,       process->space, pg_procfs_open_pagemap(pid)};
    if (snapshot.pagemap < 0)
        return;
    for (const PgRegion *region = pg_address_space_next(process->mappings, start);
         region && region->start < end;
         region = pg_address_space_next(process->mappings, region->end))
        if (region->protection)
            send_area(&snapshot, &(PgProcArea){.start = MAX(region->start, start),
                                               .end = MIN(region->end, end)});
    close(snapshot.pagemap);
}
