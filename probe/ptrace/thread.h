/* A traced thread, and what to do when it stops at a breakpoint, a signal or a system call. */
#pragma once

#include "probe/ptrace/trap.h"
#include "probe/track/file_steps.h"

typedef struct ProbeThread ProbeThread;

/* What the threads of a process share. It lasts through exec, and ends with its last thread. */
typedef struct {
    pid_t pid;
    GPtrArray *threads;
    ProbeCode *code;
    ProbeTrapAction trap_action; /* as the program set it, whatever the kernel now has */
    gboolean is_32_bit;
    pid_t vfork_parent; /* the thread whose memory the process has borrowed, or 0 */

    /* probe/ptrace/turns.h explains these two. */
    ProbeThread *trap_taker;
    gboolean is_leaving;
} ProbeGroup;

/* The stop at which a thread waits for us. */
typedef struct {
    gboolean is_held; /* If this is FALSE, the thread runs, and the other members are zero. */
    gboolean is_in_call;
    gboolean is_job_control;
    gboolean wants_handler; /* `signal` is a SIGTRAP for the program's own handler. */
    int signal;             /* the signal to deliver when the thread goes on */
    pid_t awaited_tid;      /* The thread may go on only once we have let go of this one. */
} ProbeStop;

struct ProbeThread {
    pid_t tid;
    ProbeGroup *group;
    ProbeStop stop;
    uint64_t mask;              /* the thread's signal mask when it last began to run */
    ProbeCall call;             /* its latest entry to a system call, or its exit from it */
    ProbeTrapAction new_action; /* the action that `call` gives SIGTRAP, if it sets one */
    ProbeTrapRepair repair;
    ProbeFileCall file_call;
    gboolean has_lent_code;  /* The thread's vfork child has suspended the breakpoints. */
    gboolean asked_to_leave; /* The process is being let go because of this thread's call. */
};

ProbeTracee probe_thread_tracee(const ProbeThread *thread, ProbeProcesses *processes);

/*
 * Returns whether the thread is a leader that has exited. Such a leader stays a zombie, and never
 * stops again, until the last thread of its process ends.
 */
gboolean probe_thread_has_exited(const ProbeThread *thread);

/* Tells whether a thread that runs could change SIGTRAP's action before it stops again. */
gboolean probe_thread_may_change_trap(const ProbeThread *thread);

void probe_thread_read_mask(ProbeThread *thread);

/* Handles a stop on entering or leaving a system call. */
void probe_thread_on_call(ProbeThread *thread, ProbeProcesses *processes);

/* Handles a stop for a signal, and sets in the thread's `stop` what is to be delivered. */
void probe_thread_on_signal(ProbeThread *thread, ProbeProcesses *processes, int number);

/* If a breakpoint has reset SIGTRAP's action, sets the thread to restore it, and returns TRUE. */
gboolean probe_thread_begin_repair(ProbeThread *thread);
