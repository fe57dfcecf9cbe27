#include "lib/analysis/memory/curve.h"

#include "lib/base/compare.h"

#define FINE_BITS 7 /* Each doubling of the distance has 2^7 buckets. */
#define FINE_COUNT (1u << FINE_BITS)

/* A program does not notice this many refaults: in one round, in a whole run, or each second. */
#define ROUND_FRACTION_OF_LIMIT 32
#define RUN_FRACTION_OF_LIMIT 8
#define HARMLESS_PER_SECOND 10

/* A change of phase, such as the end of start-up, brings pages back in a few rounds. */
#define BAD_ROUND_FRACTION 3

#define HEADROOM_FRACTION 8
#define LEAST_HEADROOM_BYTES (UINT64_C(4) << 20)
#define LADDER_STEPS 8

unsigned pg_curve_bucket(uint64_t page_count)
{
    if (page_count < 2 * FINE_COUNT)
        return page_count;
    unsigned shift = g_bit_storage(page_count) - FINE_BITS - 1;
    return MIN(shift * FINE_COUNT + (page_count >> shift), PG_DISTANCE_BUCKETS - 1);
}

/* Returns the longest distance that a bucket has. */
static uint64_t top_pages(unsigned bucket)
{
    unsigned shift = bucket < 2 * FINE_COUNT ? 0 : bucket / FINE_COUNT - 1;
    return ((uint64_t)(bucket - shift * FINE_COUNT + 1) << shift) - 1;
}

static uint64_t top_bytes(const PgCurve *curve, unsigned bucket)
{
    return MIN(top_pages(bucket), curve->peak_bytes / curve->page_bytes) * curve->page_bytes;
}

/*
 * Returns the bucket of the lowest limit under which no more of `counts` come back than
 * `spare_count`, or than 1 / `fraction` of the limit, and just below which more come back.
 */
static unsigned find_knee(const uint64_t *counts, uint64_t spare_count, uint64_t fraction)
{
    unsigned knee = 1;
    uint64_t count = 0;
    for (unsigned bucket = PG_DISTANCE_BUCKETS - 1;
         bucket > 1 && count <= MAX(spare_count, top_pages(bucket) / fraction); bucket--) {
        count += counts[bucket];
        knee = counts[bucket] ? bucket : knee;
    }
    return count > spare_count ? knee : 1;
}

static uint64_t harmless_count(uint64_t duration_ns)
{
    return duration_ns / (1000000000 / HARMLESS_PER_SECOND);
}

unsigned pg_curve_find_need(const uint64_t *counts, uint64_t interval_ns)
{
    return find_knee(counts, harmless_count(interval_ns), ROUND_FRACTION_OF_LIMIT);
}

uint64_t pg_curve_refaults(const PgCurve *curve, PgSwapping swapping, uint64_t limit_bytes)
{
    uint64_t count = 0;
    for (unsigned bucket = PG_DISTANCE_BUCKETS;
         bucket-- > 0 && top_bytes(curve, bucket) > limit_bytes;)
        count += curve->returns[swapping][bucket];
    return count;
}

/* Returns the bucket of the lowest limit under which only a few rounds have returns. */
static unsigned find_mostly_quiet(const PgCurve *curve, PgSwapping swapping)
{
    uint64_t spare_rounds = MAX(curve->round_count / BAD_ROUND_FRACTION, 1);
    unsigned bucket = PG_DISTANCE_BUCKETS - 1;
    for (; bucket > 1 && curve->needs[swapping][bucket] <= spare_rounds; bucket--)
        spare_rounds -= curve->needs[swapping][bucket];
    return bucket;
}

uint64_t pg_curve_floor_bytes(const PgCurve *curve, PgSwapping swapping)
{
    unsigned once =
        MIN(find_mostly_quiet(curve, swapping), find_knee(curve->returns[swapping], 0, 1));
    unsigned twice = find_knee(curve->repeats[swapping], harmless_count(curve->duration_ns),
                               RUN_FRACTION_OF_LIMIT);
    uint64_t fixed_bytes = MAX(MIN(curve->locked_bytes, curve->peak_bytes),
                               swapping == PG_WITHOUT_SWAP ? curve->anonymous_peak_bytes : 0);
    return MAX(top_bytes(curve, MAX(once, twice)), fixed_bytes);
}

/* Rounds a size up to whole MiB, and to a number that has at most `bit_count` significant bits. */
static uint64_t round_up(uint64_t size_bytes, unsigned bit_count)
{
    uint64_t unit_bytes = UINT64_C(1) << MAX((int)g_bit_storage(size_bytes) - (int)bit_count, 20);
    return (size_bytes + unit_bytes - 1) / unit_bytes * unit_bytes;
}

uint64_t pg_curve_advise_bytes(uint64_t floor_bytes)
{
    return round_up(floor_bytes + MAX(floor_bytes / HEADROOM_FRACTION, LEAST_HEADROOM_BYTES), 5);
}

static int compare_sizes(const void *left, const void *right)
{
    return PG_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

GArray *pg_curve_choose_limits(const PgCurve *curve)
{
    uint64_t floor_bytes = pg_curve_floor_bytes(curve, PG_WITH_SWAP);
    uint64_t step_bytes = round_up(curve->peak_bytes / LADDER_STEPS + 1, 2);
    GArray *limits = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (uint64_t size_bytes = step_bytes; size_bytes < curve->peak_bytes + step_bytes;
         size_bytes += step_bytes)
        g_array_append_val(limits, size_bytes);
    const uint64_t near[] = {round_up(floor_bytes / 2 + 1, 4), round_up(floor_bytes / 8 * 7 + 1, 6),
                             round_up(floor_bytes, 7)};
    g_array_append_vals(limits, near, G_N_ELEMENTS(near));
    g_array_sort(limits, compare_sizes);
    for (guint i = limits->len; i-- > 1;)
        if (g_array_index(limits, uint64_t, i) == g_array_index(limits, uint64_t, i - 1))
            g_array_remove_index(limits, i);
    return limits;
}
