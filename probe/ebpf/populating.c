#include "probe/ebpf/populating.h"

#include "probe/track/events.h"
#include "probe/track/mappings.h"
#include "probe/track/snapshot.h"

#define PAGE_BYTES (UINT64_C(1) << PROBE_PAGE_SHIFT)

void probe_populating_read_pages(ProbeProcesses *processes, ProbeProcess *process,
                                 const ProbePopulated *pages)
{
    ProbeRun run = {.processes = processes, .process = process};
    for (uint32_t i = 0; i < pages->count; i++) {
        PgEvent page = {.address = pages->address + i * PAGE_BYTES,
                        .frame = probe_entry_frame(pages->entries[i])};
        /* A page has no mapping if another thread is in the middle of unmapping it. */
        const PgRegion *region = page.frame ? probe_mappings_find(process, page.address) : NULL;
        if (!region)
            continue;
        gboolean may_be_copy =
            pages->entries[i] & PROBE_ENTRY_WRITABLE || pages->anonymous >> i & 1;
        if (region->mapping->shared || !may_be_copy)
            probe_events_set_file(processes, region->mapping, &page);
        probe_run_add(&run, PG_KIND(MAP), &page);
    }
    probe_run_flush(&run);
}

void probe_populating_read_call(ProbeProcesses *processes, ProbeProcess *process,
                                const ProbePopulate *call)
{
    process->has_populated |= call->minor_count || call->major_count;
    if (!process->has_populated)
        return;
    if (call->rest_start < call->rest_end)
        probe_snapshot_range(processes, process, call->rest_start, call->rest_end);
    PgEvent code = {.tid = call->head.tid, .ip = call->ip};
    if (call->minor_count || call->major_count)
        probe_events_set_code(processes, process, &code,
                              (ProbeStackTicket){call->head.time_ns, call->stack_key, 0, NULL});
    Pagein__Populate note = PAGEIN__POPULATE__INIT;
    note.tid = code.tid;
    note.minor_count = call->minor_count;
    note.major_count = call->major_count;
    note.resident_bytes = call->resident_pages * PAGE_BYTES;
    note.duration_ns = call->duration_ns;
    note.ip = code.ip;
    note.stack = code.stack;
    pg_write_note(&processes->output.notes, process->space, PG_NOTE_OF(POPULATE, populate, &note));
}
