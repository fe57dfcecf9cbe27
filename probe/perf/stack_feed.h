/* Connects the unwinder to the perf events that copy stacks. */
#pragma once

#include "probe/perf/backlog.h"
#include "probe/stacks/unwinder.h"

/* Set `rings` and `faults`, and zero the rest. */
typedef struct {
    ProbeRings *rings; /* These are PROBE_RINGS_OF_STACKS. */
    ProbeBacklog *faults;
    ProbeCaptures *captures;
    /* The size of the copies is chosen anew after each round of samples. */
    int size;
    uint64_t round_start_ns;
    uint32_t round_count;
    uint64_t needed_bytes;
} ProbePerfStacks;

/* Returns a feed that borrows `stacks`. */
ProbeCaptureFeed probe_perf_stack_feed(ProbePerfStacks *stacks);

/* Returns the ticket for the stack of a fault's sample, which came from `rings`. */
ProbeStackTicket probe_perf_stack_ticket(const ProbeRings *rings, const ProbeSample *sample);
