/* What a process has resident or swapped already, from /proc/PID/pagemap. */
#pragma once

#include "probe/recorder.h"

/*
 * Takes in a process, unless it is a kernel thread or gone, and sends its pages. Between the
 * parts of that it drains `recorder`, so that each part takes its true place among the events.
 */
void probe_snapshot_process(ProbeProcesses *processes, pid_t pid, ProbeRecorder *recorder);
