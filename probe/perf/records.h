/* The perf records that the eBPF and perf recorders both rely on: a new mapping, and an exec. */
#pragma once

#include <linux/perf_event.h>

#include "probe/track/processes.h"

/*
 * Notes the mapping or the exec that a record tells of, and ignores any other record. Returns the
 * new process after an exec in the run, and otherwise NULL.
 */
ProbeProcess *probe_perf_note(ProbeProcesses *processes, const struct perf_event_header *record);

/*
 * Reads a PERF_RECORD_MMAP2 into `area`, which borrows the record's name. Returns the pid that made
 * the mapping.
 */
pid_t probe_perf_read_mapping(const struct perf_event_header *header, PgProcArea *area);

/* Returns the pid of the process whose exec a record tells of, or 0 for any other record. */
pid_t probe_perf_read_exec(const struct perf_event_header *record);
