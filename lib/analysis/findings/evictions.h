/*
 * Links each wait for a page to the eviction of that page, and so to whoever was to blame when it
 * was evicted. pressure.c and cgroup_limits.c turn the resulting charges into findings.
 */
#pragma once

#include "lib/analysis/findings/inquiry.h"

/* Evictions belong to a new charge after this long without one. */
#define PG_CHARGE_GAP_NS (20 * PG_SECOND_NS)

/* This stands for the page of a file that a counted event was about. */
#define PG_UNKNOWN_PAGE UINT64_MAX

/* What a party had done when it was last blamed. */
typedef struct {
    const PgParty *party; /* It is NULL if nobody is to blame. */
    gboolean is_proven;
    uint64_t onset_ns;
    uint32_t pid;
    guint process_count;
    uint64_t grown_bytes;
    uint64_t filled_bytes;
    uint64_t written_bytes;
    uint64_t claimed_bytes; /* This is the most that its pg_party_new_bytes() has been. */
    const PgFile *file;     /* It has brought in more of this file than of any other. */
    uint64_t file_bytes;
    guint file_count;
} PgSuspect;

/* A series of evictions with one cause, and the waiting that came of them. */
typedef struct PgCharge {
    PgAccount refaults;
    PgAccount own_rereads; /* The suspect has waited this long for the files that it streams. */
    PgAccount stalls;      /* Threads have waited this long while they did the evicting. */
    /* A cgroup's limit took pages of this cgroup. It is NULL for the machine's own reclaim. */
    const char *cgroup;
    gboolean knows_owner; /* Some of the pages are known to have belonged to `cgroup`. */
    PgSuspect suspect;
    uint64_t evicted_pages;
    uint64_t first_ns; /* The evictions lie between these two times. */
    uint64_t last_ns;
    uint64_t first_harmful_ns; /* Those of pages that were needed again lie between these two. */
    uint64_t last_harmful_ns;
    uint32_t wave; /* This is the latest wave of a cgroup's charge. */
} PgCharge;

typedef struct PgEvictions PgEvictions;

/* The result borrows `inquiry`. */
PgEvictions *pg_evictions_new(PgInquiry *inquiry);
void pg_evictions_free(PgEvictions *evictions);

/* Takes a step that adds to the page cache, removes from it, or swaps out. `actor` may be NULL. */
void pg_evictions_observe(PgEvictions *evictions, const PgStep *step, PgActor *actor);

/* Ends the open charges in and below a cgroup whose limit has changed. */
void pg_evictions_see_new_limit(PgEvictions *evictions, const char *cgroup);

/* Takes a Neighbour note. */
void pg_evictions_see_neighbour(PgEvictions *evictions, const Pagein__Neighbour *note);

/*
 * Charges a wait for a page of `wait->file` to that page's eviction, if it was evicted, and sets
 * the wait's class. Nothing is charged unless `counts`.
 */
void pg_evictions_charge_file(PgEvictions *evictions, PgWait *wait, uint64_t file_page,
                              gboolean counts);

/* Charges a wait to the eviction of the page that the swap-in event `swap_in` has brought back. */
void pg_evictions_charge_swap(PgEvictions *evictions, const PgWait *wait, const PgEvent *swap_in,
                              gboolean counts);

/* Charges the time that a thread has spent reclaiming, for the machine or for its cgroup. */
void pg_evictions_charge_stall(PgEvictions *evictions, const PgWait *wait, gboolean for_cgroup);

/* Returns the array of every PgCharge, in the order in which they began. */
const GPtrArray *pg_evictions_charges(const PgEvictions *evictions);

/* Returns the waits for pages that were in swap before the run began. */
const PgAccount *pg_evictions_of_the_past(const PgEvictions *evictions);

/* Returns how many pages of a file have been seen to enter the page cache, each counted once. */
uint64_t pg_evictions_footprint(const PgEvictions *evictions, const PgFile *file);

/* Returns when the machine, or any cgroup's limit, last evicted a page, or 0 if it never has. */
uint64_t pg_evictions_latest_ns(const PgEvictions *evictions, gboolean for_cgroup);

/* Tells whether any page has gone to swap within the last second. */
gboolean pg_evictions_is_swapping(const PgEvictions *evictions);

/* Adds the waits and the evictions of `other` to a charge, whose suspect stays as it is. */
void pg_charge_merge(PgCharge *charge, const PgCharge *other);
PgCharge *pg_charge_copy(const PgCharge *charge);

/* Frees a PgCharge. */
void pg_charge_free(void *data);
