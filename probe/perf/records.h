/* The perf records that both recorders rely on: a new mapping, and an exec. */
#pragma once

#include <linux/perf_event.h>

#include "probe/track/processes.h"

/* Returns the process that a record began, if it was an exec. Other kinds are ignored. */
ProbeProcess *probe_perf_note(ProbeProcesses *processes, const struct perf_event_header *record);

/* Reads a PERF_RECORD_MMAP2, whose name the area borrows. Returns the pid that made the mapping. */
pid_t probe_perf_read_mapping(const struct perf_event_header *header, PgProcArea *area);

/* The pid of the process whose exec a record tells of; 0 for any other record. */
pid_t probe_perf_read_exec(const struct perf_event_header *record);
