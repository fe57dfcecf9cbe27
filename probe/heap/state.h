/* What the files of this folder share. */
#pragma once

#include "preload/heap/reading.h"
#include "probe/heap/heaps.h"
#include "probe/heap/sites.h"

typedef enum {
    PROBE_HEAP_AWAITED, /* The program has begun, and the library has not spoken yet. */
    PROBE_HEAP_FOLLOWED,
    PROBE_HEAP_LEFT, /* It cannot be followed, or it only borrows its parent's memory. */
} ProbeHeapPhase;

struct ProbeHeap {
    ProbeHeapPhase phase;
    gboolean has_library; /* The loader has mapped the library. */
    uint64_t start_ns;
    uint64_t nonce;
    ProbeSites *sites;
    /* The ranges that are known to be the allocator's. Only these can hold freed pages. */
    PgAddressSpace *owned;
    uint64_t own_bytes;
    uint64_t noted_own_bytes;

    int memory_fd; /* /proc/PID/mem, which stays with the program that it was opened for; or -1 */
    guint refusal_count;
    uint64_t due_ns;
    uint32_t read_epoch; /* The run has what was stamped before this. With 0, the header says. */
    /* A reading is under way while it has a zone. It covers what was stamped before `epoch`. */
    HeapReading reading;
    uint32_t epoch;
    uint64_t spent_ns;

    /* These tell what happened after the time `read_ns`, at which the probe read some rows. */
    uint64_t read_ns;
    PgAddressSpace *unmapped; /* NULL while no rows wait */
    gboolean has_sent_rows;
};

/* ---- notes.c ---- */

/* Writes rows as HeapPages notes. It leaves out the pages in `stale`, which may be NULL. */
void probe_heap_note_rows(ProbeProcesses *processes, ProbeProcess *process, const HeapRow *rows,
                          size_t count, const PgAddressSpace *stale);

/* ---- obstacles.c ---- */

/* Stops following a process, and notes why. The first such process of a run gets a message. */
void probe_heap_leave(ProbeProcesses *processes, ProbeProcess *process, const char *obstacle);

/* Leaves a process whose library has said that it does not follow it. */
void probe_heap_leave_for(ProbeProcesses *processes, ProbeProcess *process, HeapStatus status,
                          const char *name);

/* Leaves a process that is still awaited, unless its loader has mapped the library. */
void probe_heap_stop_waiting(ProbeProcesses *processes, ProbeProcess *process);

/* Call this when changes turn up. It notes a loss if their reading is seconds overdue. */
void probe_heap_check_delay(ProbeProcesses *processes, ProbeProcess *process);
