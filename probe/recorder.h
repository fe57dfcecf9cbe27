/* The interface of a recorder: eBPF, perf events or ptrace. The one session loop drives any. */
#pragma once

#include "lib/base/child.h"
#include "lib/recording/facts.h"
#include "probe/track/processes.h"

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

/* What a command is traced for with ptrace, in place of its faults. */
typedef enum {
    PROBE_TRACE_NOTHING,
    PROBE_TRACE_FUNCTIONS,
    PROBE_TRACE_FILES,
} ProbeTrace;

typedef struct ProbeRequest {
    ProbeMode mode;
    ProbeTrace trace;
    ProbeTarget target;
    pid_t pid;      /* of the command */
    PgChild *child; /* This is that command. It is NULL if the recorder is only being tried. */
    GArray *pids;   /* pid_t, for PROBE_TARGET_PROCESS */
    const char *cgroup;
    uint32_t stack_depth;
    gboolean files;       /* a command's uses of them, which perf events cannot show */
    gboolean hides_paths; /* a file that no process maps gets no name */
    gboolean read_binaries;
    size_t buffer_bytes;       /* a power of two */
    gboolean is_buffer_chosen; /* by the user */
} ProbeRequest;

#define PROBE_DRAIN_INTERVAL_MS 10

typedef struct ProbeRecorder ProbeRecorder;

struct ProbeRecorder {
    const char *name; /* It ends the sentence "recording with ...". */
    Pagein__Producer producer;
    PgFacts facts;          /* what its events can tell, whatever was asked for besides */
    GPtrArray *limitations; /* sentences, for the run's header */
    int wake_fd;            /* readable when `drain` should not wait for its next turn */
    gboolean notes_files;   /* It notes the command's uses of files. */
    /* It waits for the command itself, sets its status, and says each loss as it happens. */
    gboolean is_tracer;

    /* Describes what is already there. Everything from now on goes to `processes`. */
    void (*start)(ProbeRecorder *recorder, ProbeProcesses *processes);
    /* Passes on what has happened. It may wait for more, but for no longer than the interval. */
    void (*drain)(ProbeRecorder *recorder);
    /* Detaches from the kernel, and passes on the rest. */
    void (*stop)(ProbeRecorder *recorder);
    /* It may be NULL. It tells whether any process is still followed, if the recorder knows best.
     */
    gboolean (*follows_any)(const ProbeRecorder *recorder);
    void (*free)(ProbeRecorder *recorder);
};

/* "fentry", as --mode spells it. */
const char *probe_mode_name(ProbeMode mode);

/* Opens the mode asked for, or the best one that the kernel allows. */
ProbeRecorder *probe_recorder_open(const ProbeRequest *request, GError **error);
void probe_recorder_free(ProbeRecorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProbeRecorder, probe_recorder_free)
