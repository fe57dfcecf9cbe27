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
    PROBE_TARGET_COMMAND, /* a child of the probe that waits to exec */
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
    pid_t pid;           /* the command's pid */
    PgChild *child;      /* the command; NULL if the recorder is only being tried */
    GArray *pids;        /* pid_t, for PROBE_TARGET_PROCESS */
    gboolean takes_tree; /* The processes that run below `pids` already are recorded too. */
    const char *cgroup;
    uint32_t stack_depth;
    uint64_t sample_interval_ns; /* It is 0 unless the accesses to pages are sampled. */
    gboolean is_light;           /* Most events are only counted. */
    gboolean follows_heap;       /* The command's allocations are followed. */
    gboolean files;              /* Record a command's uses of files. Perf events cannot. */
    gboolean hides_paths;        /* A file that no process maps gets no name. */
    gboolean read_binaries;
    size_t buffer_bytes;       /* a power of two */
    gboolean is_buffer_chosen; /* The user gave --buffer. */
} ProbeRequest;

#define PROBE_DRAIN_INTERVAL_MS 10

typedef struct ProbeRecorder ProbeRecorder;

struct ProbeRecorder {
    const char *name; /* This ends the sentence "recording with ...". */
    Pagein__Producer producer;
    PgFacts facts;          /* what the recorder's events can tell, whatever the options add */
    GPtrArray *limitations; /* sentences, for the run's header */
    int wake_fd;            /* This is readable when `drain` should not wait for its next turn. */
    int turn_ms;          /* `drain` is called this often. 0 stands for PROBE_DRAIN_INTERVAL_MS. */
    gboolean notes_files; /* The recorder notes the command's uses of files. */
    /*
     * A tracer waits for the command itself, and sets the command's status. It also tells the user
     * of each loss as it happens.
     */
    gboolean is_tracer;

    /* Describes what is already there. Everything from now on goes to `processes`. */
    void (*start)(ProbeRecorder *recorder, ProbeProcesses *processes);
    /* Passes on what has happened. It may wait for more, for PROBE_DRAIN_INTERVAL_MS at most. */
    void (*drain)(ProbeRecorder *recorder);
    /* Detaches from the kernel, and passes on whatever has not been drained yet. */
    void (*stop)(ProbeRecorder *recorder);
    /*
     * Returns whether the recorder still follows any process. If this member is NULL, the session
     * works that out from the run's processes.
     */
    gboolean (*follows_any)(const ProbeRecorder *recorder);
    void (*free)(ProbeRecorder *recorder);
};

/* Returns the name of a mode as --mode spells it, such as "fentry". The string is static. */
const char *probe_mode_name(ProbeMode mode);

/*
 * Returns a new recorder for the mode that was asked for, or for the best one that the kernel
 * allows. Returns NULL and sets `error` if none can be opened.
 */
ProbeRecorder *probe_recorder_open(const ProbeRequest *request, GError **error);
void probe_recorder_free(ProbeRecorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProbeRecorder, probe_recorder_free)
