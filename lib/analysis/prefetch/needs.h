/* Which parts of which files the runs needed, and in what order. A prefetch plan is made of it. */
#pragma once

#include "lib/analysis/pass.h"
#include "lib/base/plan.h"

typedef struct PgNeeds PgNeeds;

typedef struct {
    gboolean omits_times; /* The plan knows files by their sizes alone. */
    gboolean is_exact;    /* It has only the needed blocks, and none that make reading faster. */
} PgFetchStyle;

/* What the runs could not tell, so that their plan has too much or too little. */
typedef struct {
    guint whole_file_count; /* No run knew the pages of this many, so all of each counts. */
    uint64_t whole_bytes;
    /* This many files had an older version in some run, whose ranges are dropped. */
    guint replaced_count;
    /* This says why some run missed uses of files, or is NULL. The union owns it. */
    const char *gap;
} PgNeedsDoubts;

/* Returns a new, empty union of runs. */
PgNeeds *pg_needs_new(void);
void pg_needs_free(PgNeeds *needs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgNeeds, pg_needs_free)

/* The result of this analysis is the PgNeeds of one run, which is to be added to a union. */
extern const PgAnalysis pg_needs_analysis;

/*
 * Adds a run to the union `all`, which copies what it keeps. It fails if the runs need more than a
 * plan can hold.
 */
gboolean pg_needs_unite(PgNeeds *all, PgNeeds *run, GError **error);

/* Fills an empty plan from a union. */
PgNeedsDoubts pg_needs_make_plan(const PgNeeds *all, PgFetchStyle style, PgFetchPlan *plan);
