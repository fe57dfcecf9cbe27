/*
 * What the Memory tab shows of one moment. A report owns all that it points to, so the window can
 * read it while the replay that it came from goes on. All its strings are printable.
 */
#pragma once

#include "lib/analysis/flame/flame.h"
#include "lib/report/memory/story.h"
#include "viewer/data/listing.h"
#include "viewer/data/sheets.h"

typedef struct {
    PgAt at;
    uint64_t time_ns;   /* It is 0 unless `at` is PG_AT_CHOSEN. */
    uint64_t idle_ns;   /* If this is 0, the idle time is chosen as `pagein memory` chooses it. */
    PgAmount amount;    /* The owners, the flame graph and the listing are of this amount. */
    int listing_choice; /* It is 0 if no function's source is wanted. */
} MemoryQuestion;

/* A group of owners, with the stack of the one that has most. */
typedef struct {
    uint64_t bytes[PG_AMOUNT_COUNT];
    PgOwnerKind kind;
    guint stack_count;
    char *name;
    char *program; /* It is "" for a file. */
    char *callers; /* These are the nearest few. It is NULL if there are none. */
    char *stack;   /* This has a line for each frame, the innermost first. It may be empty. */
    /* These three lead to the source. `function` is NULL if the owner is no named code. */
    char *function;
    char *file;
    int line;
} OwnerRow;

typedef struct {
    MemoryQuestion question;
    GArray *story;       /* PgSentence */
    gboolean is_partial; /* More of the run was still to come. Whoever asked fills this in. */
    PgInstant peak;
    uint64_t time_ns;
    uint64_t idle_ns;
    /* The story tells of freed or pinned memory at this time, or it is 0. */
    uint64_t waste_time_ns;
    uint64_t bytes[PG_AMOUNT_COUNT];
    gboolean knows[PG_AMOUNT_COUNT];
    gboolean matters[PG_AMOUNT_COUNT];
    gboolean has_programs; /* The processes have more than one name. */
    GArray *owners;        /* OwnerRow, the one with most of the amount first */
    PgFlame *flame;
    PgTimeline *timeline;
    PgCurve *curve;   /* It is NULL if the run has no samples. */
    Sheets *bill;     /* It is NULL unless this is all of a cgroup. */
    Listing *listing; /* It is NULL unless one was asked for. */
} MemoryReport;

/*
 * Returns the new report of an answer that has a history. `source_names` serves the answer's model,
 * and will use debug files if a listing is asked for.
 */
MemoryReport *memory_report_new(const PgMemoryAnswer *answer, const MemoryQuestion *question,
                                PgNames *source_names);
void memory_report_free(MemoryReport *report);
