/* What a timeline draws of the chosen processes, worked out in the background. */
#pragma once

#include "viewer/data/session.h"

#define CHART_LEVELS 1024

typedef struct {
    PlotPoint point;
    uint16_t bucket;
    float height;   /* This runs from 0 to 1, in the order of groups and of their pages. */
    uint64_t group; /* The dots of a process, or of several with one name, share this number. */
} Dot;

/* A stretch of the address axis that belongs to one mapping, or to one group of processes. */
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

    /* Only a detailed chart has the fields below. */
    GArray *dots;    /* Dot, by height */
    GArray *stripes; /* Stripe, from the top */
    uint64_t end_ns; /* The levels divide the time from `start_ns` to this evenly. */
    int64_t resident_pages[CHART_LEVELS];
    int64_t swapped_pages[CHART_LEVELS];
} Chart;

typedef struct Charter Charter;

/*
 * Returns a new charter, which lasts as long as the session. A detailed chart covers the chosen
 * range, and a plain one covers the whole run. `ready` is called under the session's lock whenever
 * there is a new chart.
 */
Charter *charter_new(Session *session, gboolean detailed, void (*ready)(void *), void *data);

/* Only an active charter keeps its chart up to date. */
void charter_set_active(Charter *charter, gboolean active);

/* Returns the latest chart, which the charter owns, or NULL if there is none yet. */
const Chart *charter_chart(const Charter *charter);
