/* A way of recording: eBPF or perf events. The session drives whichever one could be opened. */
#pragma once

#include "processes.h"
#include "stream/facts.h"

typedef enum {
    PROBE_MODE_AUTO,
    PROBE_MODE_FENTRY,
    PROBE_MODE_TRACEPOINTS,
    PROBE_MODE_PERF,
    PROBE_MODE_COUNT
} ProbeMode;

typedef enum {
    PROBE_TARGET_COMMAND, /* a child that waits to exec */
    PROBE_TARGET_PROCESS,
    PROBE_TARGET_CGROUP,
    PROBE_TARGET_MACHINE,
} ProbeTarget;

typedef struct ProbeRequest {
    ProbeMode mode;
    ProbeTarget target;
    pid_t pid;    /* of the command */
    GArray *pids; /* pid_t, for PROBE_TARGET_PROCESS */
    const char *cgroup;
    uint32_t stack_depth;
    gboolean files;       /* a command's uses of them, which perf events cannot show */
    gboolean hides_paths; /* a file that no process maps gets no name */
    gboolean read_binaries;
    size_t buffer_bytes;       /* a power of two */
    gboolean is_buffer_chosen; /* by the user */
} ProbeRequest;

typedef struct ProbeRecorder ProbeRecorder;

struct ProbeRecorder {
    ProbeMode mode;
    PgFacts facts;          /* what its events can tell, whatever was asked for besides */
    GPtrArray *limitations; /* sentences, for the run's header */
    int wake_fd;            /* readable when `drain` should not wait for its next turn */
    /* Describes what is already there. Everything from now on goes to `processes`. */
    void (*start)(ProbeRecorder *recorder, ProbeProcesses *processes);
    /* Passes on what has happened. */
    void (*drain)(ProbeRecorder *recorder);
    /* Detaches from the kernel, and passes on the rest. */
    void (*stop)(ProbeRecorder *recorder);
    void (*free)(ProbeRecorder *recorder);
};

/* "fentry", as --mode spells it. */
const char *probe_mode_name(ProbeMode mode);

/* Opens the mode asked for, or the best one that the kernel allows. */
ProbeRecorder *probe_recorder_open(const ProbeRequest *request, GError **error);
void probe_recorder_free(ProbeRecorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProbeRecorder, probe_recorder_free)
