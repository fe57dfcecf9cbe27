/*
 * Walks over all of the machine's frames, a slice at a time, and writes Cached notes for the pages
 * of files that are charged to the recorded cgroup. From then on their removal is recorded.
 */
#pragma once

#include "probe/ebpf/loader.h"

typedef struct ProbeChargedPages ProbeChargedPages;

/* The result borrows `programs`. Returns NULL, with errno set, if their map cannot be had. */
ProbeChargedPages *probe_charged_pages_new(ProbePrograms *programs);
void probe_charged_pages_free(ProbeChargedPages *pages);

/* Begins a walk at the first frame, and gives up any that is under way. */
void probe_charged_pages_begin(ProbeChargedPages *pages, gboolean takes_only_shared_memory);

/*
 * Walks over the next few thousand folios, and returns FALSE once the walk is over. Drain the
 * recorder first, so that the notes are in order.
 */
gboolean probe_charged_pages_go_on(ProbeChargedPages *pages, ProbeProcesses *processes);
