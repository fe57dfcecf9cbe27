/* The most memory that a run's areas take together at one moment, without and with huge pages. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* What `pagein huge run` can cover. Each group is one choice for the whole tree of processes. */
typedef enum {
    PG_GROUP_HEAP,
    PG_GROUP_ANON,
    PG_GROUP_SHARED,
    PG_GROUP_TEXT,
    PG_GROUP_COUNT
} PgHugeGroup;

/* A set of groups, with the bit `1 << group` for each. */
typedef unsigned PgHugeGroups;

typedef struct {
    uint64_t used_bytes;      /* the memory that is taken with small pages */
    uint64_t predicted_bytes; /* the memory that would be taken with huge pages */
    uint64_t refilled_bytes; /* memory that the program gave back and khugepaged would fill again */
} PgHugeLoad;

/* The totals start as all zeroes. */
typedef struct {
    uint64_t clock; /* counts the changes, and so puts them in order */
    PgHugeLoad now[PG_GROUP_COUNT];
    /* The peak of each set of groups, up to the latest decrease. */
    PgHugeLoad peaks[1 << PG_GROUP_COUNT];
    gboolean has_grown; /* A figure has risen since `peaks` was brought up to date. */
} PgHugeTotals;

/* Replaces what one area of the group took by what it takes now. */
void pg_huge_totals_change(PgHugeTotals *totals, PgHugeGroup group, PgHugeLoad before,
                           PgHugeLoad after);

/* Returns the peak of a set of groups. Its figures may have peaked at different moments. */
PgHugeLoad pg_huge_totals_peak(const PgHugeTotals *totals, PgHugeGroups groups);
