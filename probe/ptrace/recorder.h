/* Records the functions that a command runs, or the files that it uses, by tracing it. */
#pragma once

#include "probe/recorder.h"

ProbeRecorder *probe_ptrace_recorder_open(const ProbeRequest *request, GError **error);
