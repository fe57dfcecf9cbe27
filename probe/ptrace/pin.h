/*
 * Keeps one busy thread on the tracer's CPU for a moment. The two only take turns, and waking an
 * idle CPU for each turn costs many times the turn itself, above all in a virtual machine.
 */
#pragma once

#include <sched.h>

#include "probe/ptrace/calls.h"

/* A ProbePin starts as all zeroes. */
typedef struct {
    pid_t tid; /* the pinned thread, or 0 */
    cpu_set_t its_cpus;
    cpu_set_t our_cpus;
    cpu_set_t shared_cpu;
    int open_calls; /* how many calls that read or set a thread's CPUs are under way */
} ProbePin;

/* Pins a thread that is stopped outside any system call, unless one is pinned already. */
void probe_pin_take(ProbePin *pin, pid_t tid);

/* Gives the pinned thread and the tracer their own CPUs back. Does nothing if there is no pin. */
void probe_pin_drop(ProbePin *pin);

/*
 * Drops or takes the pin so that no system call sees or inherits it. Call it at each stop for a
 * system call. `previous` is the thread's stop for a call before this one.
 */
void probe_pin_on_call(ProbePin *pin, pid_t tid, const ProbeCall *previous, const ProbeCall *call);
