/* What a process has resident or swapped already, from /proc/PID/pagemap. */
#pragma once

#include "probe/recorder.h"

/*
 * Takes in a process, unless it is a kernel thread or gone, and sends its pages. Between the
 * parts of that it drains `recorder`, so that each part takes its true place among the events.
 */
void probe_snapshot_process(ProbeProcesses *processes, pid_t pid, ProbeRecorder *recorder);

/*
 * Sends the pages that a range has now as mapped, at the time of the record that is being handled.
 * It leaves out the parts that allow no access, and does not drain the recorder.
 */
void probe_snapshot_range(ProbeProcesses *processes, const ProbeProcess *process, uint64_t start,
                          uint64_t end);
