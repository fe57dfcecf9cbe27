/* Keeps a process's mappings in step with the kernel's, and sends the changes as notes. */
#pragma once

#include "probe/track/processes.h"

/* Sends only what is new about an area, as lib/producer/writer/areas.h works it out. */
void probe_mappings_describe(ProbeProcesses *processes, ProbeProcess *process,
                             const PgProcArea *area);

/* Returns the region at an address, or NULL. A second look-up in the same region is quick. */
const PgRegion *probe_mappings_find(ProbeProcess *process, uint64_t address);

/*
 * Returns the mapping at an address that is known to be mapped. If no record has described it,
 * /proc is searched. Returns NULL if it is not found there either.
 */
const PgMapping *probe_mappings_at(ProbeProcesses *processes, ProbeProcess *process,
                                   uint64_t address);

void probe_mappings_unmap(ProbeProcesses *processes, ProbeProcess *process, uint64_t start,
                          uint64_t size_bytes);

/* Follows a call of shmdt(), which does nothing unless a segment was attached at `start`. */
void probe_mappings_detach(ProbeProcesses *processes, ProbeProcess *process, uint64_t start);

/* Notes that the pages of a range are gone, although its addresses stay mapped. */
void probe_mappings_forget(ProbeProcesses *processes, ProbeProcess *process, uint64_t start,
                           uint64_t size_bytes);

/* Follows a call of mremap(). With `keeps_old`, the old addresses stay mapped. */
void probe_mappings_remap(ProbeProcesses *processes, ProbeProcess *process, uint64_t start,
                          uint64_t size_bytes, uint64_t new_start, uint64_t new_size_bytes,
                          gboolean keeps_old);

/* Follows a call of brk() that returned `address`, and unmaps any of the heap above it. */
void probe_mappings_set_break(ProbeProcesses *processes, ProbeProcess *process, uint64_t address);

/*
 * Removes from a newly forked child the ranges and pages that its parent kept from it with
 * madvise().
 */
void probe_mappings_apply_fork_rules(ProbeProcesses *processes, ProbeProcess *child,
                                     const ProbeProcess *parent);
