/* Connects the unwinder to the perf events that copy stacks. */
#pragma once

#include "probe/perf/rings.h"
#include "probe/stacks/unwinder.h"

/* Returns a feed that borrows `rings`, which are PROBE_RINGS_OF_STACKS. */
ProbeCaptureFeed probe_perf_stack_feed(ProbeRings *rings);

/* Returns the ticket for the stack of a fault's sample. */
ProbeStackTicket probe_perf_stack_ticket(const ProbeSample *sample);
