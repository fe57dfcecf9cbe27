/*
 * Runs an eBPF program at a hook where its thread can be preempted.
 *
 * The kernel skips a program for as long as a preempted thread is in the middle of it on the same
 * CPU. So the program itself is not attached. Several tiny ones are, its gates, and the first gate
 * that the kernel does not skip jumps to it. A preempted thread then holds up only one gate, and
 * the hook is missed only while all of them are held up.
 */
#pragma once

#include <bpf/libbpf.h>
#include <glib.h>

#include "probe/ebpf/bpf/shared.h"

typedef struct ProbeGates ProbeGates;

typedef struct {
    struct bpf_object *object;
    struct bpf_program *program; /* a loaded program that GATED_PROGRAM() defines */
    const char *tracepoint;      /* NULL if the hook is a function */
    int function_id;
    guint count;
    ProbeState *state;
    guint counter; /* an index into ProbeState.detour_counts that no other gates use */
} ProbeGatesRequest;

/* Attaches the gates. Returns NULL, with errno set, if the kernel refuses. */
ProbeGates *probe_gates_attach(const ProbeGatesRequest *request);
void probe_gates_free(ProbeGates *gates);

/*
 * Returns how often the hook has been missed, in any process. A thread that is passing from a
 * skipped gate to the next one is counted too, so the number may fall again.
 */
uint64_t probe_gates_count_misses(const ProbeGates *gates);

/* Returns how often the kernel has skipped a program, or 0 if the kernel does not say. */
uint64_t probe_program_count_skips(int program_fd);
