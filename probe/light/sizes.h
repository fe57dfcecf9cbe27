/* Writes a Size note whenever a process's size has changed enough to matter. */
#pragma once

#include "probe/ebpf/bpf/count_records.h"
#include "probe/track/processes.h"

/* A thread's faults since its record before. */
typedef struct {
    uint32_t fresh_count; /* writes to fresh anonymous memory */
    uint32_t heap_count;
    uint32_t remap_count;
    uint32_t stack; /* This and `ip` are 0 unless a write to fresh memory has just been sampled. */
    uint64_t ip;
} ProbeFaultMix;

void probe_size_read(ProbeProcesses *processes, ProbeProcess *process, const ProbeCounts *record,
                     ProbeFaultMix mix);
