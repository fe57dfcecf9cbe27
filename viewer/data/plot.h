/* Events against time, in constant memory: exact counts, and a fair sample of the addresses. */
#pragma once

#include "lib/recording/item.h"

#define PLOT_BUCKETS 2048
#define PLOT_BUCKET_POINTS 64
#define PLOT_BUCKET_READS 8

typedef struct {
    /* For a read, which has no address, this orders the pages by their file and their offset. */
    uint64_t page_index;
    uint32_t space;
    uint8_t kind;
    uint8_t access;
} PlotPoint;

/* A read is a page that came into the page cache. */
static inline gboolean plot_point_is_read(const PlotPoint *point)
{
    return point->kind == PG_KIND(CACHE_ADD);
}

typedef struct {
    uint64_t offered; /* `points` is a sample of this many events. */
    guint count;
    PlotPoint points[PLOT_BUCKET_POINTS];
} PlotSample;

typedef struct {
    /* A fault or a touch counts once. Any other event counts once for each page. */
    uint64_t counts[PG_KIND_COUNT];
    uint64_t position; /* This is the position of the last event that was offered to a sample. */
    PlotSample pages;
    PlotSample reads; /* Reads are sampled apart, since they would crowd out the faults. */
} PlotBucket;

/* The buckets double in width whenever the run outgrows them. Free a plot with g_free(). */
typedef struct {
    uint64_t start_ns;
    uint64_t run_start_ns; /* This is `start_ns`, unless the plot is of a range within the run. */
    unsigned bucket_shift; /* A bucket is 2^bucket_shift nanoseconds wide. */
    unsigned page_shift;
    guint bucket_count;
    PlotBucket buckets[PLOT_BUCKETS];
} Plot;

Plot *plot_new(uint64_t start_ns, unsigned page_shift);
void plot_add(Plot *plot, const PgItem *item, uint64_t position);
