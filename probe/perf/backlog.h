/*
 * Holds perf's records for a moment, to find the mappings that have moved. Perf events tell of
 * neither munmap() nor mremap(), so a block that has moved onto the place of an unmapped file would
 * pass for that file. /proc shows what is there now, and the later records show since when.
 *
 * A thread of its own empties a ring that is filling up while the main thread is busy.
 */
#pragma once

#include "probe/perf/rings.h"

typedef struct ProbeBacklog ProbeBacklog;

/* Returns a new backlog, which borrows `rings` and `processes`. */
ProbeBacklog *probe_backlog_new(ProbeRings *rings, ProbeProcesses *processes);
void probe_backlog_free(ProbeBacklog *backlog);

/*
 * Gives `reader` the records up to now. A mapping that has moved is described before the first
 * fault in it is passed on.
 */
void probe_backlog_drain(ProbeBacklog *backlog, ProbeRingReader reader, void *data);

/*
 * Returns whether the fault that the reader has been given comes again by `until_ns`: in the same
 * thread, at the same address and by the same instruction. Only the reader may call it.
 */
gboolean probe_backlog_fault_recurs(ProbeBacklog *backlog, uint64_t until_ns);
