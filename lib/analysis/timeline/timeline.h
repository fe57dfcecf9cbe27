/* Who waited, who had the memory and who read files, over the time of a run. */
#pragma once

#include "lib/analysis/pass.h"

/* A timeline has at most this many steps, and more than half as many unless the run is tiny. */
#define PG_TIMELINE_STEPS 256

typedef enum {
    PG_LEVEL_WAITED_NS,  /* The time that threads spent in faults and stalls during the step. */
    PG_LEVEL_HELD_BYTES, /* The most memory that was resident, or else touched, during the step. */
    PG_LEVEL_READ_BYTES, /* What was brought into the page cache during the step. */
    PG_LEVEL_PAGE_INS,   /* The faults or first touches during the step. */
    PG_LEVEL_COUNT
} PgLevel;

typedef enum {
    PG_GROUP_BY_PROGRAM, /* Processes of one name share a series. */
    PG_GROUP_BY_CGROUP,
} PgGrouping;

typedef struct {
    char *name;     /* The name is printable. It is NULL for the series of all the others. */
    GArray *spaces; /* uint32_t, in rising order */
    uint64_t values[PG_LEVEL_COUNT][PG_TIMELINE_STEPS];
} PgSeries;

/* It owns all that it points to, so it can outlive the analysis or go to another thread. */
typedef struct {
    uint64_t start_ns; /* This is on the clock of the run's items. */
    uint64_t step_ns;
    guint step_count;
    gboolean knows[PG_LEVEL_COUNT]; /* A level that the run does not hold must not be drawn. */
    /*
     * PgSeries. Those with the largest share of any level come first, so a program keeps its place
     * and its colour in the chart of every level. A page that processes share counts for each.
     */
    GPtrArray *series;
} PgTimeline;

typedef struct PgLevels PgLevels;

/* The result of this analysis is a PgLevels. */
extern const PgAnalysis pg_timeline_analysis;

/*
 * Returns the timeline of the run so far, with at most `max_series` series besides that of all the
 * others. It may be called between any two steps.
 */
PgTimeline *pg_levels_timeline(const PgLevels *levels, PgGrouping grouping, guint max_series);

/* These two make a timeline of other figures. It begins with no series, and knows no level. */
PgTimeline *pg_timeline_new(uint64_t start_ns, uint64_t step_ns, guint step_count);
PgSeries *pg_timeline_add_series(PgTimeline *timeline, const char *name);

void pg_timeline_free(PgTimeline *timeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgTimeline, pg_timeline_free)
