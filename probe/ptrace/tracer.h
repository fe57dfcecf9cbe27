/* Follows a command's threads and processes with ptrace, through clone, fork, exec and exit. */
#pragma once

#include "probe/ptrace/pin.h"
#include "probe/track/processes.h"

/* Other modules may read these fields. */
typedef struct {
    pid_t command_pid;
    int wait_status;     /* the command's status; -1 while it runs */
    gboolean is_stopped; /* Job control has stopped the command. */
    gboolean is_releasing;
    ProbeProcesses *processes;
    /* Drop the pin every few milliseconds, so that the scheduler can do its work. */
    ProbePin pin;
    GHashTable *threads; /* ProbeThread, by tid */
    /* This holds, by tid, the status of each child that stopped before its parent told of it. */
    GHashTable *early;
    GSList *waiting;         /* the tids of the threads that have an `awaited_tid` */
    GHashTable *told_causes; /* a set of the causes of losses that the user has been told */
    GHashTable *known_sites; /* see ProbeCode */
} ProbeTracer;

/*
 * Attaches to a child that has yet to exec. Returns FALSE and sets `error` if it cannot be traced.
 * If the probe dies, the child is killed, since its breakpoints would kill it anyway.
 */
gboolean probe_tracer_attach(pid_t child, GError **error);

ProbeTracer *probe_tracer_new(pid_t child, ProbeProcesses *processes);
void probe_tracer_free(ProbeTracer *tracer);

/* Handles a status that waitpid() gave for `tid`, and lets the thread go on when it may. */
void probe_tracer_handle(ProbeTracer *tracer, pid_t tid, int status);

/* Tells whether the command is still traced. It is let go if tracing would change what it does. */
gboolean probe_tracer_follows_command(const ProbeTracer *tracer);

/* Removes all breakpoints. Each process is let go once its threads have stopped. */
void probe_tracer_release(ProbeTracer *tracer);
