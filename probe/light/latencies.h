/* Estimates how long a minor fault takes, from the few that the programs time. */
#pragma once

#include "probe/ebpf/bpf/shared.h"

typedef struct {
    const ProbeTiming *timings; /* These are the programs' sums, by cause. */
    ProbeTiming used[PROBE_CAUSE_COUNT];
    uint64_t means_ns[PROBE_CAUSE_COUNT];
} ProbeLatencies;

/* Until the programs have timed a fault on fresh memory, a few of the daemon's own stand in. */
void probe_latencies_init(ProbeLatencies *latencies, const ProbeTiming *timings);

/* Returns the mean of the latest timed faults of a cause, or 0 if there is no telling. */
uint64_t probe_latencies_estimate(ProbeLatencies *latencies, ProbeCause cause);
