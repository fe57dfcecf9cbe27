#include "viewer/data/plot.h"

#include <string.h>

#include "lib/recording/counts.h"

Plot *plot_new(uint64_t start_ns, unsigned page_shift)
{
    Plot *plot = g_new0(Plot, 1);
    plot->start_ns = start_ns;
    plot->page_shift = page_shift;
    return plot;
}

/* Returns a number below `limit` that looks random, but is the same on every reading of a run. */
static uint64_t pick(uint64_t seed, uint64_t limit)
{
    seed *= UINT64_C(0x9e3779b97f4a7c15);
    seed = (seed ^ seed >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return (unsigned __int128)seed * limit >> 64;
}

/* Takes `wanted` of a bucket's points, evenly spread. */
static PlotPoint *take_points(PlotPoint *out, const PlotBucket *bucket, guint wanted)
{
    for (guint i = 0; i < wanted; i++)
        *out++ = bucket->points[i * plot_point_count(bucket) / wanted];
    return out;
}

static PlotBucket merge(const PlotBucket *a, const PlotBucket *b)
{
    PlotBucket both = {.offered = a->offered + b->offered,
                       .position = MAX(a->position, b->position)};
    for (int kind = 0; kind < PG_KIND_COUNT; kind++)
        both.counts[kind] = a->counts[kind] + b->counts[kind];
    guint count = plot_point_count(&both);
    guint from_a = count ? count * a->offered / both.offered : 0;
    take_points(take_points(both.points, a, from_a), b, count - from_a);
    return both;
}

static void widen(Plot *plot)
{
    guint count = (plot->bucket_count + 1) / 2;
    for (guint i = 0; i < count; i++)
        plot->buckets[i] = merge(&plot->buckets[2 * i], &plot->buckets[2 * i + 1]);
    memset(&plot->buckets[count], 0, (plot->bucket_count - count) * sizeof(PlotBucket));
    plot->bucket_count = count;
    plot->bucket_shift++;
}

void plot_add(Plot *plot, const PgItem *item, uint64_t position)
{
    gboolean is_plotted =
        pg_kind_is(item->kind, PG_IS_ACCESS | PG_IS_SWAP) || item->kind == PG_KIND(UNMAP);
    if (!is_plotted || item->time_ns < plot->start_ns)
        return;
    while ((item->time_ns - plot->start_ns) >> plot->bucket_shift >= PLOT_BUCKETS)
        widen(plot);
    guint index = (item->time_ns - plot->start_ns) >> plot->bucket_shift;
    plot->bucket_count = MAX(plot->bucket_count, index + 1);

    PlotBucket *bucket = &plot->buckets[index];
    bucket->counts[item->kind] += pg_event_amount(item, 1);
    if (!item->space)
        return;
    bucket->position = position;
    uint64_t place = bucket->offered++;
    if (place >= PLOT_BUCKET_POINTS)
        place = pick(position, bucket->offered);
    if (place < PLOT_BUCKET_POINTS)
        bucket->points[place] = (PlotPoint){item->event.address >> plot->page_shift, item->space,
                                            item->kind, item->event.access};
}
