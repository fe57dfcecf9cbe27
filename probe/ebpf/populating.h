/* Reads what probe/ebpf/bpf/populating.h tells of system calls that map pages without a trap. */
#pragma once

#include "probe/ebpf/bpf/shared.h"
#include "probe/track/processes.h"

/* Sends the pages as mapped. */
void probe_populating_read_pages(ProbeProcesses *processes, ProbeProcess *process,
                                 const ProbePopulated *pages);

/* Sends the pages that the programs have left to the daemon, and then the call's Populate note. */
void probe_populating_read_call(ProbeProcesses *processes, ProbeProcess *process,
                                const ProbePopulate *call);
