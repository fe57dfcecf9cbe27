#include "probe/track/events.h"

#include <unistd.h>

#include "lib/recording/bounds.h"
#include "probe/heap/heaps.h"
#include "probe/track/machine.h"
#include "probe/track/tidying.h"

static uint64_t advance(uint64_t value, uint64_t step)
{
    return value ? value + step : 0;
}

static PgEvent later_page(PgEvent event, uint64_t page_count)
{
    event.address = advance(event.address, page_count * getpagesize());
    event.frame = advance(event.frame, page_count);
    event.old_frame = advance(event.old_frame, page_count);
    event.swap_slot = advance(event.swap_slot, page_count);
    event.file_page += event.file ? page_count : 0;
    return event;
}

void probe_events_send(ProbeProcesses *processes, const ProbeProcess *process, Pagein__Kind kind,
                       PgEvent event, uint64_t page_count)
{
    if (probe_heap_is_own(process, event.address))
        return;
    PgItem item = {.kind = kind,
                   .space = process ? process->space : 0,
                   .time_ns = processes->output.time_ns,
                   .event = event};
    if (!processes->is_light && event.frame && !event.file &&
        page_count + event.neighbour_pages >= PG_MAX_EVENT_PAGES)
        probe_machine_see_huge_page(&processes->output, event.frame);
    if (processes->on_frame && event.frame && (kind == PG_KIND(MAP) || kind == PG_KIND(RESIDENT)))
        for (uint64_t i = 0; i < page_count; i++)
            processes->on_frame(event.frame + i, processes->recorder_data);
    if (processes->is_light && (kind == PG_KIND(RESIDENT) || kind == PG_KIND(SWAPPED)))
        return;
    for (uint64_t done = 0; done < page_count; done += PG_MAX_EVENT_PAGES) {
        if (done)
            item.event = later_page(event, done);
        item.event.extra_pages = MIN(page_count - done, PG_MAX_EVENT_PAGES) - 1;
        pg_producer_add(processes->output.producer, &item);
    }
}

void probe_events_set_file(const ProbeProcesses *processes, const PgMapping *mapping,
                           PgEvent *event)
{
    if (mapping && mapping->file) {
        event->file = probe_files_id(processes->files, mapping->file);
        event->file_page = (event->address - mapping->start + mapping->offset) / getpagesize();
    }
}

static PgLooseCode *loose_code_of(const ProbeProcesses *processes, ProbeProcess *process)
{
    if (process->loose_code)
        return process->loose_code;
    PgPerfMapSource source = {.pid = pg_procfs_inner_pid(process->pid),
                              .root_pid = process->pid,
                              .owner = pg_procfs_status(process->pid, "Uid:"),
                              .since_wall_ns = process->start_wall_ns};
    return process->loose_code = pg_loose_code_new(probe_files_namer(processes->files), &source);
}

void probe_events_name_code(ProbeProcesses *processes, ProbeProcess *process,
                            const PgRegion *region, uint64_t address)
{
    if (!region)
        return;
    const PgMapping *mapping = region->mapping;
    if (pg_mapping_may_be_generated(mapping))
        pg_space_place_code(probe_processes_space(processes, process),
                            loose_code_of(processes, process), address, processes->output.time_ns);
    pg_namer_mention(probe_files_namer(processes->files), mapping, PG_SYMBOL_FUNCTION, address);
}

static void name_ip(ProbeProcesses *processes, ProbeProcess *process, const PgEvent *event)
{
    if (event->ip != process->named_ip) {
        probe_events_name_code(processes, process,
                               pg_address_space_find(process->mappings, event->ip), event->ip);
        probe_tidying_trim_binaries(processes);
    }
    process->named_ip = event->ip;
}

void probe_events_set_code(ProbeProcesses *processes, ProbeProcess *process, PgEvent *event,
                           ProbeStackTicket ticket)
{
    name_ip(processes, process, event);
    if (processes->unwinder && event->ip)
        event->stack = probe_unwinder_stack_of(processes->unwinder, process, event, ticket);
}

void probe_events_set_sampled_code(ProbeProcesses *processes, ProbeProcess *process, PgEvent *event,
                                   uint64_t stamp, uint32_t stack_key)
{
    if (stack_key)
        probe_events_set_code(processes, process, event,
                              (ProbeStackTicket){stamp, stack_key, 0, NULL});
    else
        name_ip(processes, process, event);
}

void probe_run_add(ProbeRun *run, Pagein__Kind kind, const PgEvent *page)
{
    PgEvent next = later_page(run->first, run->page_count);
    if (kind != run->kind || page->address != next.address || page->frame != next.frame ||
        page->swap_device != next.swap_device || page->swap_slot != next.swap_slot ||
        page->file != next.file || page->file_page != next.file_page) {
        probe_run_flush(run);
        run->kind = kind;
        run->first = *page;
    }
    run->page_count++;
}

void probe_run_flush(ProbeRun *run)
{
    probe_events_send(run->processes, run->process, run->kind, run->first, run->page_count);
    run->page_count = 0;
}
