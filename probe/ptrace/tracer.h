/* Follows a command's threads and processes with ptrace, through clone, fork, exec and exit. */
#pragma once

#include "probe/ptrace/pin.h"
#include "probe/track/processes.h"

/* Read the fields freely. */
typedef struct {
    pid_t command_pid;
    int wait_status;     /* the command's; -1 while it runs */
    gboolean is_stopped; /* the command is, by job control */
    gboolean is_releasing;
    ProbeProcesses *processes;
    ProbePin pin;        /* drop it every few milliseconds, so that the scheduler can do its work */
    GHashTable *threads; /* ProbeThread, by tid */
    GHashTable *early;   /* the stop of each child that came before its parent told of it */
    GSList *waiting;     /* the tids of the threads that have an `awaited_tid` */
    GHashTable *told_causes; /* of losses */
    GHashTable *known_sites; /* see ProbeCode */
} ProbeTracer;

/* Attaches to a child that has yet to exec. If we die, so does it: its breakpoints would kill it.
 */
gboolean probe_tracer_attach(pid_t child, GError **error);

ProbeTracer *probe_tracer_new(pid_t child, ProbeProcesses *processes);
void probe_tracer_free(ProbeTracer *tracer);

/* Takes what waitpid() said, and lets the thread go on. */
void probe_tracer_handle(ProbeTracer *tracer, pid_t tid, int status);

/* Tells whether the command is still traced. It is let go if tracing would change what it does. */
gboolean probe_tracer_follows_command(const ProbeTracer *tracer);

/* Removes all breakpoints. Each process is let go once its threads have stopped.
 */
void probe_tracer_release(ProbeTracer *tracer);
