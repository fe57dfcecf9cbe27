/*
 * What the probe knows of one process's heap, under --heap. The tracker of processes tells it of
 * each change. Every function here does nothing for a process whose `heap` is NULL.
 */
#pragma once

#include "preload/heap/tables.h"
#include "probe/track/processes.h"

/* Gives a process that has just begun a new program its `heap`, if heaps are followed. */
void probe_heap_begin(const ProbeProcesses *processes, ProbeProcess *process);

/* Call this once exec has mapped the program. It notes if that cannot take the library. */
void probe_heap_see_program(ProbeProcesses *processes, ProbeProcess *process);

void probe_heap_inherit(const ProbeProcesses *processes, ProbeProcess *child,
                        const ProbeProcess *parent, gboolean has_own_memory);

/* Call this before the process's end is noted. It `was_cut_off` if a signal ended it. */
void probe_heap_end(ProbeProcesses *processes, ProbeProcess *process, gboolean was_cut_off);
void probe_heap_free(ProbeHeap *heap);

/* Takes a message of the library's, but for a site. `payload` is what it sent from `a`, if any. */
void probe_heap_receive(ProbeProcesses *processes, ProbeProcess *process, HeapMessageKind kind,
                        uint64_t a, uint64_t b, const void *payload);

/*
 * Takes the stack of a site, which is NULL if it was lost. Unless the library `tells_lines` apart,
 * a script's frames are those of only one block, and are dropped.
 */
void probe_heap_see_site(ProbeProcess *process, uint64_t site, gboolean tells_lines,
                         const PgStack *stack);

/* Looks at an area that is about to be described. If it holds the tables, this renames it. */
void probe_heap_see_area(ProbeProcesses *processes, ProbeProcess *process, PgProcArea *area);
void probe_heap_see_unmap(const ProbeProcesses *processes, ProbeProcess *process, uint64_t start,
                          uint64_t size_bytes);
void probe_heap_see_remap(ProbeProcess *process, uint64_t start, uint64_t new_start,
                          uint64_t new_size_bytes);

/* Counts a page that the library's tables have gained. */
void probe_heap_count_own_page(ProbeProcess *process);

/* Returns whether an address lies in the library's tables, whose events are left out of the run. */
static inline gboolean probe_heap_is_own(const ProbeProcess *process, uint64_t address)
{
    return address - HEAP_OWN_START < HEAP_OWN_BYTES && process && process->heap_code_end;
}
