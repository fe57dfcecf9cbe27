/* Records the kernel's paging with eBPF, and takes the mappings from perf events. */
#pragma once

#include "probe/recorder.h"

ProbeRecorder *probe_ebpf_recorder_open(const ProbeRequest *request, GError **error);
