/* A traced thread, and what to do when it stops at a breakpoint, a signal or a system call. */
#pragma once

#include <sys/ptrace.h>

#include "file_steps.h"
#include "functions_trap.h"

/* What the threads of a process share. It is counted, as a GRcBox. */
typedef struct {
    ProbeCode code;
    ProbeTrapAction trap_action;
    gboolean is_32_bit;
    gboolean is_released; /* it has no breakpoints, and gets none */
} ProbeGroup;

typedef struct {
    pid_t tid;
    ProbeGroup *group;                 /* NULL until the command has exec'd */
    uint64_t mask;                     /* of signals, when it last began to run */
    struct __ptrace_syscall_info call; /* that it last entered */
    ProbeTrapAction new_action;        /* if that call sets SIGTRAP's */
    ProbeTrapRepair repair;
    ProbeFileCall file_call;
} ProbeThread;

void probe_thread_read_mask(ProbeThread *thread);

/* At a stop on entering or leaving a system call. */
void probe_thread_on_call(ProbeThread *thread, ProbeProcesses *processes);

/* At a stop for a signal. Returns the signal to deliver, or 0. */
int probe_thread_on_signal(ProbeThread *thread, ProbeProcesses *processes, int number);

/* Takes the breakpoints out of its process for good. */
void probe_thread_release(ProbeThread *thread);
