/* Keeps the probe's memory within bounds, however many processes and files come and go. */
#pragma once

#include "probe/track/processes.h"

/*
 * Closes the binaries that no process maps, if enough has been read since that was last done. A
 * light run also gives back the memory of those that stay open.
 */
void probe_tidying_trim_binaries(ProbeProcesses *processes);

/*
 * Call this between records, when no file is held but by a process. Once many files have come, it
 * forgets those that are out of use. It then returns TRUE, and the kernel must name files afresh.
 */
gboolean probe_tidying_forget_files(ProbeProcesses *processes);

/* Ends the processes that have gone without a word. Only a loss of records leaves any. */
void probe_tidying_bury(ProbeProcesses *processes);
