/* Events against time, in constant memory: exact counts, and a fair sample of the addresses. */
#pragma once

#include "lib/recording/item.h"

#define PLOT_BUCKETS 2048
#define PLOT_BUCKET_POINTS 64

typedef struct {
    uint64_t page_index;
    uint32_t space;
    uint8_t kind;
    uint8_t access;
} PlotPoint;

typedef struct {
    uint64_t counts[PG_KIND_COUNT]; /* faults and touches count once, the others for each page */
    uint64_t offered;               /* the events that `points` stands for */
    uint64_t position;              /* of the last of them */
    PlotPoint points[PLOT_BUCKET_POINTS];
} PlotBucket;

/* Buckets double in width whenever the run outgrows them. Free it with g_free(). */
typedef struct {
    uint64_t start_ns;
    unsigned bucket_shift; /* a bucket is 2^this nanoseconds wide */
    unsigned page_shift;
    guint bucket_count;
    PlotBucket buckets[PLOT_BUCKETS];
} Plot;

Plot *plot_new(uint64_t start_ns, unsigned page_shift);
void plot_add(Plot *plot, const PgItem *item, uint64_t position);

static inline guint plot_point_count(const PlotBucket *bucket)
{
    return MIN(bucket->offered, PLOT_BUCKET_POINTS);
}
