/* Records a command's faults through perf events, which need no root. */
#pragma once

#include "probe/recorder.h"

ProbeRecorder *probe_perf_recorder_open(const ProbeRequest *request, GError **error);
