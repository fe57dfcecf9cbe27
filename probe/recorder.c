#include "probe/recorder.h"

#include "lib/base/error.h"
#include "probe/ebpf/recorder.h"
#include "probe/perf/recorder.h"
#include "probe/ptrace/recorder.h"

const char *probe_mode_name(ProbeMode mode)
{
    static const char *const names[] = {"auto", "fentry", "tracepoints", "perf"};
    return names[mode];
}

ProbeRecorder *probe_recorder_open(const ProbeRequest *request, GError **error)
{
    if (request->trace)
        return probe_ptrace_recorder_open(request, error);
    if (request->mode == PROBE_MODE_PERF)
        return probe_perf_recorder_open(request, error);
    if (request->mode != PROBE_MODE_AUTO || request->target != PROBE_TARGET_COMMAND)
        return probe_ebpf_recorder_open(request, error);

    g_autoptr(GError) refusal = NULL;
    ProbeRecorder *recorder = probe_ebpf_recorder_open(request, &refusal);
    if (recorder)
        return recorder;
    if (request->sample_interval_ns || request->follows_heap || request->is_light) {
        g_propagate_prefixed_error(error, g_steal_pointer(&refusal), "%s needs eBPF: ",
                                   request->is_light       ? "--light"
                                   : request->follows_heap ? "--heap"
                                                           : "--interval");
        return NULL;
    }
    recorder = probe_perf_recorder_open(request, error);
    if (recorder)
        pg_say("recording faults only, through perf events: %s", refusal->message);
    return recorder;
}

void probe_recorder_free(ProbeRecorder *recorder)
{
    g_ptr_array_unref(recorder->limitations);
    recorder->free(recorder);
}
