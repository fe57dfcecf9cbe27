/* Names why a fault happened, from what its page was like before, and from its mapping. */
#pragma once

#include "probe/ebpf/bpf/shared.h"
#include "probe/recorder.h"

/* `mapping` is NULL if it is not known. `mode` is that of the programs that sent the fault. */
Pagein__Cause probe_cause_of(const ProbeFault *fault, const PgMapping *mapping, ProbeMode mode);
