/*
 * Who paged, where and because of which code. A summary is fed a run item by item, and can be
 * asked for rows at any moment in between. Valgrind's own pages count nowhere.
 */
#pragma once

#include "lib/analysis/pass.h"
#include "lib/recording/counts.h"

/* Latency bucket n holds those from 2^n up to 2^(n + 1) ns; the last holds all longer ones too. */
#define PG_LATENCY_BUCKETS 36

typedef enum {
    PG_VIEW_PROCESS,   /* `name` is the program's */
    PG_VIEW_FILE,      /* `file` is a path, or [heap], [stack], [anon] and the like */
    PG_VIEW_MAPPING,   /* `file` likewise */
    PG_VIEW_FUNCTION,  /* `name` in `file`: the code that touched or faulted */
    PG_VIEW_STACK,     /* `frames`, of which the first is also `name` and `file` */
    PG_VIEW_VARIABLE,  /* `name` in `file`: the variable that was accessed, or else its section */
    PG_VIEW_SECTION,   /* `name` in `file` */
    PG_VIEW_CODE_PAGE, /* `offset` in `file`; `name` is the lowest function that ran there */
    PG_VIEW_REFAULT,   /* a page that was evicted and needed again; `name` last needed it */
    PG_VIEW_COUNT
} PgView;

/* A field that means nothing in a view is 0. A string is NULL if it is not known. */
typedef struct {
    const char *name;
    const char *file;
    uint32_t space; /* with `pid`, of a row that belongs to one process */
    uint32_t pid;
    uint64_t address;
    uint64_t size_bytes; /* of a mapping */
    uint32_t protection; /* likewise */
    gboolean has_offset;
    uint64_t offset;

    uint64_t pages;        /* touched or faulted on; a page of a file counts once in its row */
    uint64_t filled_pages; /* those, and the rest of each huge page, fault-around and the like */
    uint64_t mapped_pages; /* at any time of the run; 0 if the run does not say */
    uint64_t code_pages;   /* on which some code first ran */
    uint64_t executed_bytes;
    PgCounts counts;

    uint32_t depth;
    const PgStackFrame *const *frames; /* innermost first */
} PgRow;

typedef enum {
    PG_ORDER_ACTIVITY, /* most faults, pages or touches first */
    PG_ORDER_LATENCY,
    PG_ORDER_REFAULTS,
    PG_ORDER_PLACE, /* by process, address, file and offset */
} PgOrder;

typedef struct {
    PgView view;
    PgOrder order;
    size_t max_rows;           /* 0: all */
    const PgFilter *processes; /* It may narrow the choice of processes that the pass made. */
    uint32_t space;            /* only this process, which takes no time for the others; 0: any */
} PgQuery;

/* Owns all that its rows point to, so it can outlive the summary or pass to another thread. */
typedef struct {
    GArray *rows;     /* PgRow */
    size_t row_count; /* before `max_rows` cut them */
    PgRow total;      /* the sums of them all */
    GStringChunk *strings;
    GPtrArray *stacks;
    GHashTable *frames; /* The copy of each frame, by the original. */
} PgRows;

/* One point of a process's working-set curve. */
typedef struct {
    uint32_t space;
    uint64_t start_instructions;
    uint64_t end_instructions;
    uint64_t start_time_ns;
    uint64_t end_time_ns;
    uint64_t pages;
    uint64_t new_pages; /* those of them that were touched for the first time */
} PgInterval;

typedef struct {
    uint64_t minor[PG_LATENCY_BUCKETS];
    uint64_t major[PG_LATENCY_BUCKETS];
} PgLatencies;

typedef struct PgSummary PgSummary;

/* Its result is a PgSummary. */
extern const PgAnalysis pg_summary_analysis;

/* Takes time in proportion to the view's rows and pages, not to the events. */
PgRows *pg_summary_rows(PgSummary *summary, const PgQuery *query);
void pg_rows_free(PgRows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgRows, pg_rows_free)

/* PgInterval, by process and then time; empty for a run without intervals. `processes` is as in
 * PgQuery. */
GArray *pg_summary_intervals(const PgSummary *summary, const PgFilter *processes);

PgLatencies pg_summary_latencies(const PgSummary *summary, const PgFilter *processes);
