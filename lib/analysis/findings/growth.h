/*
 * Tells when each anonymous page that a process still has was brought in, and by which code. The
 * model numbers a process's pages in the order of their first events (PgPage.order), and keeps that
 * number through mremap() and swap. So a short log of runs of those numbers is all that is needed.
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
} PgGrowthRun;

/* Logs the pages that the model has numbered since the last call. They all belong to `run`. */
void pg_growth_log(PgActor *actor, const PgGrowthRun *run);

/*
 * Returns a new array with a count for each PgGrowthRun of `actor->growth`: how many of its pages
 * are still resident or in swap. It takes time in proportion to the process's pages.
 */
uint64_t *pg_growth_count_kept(const PgActor *actor);
