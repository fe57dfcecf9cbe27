/* Keeps a process's mappings in step with the kernel's, and sends the changes as notes. */
#pragma once

#include "probe/track/processes.h"

/* Sends only what is new of an area, as lib/producer/writer/areas.h works it out. */
void probe_mappings_describe(ProbeProcesses *processes, ProbeProcess *process,
                             const PgProcArea *area);

/* The region at an address, or NULL. It is quick when the address is near the last one. */
const PgRegion *probe_mappings_find(ProbeProcess *process, uint64_t address);

/* The mapping at an address that is known to be mapped; NULL if even /proc does not have it. */
const PgMapping *probe_mappings_at(ProbeProcesses *processes, ProbeProcess *process,
                                   uint64_t address);

void probe_mappings_unmap(ProbeProcesses *processes, ProbeProcess *process, uint64_t start,
                          uint64_t size_bytes);

/* The pages are gone, and their addresses stay mapped. */
void probe_mappings_forget(ProbeProcesses *processes, ProbeProcess *process, uint64_t start,
                           uint64_t size_bytes);

/* What mremap() did. With `keeps_old`, the old addresses stay mapped. */
void probe_mappings_remap(ProbeProcesses *processes, ProbeProcess *process, uint64_t start,
                          uint64_t size_bytes, uint64_t new_start, uint64_t new_size_bytes,
                          gboolean keeps_old);

/* What brk() returned. */
void probe_mappings_set_break(ProbeProcesses *processes, ProbeProcess *process, uint64_t address);

/* Takes from a child that has just been forked what its parent's madvise() calls keep from it. */
void probe_mappings_apply_fork_rules(ProbeProcesses *processes, ProbeProcess *child,
                                     const ProbeProcess *parent);
