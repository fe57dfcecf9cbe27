/* Turns each thread's running counts into counted faults, and its process's size into Size notes.
 */
#pragma once

#include "probe/ebpf/bpf/count_records.h"
#include "probe/perf/rings.h"
#include "probe/track/processes.h"

typedef struct ProbeCounter ProbeCounter;

/* Returns a new counter, which borrows its arguments. */
ProbeCounter *probe_counter_new(ProbeProcesses *processes, const ProbeRings *rings,
                                const ProbeState *state);
void probe_counter_free(ProbeCounter *counter);

void probe_counter_read_counts(ProbeCounter *counter, const ProbeCounts *record);

/* Call this before a process is ended, since counts of its other threads may still come. */
void probe_counter_see_exit(ProbeCounter *counter, const ProbeProcess *process);

/* Forgets the threads of ended processes whose last counts never came. */
void probe_counter_tidy(ProbeCounter *counter);
