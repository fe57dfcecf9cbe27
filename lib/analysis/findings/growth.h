/*
 * Tells when each anonymous page that a process still has was brought in, and by which code. The
 * model numbers a process's pages in the order of their first events (PgPage.order), and keeps that
 * number through mremap() and swap. So a short log of runs of those numbers is all that is needed.
 *
 * A counted run has no pages. There the memory that a process gives up is taken to be its latest.
 * Each sampled fault leaves a mark on top of the log, and the marks that stay name the memory.
 */
#pragma once

#include "lib/analysis/findings/inquiry.h"

/* Pages that one piece of code brought in at about one time. */
typedef struct {
    uint64_t time_ns;
    uint64_t ip;
    uint32_t stack;
    uint32_t first_order;
    gboolean is_growth; /* They are anonymous, and came during the run. */
    uint64_t pages;     /* This many are still there. The log of a run with pages has 0. */
} PgGrowthRun;

/* Logs the pages that the model has numbered since the last call. They all belong to `run`. */
void pg_growth_log(PgActor *actor, const PgGrowthRun *run);

/* In a counted run, logs pages of no known code, or takes away the latest if the change is
 * negative. */
void pg_growth_resize(PgActor *actor, uint64_t time_ns, int64_t change_pages);

/* In a counted run, logs the code of a sampled fault, as a run without pages. */
void pg_growth_mark(PgActor *actor, const PgGrowthRun *mark);

/*
 * Returns a new copy of `actor->growth`, in which each run has the number of its pages that are
 * still resident or in swap. It takes time in proportion to the process's pages.
 */
GArray *pg_growth_kept(const PgActor *actor);
