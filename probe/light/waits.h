/* Writes the events that explain waiting: major faults, and bundles of pages or of waits. */
#pragma once

#include "probe/ebpf/bpf/count_records.h"
#include "probe/ebpf/pressure.h"

/* The fault's mapping is described first, unless the run has it already. */
void probe_waits_read_major(ProbeProcesses *processes, ProbeProcess *process,
                            const ProbeMajor *major);

/* `process` may be NULL. */
void probe_waits_read_bundle(ProbeProcesses *processes, ProbePressure *pressure,
                             const ProbeProcess *process, const ProbeBundle *bundle);
