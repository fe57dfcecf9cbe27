/* One recording, from its start to the end of the command, the process or the user's patience. */
#pragma once

#include "probe/recorder.h"

typedef struct {
    ProbeRequest request;
    PgProducerOptions delivery;
    const char *const *command; /* for PROBE_TARGET_COMMAND */
    const char *label;
    gboolean takes_stdout; /* the recording goes there, so the command's output goes to stderr */
} ProbeSession;

/* Returns the exit status; with `error` set, the error decides it. */
int probe_session_run(const ProbeSession *session, GError **error);
