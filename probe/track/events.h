/* Completes page events with what the mappings know, and sends them. */
#pragma once

#include "probe/track/processes.h"

/* Sends any number of pages, as events of the size that the format allows. `process` may be NULL.
 */
void probe_events_send(ProbeProcesses *processes, const ProbeProcess *process, Pagein__Kind kind,
                       PgEvent event, uint64_t page_count);

/* Sets the file and offset that `mapping`, which may be NULL, has at the event's address. */
void probe_events_set_file(const ProbeProcesses *processes, const PgMapping *mapping,
                           PgEvent *event);

/* Announces the function at a code address of `region`, which may be NULL. */
void probe_events_name_code(ProbeProcesses *processes, ProbeProcess *process,
                            const PgRegion *region, uint64_t address);

/* Names the event's code, and gives it a stack: return addresses, which may start with its `ip`. */
void probe_events_set_code(ProbeProcesses *processes, ProbeProcess *process, PgEvent *event,
                           const uint64_t *stack, size_t depth);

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
