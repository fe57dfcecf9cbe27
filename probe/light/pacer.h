/*
 * Sets the pace of the programs of --light. It tops up their allowances, has them send what they
 * hold back, and has minor faults timed for a part of each second.
 */
#pragma once

#include "probe/ebpf/loader.h"
#include "probe/perf/rings.h"

/* The daemon looks at the rings this often, unless the programs wake it. */
#define PROBE_LIGHT_TURN_MS 100

typedef struct ProbePacer ProbePacer;

/* Returns a new pacer, which borrows its arguments. Returns NULL and sets `error` on failure. */
ProbePacer *probe_pacer_new(ProbePrograms *programs, ProbeRings *rings, GError **error);
void probe_pacer_free(ProbePacer *pacer);

/* Call this before each reading of the rings. With `is_last`, all that is held back is sent. */
void probe_pacer_tick(ProbePacer *pacer, gboolean is_last);
