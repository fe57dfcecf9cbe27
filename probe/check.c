#include "probe/check.h"

#include <stdio.h>
#include <unistd.h>

static gboolean check_mode(ProbeRequest request, ProbeMode mode, gboolean list_limitations)
{
    request.mode = mode;
    g_autoptr(GError) error = NULL;
    g_autoptr(ProbeRecorder) recorder = probe_recorder_open(&request, &error);
    if (!recorder) {
        printf("%s: no: %s\n", probe_mode_name(mode), error->message);
        return FALSE;
    }
    printf("%s: yes%s\n", probe_mode_name(mode), list_limitations ? ", and will be used" : "");
    for (guint i = 0; list_limitations && i < recorder->limitations->len; i++)
        printf("  %s\n", (const char *)g_ptr_array_index(recorder->limitations, i));
    return TRUE;
}

int probe_check(ProbeRequest request)
{
    /* Nothing is recorded: the probe stands in for a command that never starts. */
    request.target = PROBE_TARGET_COMMAND;
    request.trace = PROBE_TRACE_NOTHING;
    request.pid = getpid();
    gboolean works = FALSE;
    for (ProbeMode mode = PROBE_MODE_FENTRY; mode < PROBE_MODE_COUNT; mode++)
        if (request.mode == PROBE_MODE_AUTO || request.mode == mode)
            works |= check_mode(request, mode, !works);
    return !works;
}
