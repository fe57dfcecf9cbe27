/* One recording of the order in which a command's functions first run, by one-shot breakpoints. */
#pragma once

#include "session.h"

/* As probe_session_run(), for a command. */
int probe_functions_run(const ProbeSession *session, GError **error);
