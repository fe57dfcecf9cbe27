/* The perf records that the eBPF and perf recorders both rely on: mappings, execs and threads. */
#pragma once

#include <linux/perf_event.h>

#include "probe/track/processes.h"

/* A PERF_RECORD_FORK or a PERF_RECORD_EXIT. */
typedef struct {
    struct perf_event_header header;
    uint32_t pid, parent_pid;
    uint32_t tid, parent_tid;
} ProbeTaskRecord;

/*
 * Notes the mapping, the exec, the thread or the mark that a record tells of, and ignores any other
 * record. A forked process must be known already. Returns the new process after an exec in the run,
 * and otherwise NULL.
 */
ProbeProcess *probe_perf_note(ProbeProcesses *processes, const struct perf_event_header *record);

/*
 * Reads a PERF_RECORD_MMAP2 into `area`, which borrows the record's name. Returns the pid that made
 * the mapping.
 */
pid_t probe_perf_read_mapping(const struct perf_event_header *header, PgProcArea *area);

/* Returns the pid of the process whose exec a record tells of, or 0 for any other record. */
pid_t probe_perf_read_exec(const struct perf_event_header *record);
