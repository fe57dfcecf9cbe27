/* Estimates how long a minor fault takes, from the few that the programs time. */
#pragma once

#include "probe/ebpf/bpf/shared.h"

typedef struct {
    const ProbeTiming *timings; /* The programs' sums, by cause. The rest starts as zeroes. */
    ProbeTiming used[PROBE_CAUSE_COUNT];
    uint64_t means_ns[PROBE_CAUSE_COUNT];
} ProbeLatencies;

/* Returns the mean of the latest timed faults of a cause, or 0 if there is no telling. */
uint64_t probe_latencies_estimate(ProbeLatencies *latencies, ProbeCause cause);
