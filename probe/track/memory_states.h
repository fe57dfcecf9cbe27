/* Reads the limits of the run's cgroups and the kernel's figures of pressure, for MemoryState
 * notes. */
#pragma once

#include "probe/track/processes.h"

typedef struct ProbeMemoryStates ProbeMemoryStates;

/* The machine's memory, as /proc/meminfo gives it. */
typedef struct {
    uint64_t total_bytes;
    uint64_t anonymous_bytes;
    uint64_t shared_bytes;
} ProbeMachineMemory;

/* Tells whether cgroups have limits of memory that the probe can read. */
gboolean probe_memory_states_have_limits(void);

/* The result borrows `processes`. */
ProbeMemoryStates *probe_memory_states_new(ProbeProcesses *processes);
void probe_memory_states_free(ProbeMemoryStates *states);

/* Sends the states that have changed, and returns the machine's memory. */
ProbeMachineMemory probe_memory_states_send(ProbeMemoryStates *states);

/*
 * Notes that a cgroup's limit, or one above it, has made it reclaim. Their states are sent at once,
 * unless they are being read in every round already.
 */
void probe_memory_states_watch(ProbeMemoryStates *states, const char *cgroup);
