/*
 * Samples one address space, round after round. docs/reference/samples.md explains the method.
 *
 * A clear accessed bit means idle only if the TLB was flushed after the bit was cleared, and a set
 * bit means accessed only if it was clear after the round before. A watch keeps track of both.
 */
#pragma once

#include "probe/samples/flusher.h"
#include "probe/samples/note.h"

/* What all watches share. Only one of them is in the middle of a round at any time. */
typedef struct {
    ProbeTables tables;
    ProbeFlusher *flusher;
    ProbeSampleNote note;   /* The steps of a round add to this, and the caller writes it. */
    gboolean is_reclaiming; /* The kernel has looked for pages to reclaim since the round before. */
    gboolean is_last_round; /* Nothing needs to be cleared any more. */
    double entry_ns;        /* what clear_refs has lately taken for an entry, or 0 */
    int refusal;            /* the errno with which the kernel first denied us a call, or 0 */
    pid_t refused_pid;
} ProbeSampling;

typedef struct ProbeWatch ProbeWatch;

/* Returns a new watch, which borrows `sampling`. */
ProbeWatch *probe_watch_new(ProbeSampling *sampling, const ProbeProcess *process);
void probe_watch_free(ProbeWatch *watch);

/*
 * Flushes the process's TLB ahead of a round. Reclaim, DAMON and other monitors clear bits without
 * a flush, and this lets the pages that are in use set them again.
 */
void probe_watch_refresh(ProbeWatch *watch, const ProbeProcess *process);

/*
 * Does the next few milliseconds, at most, of a round. Returns FALSE once the round is over, and
 * the next call then begins another.
 */
gboolean probe_watch_step(ProbeWatch *watch, const ProbeProcess *process);
