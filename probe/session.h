/* One recording, from its start until its target ends or the user stops it. */
#pragma once

#include "probe/recorder.h"

typedef struct {
    ProbeRequest request;
    PgProducerOptions delivery;
    const char *const *command; /* the command to run, or else the probe's own command line */
    const char *label;
    /* The recording goes to stdout, so the command's output goes to stderr. */
    gboolean takes_stdout;
} ProbeSession;

/*
 * Makes the recording, and returns the probe's exit status. If `error` is set, the caller takes the
 * exit status from the error instead.
 */
int probe_session_run(const ProbeSession *session, GError **error);
