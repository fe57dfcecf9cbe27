/* Names the code that a process generates, from its /tmp/perf-PID.map. */
#pragma once

#include "sender_run.h"

typedef struct Generated Generated;

/* For an address space that starts now. */
Generated *generated_new(Run *run, uint32_t space, uint32_t pid);
void generated_free(Generated *generated);

/* Announces the function that ran at an address at `time_ns`, if it is generated and new. */
void generated_mention(Generated *generated, PgMapping *mapping, uint64_t address,
                       uint64_t time_ns);
