/* Completes page events with what the mappings know, and sends them. */
#pragma once

#include "probe/stacks/unwinder.h"
#include "probe/track/processes.h"

/*
 * Sends `page_count` consecutive pages, split into events of the size that the format allows.
 * `process` is NULL for pages that belong to no process.
 */
void probe_events_send(ProbeProcesses *processes, const ProbeProcess *process, Pagein__Kind kind,
                       PgEvent event, uint64_t page_count);

/*
 * Sets the event's file and page of the file to those that `mapping` has at the event's address.
 * Does nothing if `mapping` is NULL or has no file.
 */
void probe_events_set_file(const ProbeProcesses *processes, const PgMapping *mapping,
                           PgEvent *event);

/* Announces the function at a code address of `region`. Does nothing if `region` is NULL. */
void probe_events_name_code(ProbeProcesses *processes, ProbeProcess *process,
                            const PgRegion *region, uint64_t address);

/*
 * Announces the function at the event's `ip`, and gives the event its stack if stacks are recorded.
 */
void probe_events_set_code(ProbeProcesses *processes, ProbeProcess *process, PgEvent *event,
                           ProbeStackTicket ticket);

/* Does the same for an event whose stack was not asked for if `stack_key` is 0. It then gets none.
 */
void probe_events_set_sampled_code(ProbeProcesses *processes, ProbeProcess *process, PgEvent *event,
                                   uint64_t stamp, uint32_t stack_key);

/* Joins neighbouring pages into one event. Set the first two members, and zero the rest. */
typedef struct {
    ProbeProcesses *processes;
    const ProbeProcess *process;
    Pagein__Kind kind;
    PgEvent first;
    uint64_t page_count;
} ProbeRun;

void probe_run_add(ProbeRun *run, Pagein__Kind kind, const PgEvent *page);
void probe_run_flush(ProbeRun *run);
