#include "viewer/data/plot.h"

#include <string.h>

#include "lib/recording/bounds.h"
#include "lib/recording/counts.h"

Plot *plot_new(uint64_t start_ns, unsigned page_shift)
{
    Plot *plot = g_new0(Plot, 1);
    plot->start_ns = plot->run_start_ns = start_ns;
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

/* Takes `wanted` of a sample's points, evenly spread. */
static PlotPoint *take_points(PlotPoint *out, const PlotSample *sample, guint wanted)
{
    for (guint i = 0; i < wanted; i++)
        *out++ = sample->points[i * sample->count / wanted];
    return out;
}

static PlotSample merge_samples(const PlotSample *a, const PlotSample *b, guint limit)
{
    PlotSample both = {.offered = a->offered + b->offered};
    both.count = MIN(both.offered, limit);
    guint from_a = both.count ? both.count * a->offered / both.offered : 0;
    take_points(take_points(both.points, a, from_a), b, both.count - from_a);
    return both;
}

static PlotBucket merge(const PlotBucket *a, const PlotBucket *b)
{
    PlotBucket both = {.position = MAX(a->position, b->position),
                       .pages = merge_samples(&a->pages, &b->pages, PLOT_BUCKET_POINTS),
                       .reads = merge_samples(&a->reads, &b->reads, PLOT_BUCKET_READS)};
    for (int kind = 0; kind < PG_KIND_COUNT; kind++)
        both.counts[kind] = a->counts[kind] + b->counts[kind];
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

/* Spreads a counted event over the time that it sums, up to the bucket `last`. */
static void add_counted(Plot *plot, const PgItem *item, uint64_t position, guint last)
{
    uint64_t period_ns =
        MIN(item->time_ns - MIN(plot->run_start_ns, item->time_ns), PG_COUNT_PERIOD_NS);
    uint64_t count = MAX(period_ns >> plot->bucket_shift, 1);
    /* Without this shift, all small counts would fall into the same buckets. */
    uint64_t shift = pick(position, count);
    for (uint64_t n = 0; n < count && n <= last; n++)
        plot->buckets[last - n].counts[item->kind] +=
            pg_even_part(item->event.count, count, (n + shift) % count);
}

void plot_add(Plot *plot, const PgItem *item, uint64_t position)
{
    gboolean is_read = item->kind == PG_KIND(CACHE_ADD);
    gboolean is_plotted = is_read || pg_kind_is(item->kind, PG_IS_ACCESS | PG_IS_SWAP) ||
                          item->kind == PG_KIND(UNMAP);
    if (!is_plotted || item->time_ns < plot->start_ns)
        return;
    while ((item->time_ns - plot->start_ns) >> plot->bucket_shift >= PLOT_BUCKETS)
        widen(plot);
    guint index = (item->time_ns - plot->start_ns) >> plot->bucket_shift;
    plot->bucket_count = MAX(plot->bucket_count, index + 1);

    if (item->event.count) {
        add_counted(plot, item, position, index);
        return;
    }
    PlotBucket *bucket = &plot->buckets[index];
    bucket->counts[item->kind] += pg_event_amount(item, 1);
    if (!item->space || (!is_read && !pg_event_has_address(item)))
        return;
    bucket->position = position;
    PlotSample *sample = is_read ? &bucket->reads : &bucket->pages;
    guint limit = is_read ? PLOT_BUCKET_READS : PLOT_BUCKET_POINTS;
    uint64_t place = sample->offered++ < limit ? sample->count++ : pick(position, sample->offered);
    if (place >= limit)
        return;
    const PgEvent *event = &item->event;
    uint64_t page_index = is_read ? ((uint64_t)event->file << 32) + event->file_page
                                  : event->address >> plot->page_shift;
    sample->points[place] = (PlotPoint){page_index, item->space, item->kind, event->access};
}
