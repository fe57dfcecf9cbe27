/* What a document needs to draw a timeline or a flame graph. A picture borrows what it points to.
 */
#pragma once

#include "lib/analysis/findings/findings.h"
#include "lib/analysis/flame/flame.h"
#include "lib/analysis/timeline/timeline.h"
#include "lib/report/document.h"

/* A picture has colours for at most this many series, besides that of all the others. */
#define PG_PICTURE_SERIES 7

struct PgTimelinePicture {
    const PgTimeline *by_program;
    const PgTimeline *by_cgroup; /* It is NULL if the run has no cgroups to tell apart. */
    const char *titles[PG_LEVEL_COUNT];
    uint64_t origin_ns; /* Times are counted from this moment, which is the start of the run. */
    /* The spans of these findings are marked. The first has the card with the number 1. */
    const PgFinding *const *findings;
    guint finding_count;
};

struct PgFlamePicture {
    const PgFlame *root;
    PgValue note;       /* This says how to read the tree. */
    const char *unit;   /* This is what the weights count, such as "faults". */
    gboolean is_change; /* The tree is that of two runs. */
};
