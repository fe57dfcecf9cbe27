/* Recognises the system calls that would not work as usual in a process that is being traced. */
#pragma once

#include "probe/ptrace/calls.h"
#include "probe/track/file_steps.h"

typedef enum {
    PROBE_OBSTACLE_NONE,
    PROBE_OBSTACLE_SELF,     /* The calling process must be let go first. */
    PROBE_OBSTACLE_TARGET,   /* The process that the call attaches to must be let go first. */
    PROBE_OBSTACLE_SHUT_OUT, /* The process will be closed to us, and so will its forks. */
} ProbeObstacleKind;

typedef struct {
    ProbeObstacleKind kind;
    const char *cause; /* a static phrase that begins with "a process" */
} ProbeObstacle;

/*
 * Returns the obstacle in a call that `tracee` is entering. Its kind is PROBE_OBSTACLE_NONE if the
 * call will work as usual.
 */
ProbeObstacle probe_obstacle_of(const ProbeTracee *tracee, const ProbeCall *call);

/* Tells whether the ptrace() call of `caller` names the thread that we know as `tid`. */
gboolean probe_obstacle_aims_at(pid_t caller, const ProbeCall *call, pid_t tid);
