/* Turns the eBPF programs' records into items. */
#pragma once

#include "probe/ebpf/bpf/shared.h"
#include "probe/ebpf/pressure.h"
#include "probe/light/counts.h"
#include "probe/perf/rings.h"

typedef struct ProbeDecoder ProbeDecoder;

/*
 * Returns a new decoder, which borrows all but `request`. The decoder adds to `newcomers` the pid
 * of each process that turns up with pages that no record told of.
 */
ProbeDecoder *probe_decoder_new(const ProbeRequest *request, ProbeProcesses *processes,
                                ProbePressure *pressure, const ProbeRings *rings,
                                ProbeCounter *counter, GQueue *newcomers);
void probe_decoder_free(ProbeDecoder *decoder);

void probe_decoder_read(ProbeDecoder *decoder, const ProbeHead *record);

/* These two turn a record's `flags` and `swap` into the fields of an event. */
Pagein__Access probe_access_of(uint32_t flags);
void probe_set_swap(PgEvent *event, uint64_t swap);
