/* One recording, from its start to the end of the command, the process or the user's patience. */
#pragma once

#include "recorder.h"

/* Children that outlive the command are recorded to their end. This is said once they take long. */
#define PROBE_QUIET_WAIT_NS UINT64_C(2000000000)
#define PROBE_CHILDREN_NOTICE                                                                      \
    "the command has exited, but its children still run; Ctrl-C ends the recording, and lets "     \
    "them go on"

typedef struct {
    ProbeRequest request;
    PgProducerOptions delivery;
    const char *const *command; /* for PROBE_TARGET_COMMAND */
    const char *label;
    gboolean only_files;   /* under ptrace, in place of functions */
    gboolean takes_stdout; /* the recording goes there, so the command's output goes to stderr */
} ProbeSession;

/* After such a signal, the wait for the command's children ends where the notice would be given. */
gboolean probe_signal_asks_to_end(int number);

/* Returns the exit status; with `error` set, the error decides it. */
int probe_session_run(const ProbeSession *session, GError **error);
