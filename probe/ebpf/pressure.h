/*
 * Records what explains a shortage of memory: stalls, kills, the limits of cgroups, and what the
 * processes outside the run take. The run hears of those only while it suffers from reclaim itself.
 */
#pragma once

#include "probe/ebpf/bpf/shared.h"
#include "probe/recorder.h"

typedef struct ProbePressure ProbePressure;

/* Returns the facts that a run has because of this module, besides those of its hooks. */
PgFacts probe_pressure_facts(void);

/* The result borrows `processes` and `state`. */
ProbePressure *probe_pressure_new(const ProbeRequest *request, ProbeProcesses *processes,
                                  ProbeState *state);
void probe_pressure_free(ProbePressure *pressure);

/* Reads the kernel's figures if that is due, or in any case if `is_last`. Call it often. */
void probe_pressure_tick(ProbePressure *pressure, gboolean is_last);

/* Tells that reclaim has taken a page of the run. `process` is its owner, or NULL. */
void probe_pressure_see_eviction(ProbePressure *pressure, const ProbeProcess *process,
                                 ProbeReason reason);

/* `count` is 0 for one whole stall, or else the number of stalls that the record sums. */
void probe_pressure_read_stall(ProbePressure *pressure, const ProbeProcess *process,
                               const ProbeStall *stall, uint32_t count);

/* `cgroup` is the path in the record, which means nothing unless the record is `by_cgroup`. */
void probe_pressure_read_kill(ProbePressure *pressure, const ProbeProcess *process,
                              const ProbeKill *kill, const char *cgroup);

/* `file` is the id of the record's file, or 0. */
void probe_pressure_read_neighbour(ProbePressure *pressure, const ProbeNeighbour *neighbour,
                                   const char *cgroup, uint32_t file);
