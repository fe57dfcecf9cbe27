#include "probe/light/waits.h"

#include "probe/ebpf/decoder.h"
#include "probe/ebpf/file_keys.h"
#include "probe/track/events.h"

/* A process remembers this many mappings of data. Any other is described again when it is needed.
 */
#define REMEMBERED_AREAS 32

static gboolean is_known_as_code(const ProbeProcess *process, const ProbeMajor *major)
{
    const PgRegion *region = pg_address_space_find(process->mappings, major->address);
    const PgFile *file = region ? region->mapping->file : NULL;
    return region && major->protection & PROT_EXEC && (file ? file->inode : 0) == major->file.inode;
}

/* Adds an area to those that the run has, and returns whether it is new there. */
static gboolean remember(ProbeProcess *process, ProbeArea area)
{
    GArray *areas = process->areas = process->areas ?: g_array_new(FALSE, FALSE, sizeof area);
    for (guint i = areas->len; i-- > 0;) {
        const ProbeArea *known = &g_array_index(areas, ProbeArea, i);
        if (memcmp(known, &area, sizeof area) == 0)
            return FALSE;
        if (known->start < area.end && area.start < known->end)
            g_array_remove_index(areas, i);
    }
    if (areas->len == REMEMBERED_AREAS)
        g_array_remove_index(areas, 0);
    g_array_append_val(areas, area);
    return TRUE;
}

static void describe_area(ProbeProcesses *processes, ProbeProcess *process, const ProbeMajor *major,
                          uint32_t file)
{
    static const PgMappingKind kinds[] = {
        [PROBE_AREA_ANONYMOUS] = PG_MAPPING_ANON,  [PROBE_AREA_HEAP] = PG_MAPPING_HEAP,
        [PROBE_AREA_STACK] = PG_MAPPING_STACK,     [PROBE_AREA_SHARED_MEMORY] = PG_MAPPING_ANON,
        [PROBE_AREA_SPECIAL] = PG_MAPPING_SPECIAL, [PROBE_AREA_FILE] = PG_MAPPING_FILE};
    uint64_t offset = file ? major->area_page << PROBE_PAGE_SHIFT : 0;
    ProbeArea area = {major->area_start, major->area_end, offset, file};
    if (!major->area_kind || is_known_as_code(process, major) || !remember(process, area))
        return;
    Pagein__Mapping note = pg_mapping_message(&processes->output.notes,
                                              &(PgMapping){.start = area.start,
                                                           .size_bytes = area.end - area.start,
                                                           .kind = kinds[major->area_kind],
                                                           .protection = major->protection,
                                                           .offset = offset,
                                                           .shared = major->is_shared});
    note.file = file;
    note.keeps_pages = TRUE;
    pg_write_note(&processes->output.notes, process->space, PG_NOTE_OF(MAP, map, &note));
    /* Any code that was known at those addresses has been unmapped. */
    pg_address_space_unmap(process->mappings, area.start, area.end - area.start);
    process->named_ip = 0;
    process->latest_region = NULL;
}

void probe_waits_read_major(ProbeProcesses *processes, ProbeProcess *process,
                            const ProbeMajor *major)
{
    uint32_t file = probe_file_id_of(processes->files, major->file, 0);
    describe_area(processes, process, major, file);
    PgEvent event = {.access = probe_access_of(major->flags),
                     .cause = major->cause,
                     .tid = major->head.tid,
                     .address = major->address,
                     .ip = process->is_in_exec ? 0 : major->ip,
                     .latency_ns = major->latency_ns};
    if (event.cause == PG_CAUSE(FILE) || (file && major->is_shared)) {
        event.file = file;
        event.file_page =
            major->area_page + ((major->address - major->area_start) >> PROBE_PAGE_SHIFT);
    }
    probe_events_set_sampled_code(processes, process, &event, major->head.time_ns,
                                  major->stack_key);
    probe_events_send(processes, process, PG_KIND(MAJOR), event, 1);
    if (event.cause != PG_CAUSE(SWAP))
        return;
    probe_set_swap(&event, major->swap);
    event.latency_ns = event.cause = 0;
    probe_events_send(processes, process, PG_KIND(SWAP_IN), event, 1);
}

static void read_majors(ProbeProcesses *processes, const ProbeProcess *process,
                        const ProbeBundle *bundle, PgEvent event)
{
    event.cause = bundle->detail;
    event.latency_ns = (bundle->duration_ns + bundle->count / 2) / bundle->count;
    probe_events_send(processes, process, PG_KIND(MAJOR), event, 1);
    event.latency_ns = event.cause = 0;
    if (bundle->detail == PROBE_CAUSE_SWAP)
        probe_events_send(processes, process, PG_KIND(SWAP_IN), event, 1);
}

static void read_pages(ProbeProcesses *processes, ProbePressure *pressure,
                       const ProbeProcess *process, const ProbeBundle *bundle, PgEvent event)
{
    Pagein__Kind kind = bundle->kind == PROBE_BUNDLE_OF_SWAP_OUTS    ? PG_KIND(SWAP_OUT)
                        : bundle->kind == PROBE_BUNDLE_OF_CACHE_ADDS ? PG_KIND(CACHE_ADD)
                                                                     : PG_KIND(CACHE_REMOVE);
    event.reason = bundle->detail;
    if (event.reason)
        probe_pressure_see_eviction(pressure, process, bundle->detail);
    if (!bundle->is_counted && kind == PG_KIND(SWAP_OUT))
        probe_set_swap(&event, bundle->place);
    else if (!bundle->is_counted)
        event.file_page = bundle->place;
    probe_events_send(processes, process, kind, event, bundle->is_counted ? 1 : bundle->count);
}

static void read_stalls(ProbeProcesses *processes, ProbePressure *pressure,
                        const ProbeProcess *process, const ProbeBundle *bundle)
{
    ProbeStall stalls = {
        .head = bundle->head, .duration_ns = bundle->duration_ns, .kind = bundle->detail};
    if (stalls.kind == PROBE_STALL_LOCK) {
        const ProbeProcess *holder = probe_processes_find(processes, (pid_t)bundle->holder_pid);
        const char *name = holder ? pg_threads_name(holder->threads, bundle->holder_tid) : NULL;
        stalls.holder_pid = bundle->holder_pid;
        stalls.holder_tid = bundle->holder_tid;
        g_strlcpy(stalls.holder_name, name ?: "", sizeof stalls.holder_name);
    } else {
        stalls.file = bundle->file;
    }
    probe_pressure_read_stall(pressure, process, &stalls, bundle->count);
}

void probe_waits_read_bundle(ProbeProcesses *processes, ProbePressure *pressure,
                             const ProbeProcess *process, const ProbeBundle *bundle)
{
    if (bundle->kind == PROBE_BUNDLE_OF_STALLS) {
        if (process)
            read_stalls(processes, pressure, process, bundle);
        return;
    }
    gboolean has_place = bundle->kind != PROBE_BUNDLE_OF_MAJORS && !bundle->is_counted;
    uint64_t last_page = has_place ? bundle->place + bundle->count - 1 : 0;
    PgEvent event = {.access = bundle->is_written ? PG_ACCESS(WRITE) : PG_ACCESS(UNKNOWN),
                     .tid = bundle->head.tid,
                     .file = probe_file_id_of(processes->files, bundle->file, last_page),
                     .count = bundle->is_counted ? bundle->count : 0};
    if (bundle->kind == PROBE_BUNDLE_OF_MAJORS)
        read_majors(processes, process, bundle, event);
    else
        read_pages(processes, pressure, process, bundle, event);
}
