/*
 * Predicts from samples how many pages would have had to be read back under each limit of memory.
 * It takes the kernel to evict the page that was used longest ago. Such a page comes back if more
 * than the limit has been used between two of its accesses, which is the page's distance.
 */
#pragma once

#include "lib/analysis/memory/residency.h"

typedef enum {
    PG_WITH_SWAP,    /* Any page can be evicted. */
    PG_WITHOUT_SWAP, /* Only the pages of files can be. */
    PG_SWAPPING_COUNT
} PgSwapping;

/* Fewer rounds of samples than this predict nothing. */
#define PG_MIN_CURVE_ROUNDS 3

/* Start-up may bring a page back this often, without that being a sign of thrashing. */
#define PG_FREE_RETURNS 2

/* Distances are counted in buckets, each of which is less than 1 % wide. */
#define PG_DISTANCE_BUCKETS 4608

/* A curve is plain data, so it can be copied to another thread. */
typedef struct {
    uint64_t round_count; /* This many rounds of the span have sampled most pages. */
    uint64_t duration_ns;
    uint64_t page_bytes;
    uint64_t peak_bytes;
    uint64_t anonymous_peak_bytes; /* Without swap, a lower limit would have meant a kill. */
    uint64_t locked_bytes; /* At most this much was locked, and could not have been evicted. */
    /* These three count pages, once for each round. */
    uint64_t sampled_count;
    uint64_t unsampled_count;  /* These cannot be sampled, and count as accessed. */
    uint64_t missed_count;     /* The round failed for these, so accesses to them are missing. */
    uint64_t swapped_in_bytes; /* This really came back from swap, and is not in the curve. */

    uint64_t returns[PG_SWAPPING_COUNT][PG_DISTANCE_BUCKETS];
    /*
     * These are the same, without the PG_FREE_RETURNS of each page that had the longest distances.
     */
    uint64_t repeats[PG_SWAPPING_COUNT][PG_DISTANCE_BUCKETS];
    /* This counts the rounds by the lowest limit under which each had hardly any return. */
    uint64_t needs[PG_SWAPPING_COUNT][PG_DISTANCE_BUCKETS];
} PgCurve;

static inline gboolean pg_curve_predicts(const PgCurve *curve)
{
    return curve && curve->round_count >= PG_MIN_CURVE_ROUNDS && curve->peak_bytes &&
           curve->sampled_count > curve->unsampled_count / 9;
}

/*
 * Returns how many pages would have come back under a limit. A page counts at most once in each
 * round, so below the floor this is a lower bound.
 */
uint64_t pg_curve_refaults(const PgCurve *curve, PgSwapping swapping, uint64_t limit_bytes);

/*
 * Returns the knee of the curve. That is the lowest limit under which hardly any page comes back
 * again and again, and the other returns either fit within it or come in few of the rounds.
 */
uint64_t pg_curve_floor_bytes(const PgCurve *curve, PgSwapping swapping);

/*
 * Returns a round limit that leaves room above a floor, for the kernel's own memory and its errors.
 */
uint64_t pg_curve_advise_bytes(uint64_t floor_bytes);

/*
 * Returns a new array of uint64_t, with round limits in rising order that show the curve's shape.
 */
GArray *pg_curve_choose_limits(const PgCurve *curve);

/* ---- For the analysis that measures distances ---- */

/* Returns the bucket of a distance in pages. */
unsigned pg_curve_bucket(uint64_t page_count);

/*
 * Returns the bucket of the lowest limit under which a program would not notice the returns of one
 * round, of which `counts` has a number for each bucket.
 */
unsigned pg_curve_find_need(const uint64_t *counts, uint64_t interval_ns);
