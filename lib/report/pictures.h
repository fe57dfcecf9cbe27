/*
 * What a document needs to draw a timeline or a flame graph. A picture borrows what it points to.
 */
#pragma once

#include "lib/analysis/findings/findings.h"
#include "lib/analysis/flame/flame.h"
#include "lib/analysis/timeline/timeline.h"
#include "lib/report/document.h"

/* A picture has colours for at most this many series, besides that of all the others. */
#define PG_PICTURE_SERIES 7

struct PgTimelinePicture {
    const char *heading;
    PgValue note;
    const PgTimeline *by_program; /* Its series may also be something else, such as owners. */
    const PgTimeline *by_cgroup;  /* It is NULL if the run has no cgroups to tell apart. */
    const char *titles[PG_LEVEL_COUNT];
    uint64_t origin_ns; /* Times are counted from this moment, which is the start of the run. */
    uint64_t origin_wall_ns; /* If this is set, it is that moment's date, and times are of day. */
    /* The spans of these findings are marked. The first has the card with the number 1. */
    const PgFinding *const *findings;
    guint finding_count;
    const char *moment; /* Unless this is NULL, a line at `moment_ns` has it as its label. */
    uint64_t moment_ns;
};

typedef struct {
    const PgFlame *root;
    PgValue note;      /* This says how to read the tree. */
    const char *unit;  /* This follows a weight, as "faults" follows a count and "cold" a size. */
    const char *title; /* The reader chooses by this among several trees. It may be NULL. */
} PgFlameTree;

typedef enum {
    PG_WEIGHS_EVENTS,
    PG_WEIGHS_CHANGE, /* The tree has the events of two runs. */
    PG_WEIGHS_BYTES,
} PgFlameWeights;

/* The reader sees one of the trees at a time, and the first to begin with. */
struct PgFlamePicture {
    const char *heading;
    const PgFlameTree *trees;
    guint tree_count;
    PgFlameWeights weights;
};
