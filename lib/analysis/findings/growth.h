/*
 * Tells when each anonymous page that a process still has was brought in, and by which code. The
 * model numbers a process's pages in the order of their first events (PgPage.order), and keeps that
 * number through mremap() and swap. So a short log of runs of those numbers is all that is needed.
 *
 * A counted run has no pages. There the memory that a process gives up is taken to be its latest.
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
    uint64_t pages;     /* In a counted run, this many of them are still there. */
} PgGrowthRun;

/* Logs the pages that the model has numbered since the last call. They all belong to `run`. */
void pg_growth_log(PgActor *actor, const PgGrowthRun *run);

/* In a counted run, logs pages of no known code, or takes away the latest if the change is
 * negative. */
void pg_growth_resize(PgActor *actor, uint64_t time_ns, int64_t change_pages);

/* In a counted run, gives code to some of the pages that were logged last. */
void pg_growth_claim(PgActor *actor, uint64_t pages, uint64_t ip, uint32_t stack);

/*
 * Returns a new array with a count for each PgGrowthRun of `actor->growth`: how many of its pages
 * are still resident or in swap. It takes time in proportion to the process's pages.
 */
uint64_t *pg_growth_count_kept(const PgActor *actor);
