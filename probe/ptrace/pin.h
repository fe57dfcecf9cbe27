/*
 * Keeps one busy thread on the tracer's CPU for a moment. The two only take turns, and waking an
 * idle CPU for each turn costs many times the turn itself, above all in a virtual machine.
 */
#pragma once

#include <sched.h>

#include "probe/ptrace/calls.h"

/* Starts as all zeroes. */
typedef struct {
    pid_t tid; /* 0: none */
    cpu_set_t its_cpus;
    cpu_set_t our_cpus;
    cpu_set_t shared_cpu;
    int open_calls; /* that read or set some thread's CPUs */
} ProbePin;

/* Pins a thread that is stopped outside any system call, unless one is pinned already. */
void probe_pin_take(ProbePin *pin, pid_t tid);

/* Gives both their CPUs back. */
void probe_pin_drop(ProbePin *pin);

/* At each stop for a system call, with the thread's call before: no call may see or inherit a pin.
 */
void probe_pin_on_call(ProbePin *pin, pid_t tid, const ProbeCall *previous, const ProbeCall *call);
