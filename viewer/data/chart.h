/* What a timeline draws of the chosen processes, worked out in the background. */
#pragma once

#include "viewer/data/session.h"

#define CHART_LEVELS 1024

typedef struct {
    PlotPoint point;
    uint16_t bucket;
    float height; /* its page's rank among those of all dots, from 0 to 1 */
} Dot;

/* A stretch of the address axis that belongs to one mapping, or to one of many processes. */
typedef struct {
    float top;
    float bottom;
    char *name;
} Stripe;

typedef struct {
    uint64_t start_ns;
    uint64_t bucket_ns;
    guint bucket_count;
    uint64_t counts[PLOT_BUCKETS][PG_KIND_COUNT];

    /* The rest is only for a detailed chart. */
    GArray *dots;    /* Dot, by height */
    GArray *stripes; /* Stripe, from the top */
    uint64_t end_ns; /* of the levels, which divide the time from `start_ns` evenly */
    int64_t resident_pages[CHART_LEVELS];
    int64_t swapped_pages[CHART_LEVELS];
} Chart;

typedef struct Charter Charter;

/* A detailed chart covers the chosen range; the other, the whole run. `ready` is called locked. */
Charter *charter_new(Session *session, gboolean detailed, void (*ready)(void *), void *data);

/* Only an active charter keeps its chart up to date. */
void charter_set_active(Charter *charter, gboolean active);

/* NULL until there is one. */
const Chart *charter_chart(const Charter *charter);
