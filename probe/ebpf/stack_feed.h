/* Connects the unwinder to the eBPF programs that capture stacks (probe/ebpf/bpf/stacks.h). */
#pragma once

#include "probe/ebpf/loader.h"
#include "probe/stacks/unwinder.h"

typedef struct ProbeEbpfStacks ProbeEbpfStacks;

/*
 * Maps the ring of stacks and the rules. It borrows `programs`. Returns NULL and sets `error` if it
 * cannot.
 */
ProbeEbpfStacks *probe_ebpf_stacks_new(const ProbePrograms *programs, const ProbeRequest *request,
                                       GError **error);
void probe_ebpf_stacks_free(ProbeEbpfStacks *stacks);

/* Returns a new unwinder that reads the ring and teaches the programs. It borrows `stacks`. */
ProbeUnwinder *probe_ebpf_stacks_unwinder(ProbeEbpfStacks *stacks, ProbeProcesses *processes);

/* Returns a listener that tells the programs of each Python interpreter. It borrows `stacks`. */
ProbeCodeListener probe_ebpf_stacks_listener(ProbeEbpfStacks *stacks);
