/* The perf records that both recorders rely on: a new mapping, and an exec. */
#pragma once

#include <linux/perf_event.h>

#include "processes.h"

/* Returns the process that a record began, if it was an exec. Other kinds are ignored. */
ProbeProcess *probe_perf_note(ProbeProcesses *processes, const struct perf_event_header *record);
