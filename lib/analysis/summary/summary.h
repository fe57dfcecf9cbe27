/*
 * Who paged, where and because of which code. A summary is fed a run item by item, and can be
 * asked for rows at any moment in between. Valgrind's own pages count nowhere.
 */
#pragma once

#include "lib/analysis/pass.h"
#include "lib/recording/counts.h"

/* Bucket n holds latencies from 2^n up to 2^(n + 1) ns. The last holds all longer ones too. */
#define PG_LATENCY_BUCKETS 36

typedef enum {
    PG_VIEW_PROCESS,  /* `name` is the program's name. */
    PG_VIEW_FILE,     /* `file` is a path, or a name such as [heap], [stack] or [anon]. */
    PG_VIEW_MAPPING,  /* `file` is the mapping's path, or a name such as [heap]. */
    PG_VIEW_FUNCTION, /* `name` is the function in `file` that touched or faulted. */
    PG_VIEW_STACK,    /* `frames` is the stack. `name` and `file` repeat its first frame. */
    PG_VIEW_VARIABLE, /* `name` is the variable in `file` that was accessed, or else its section. */
    PG_VIEW_SECTION,  /* `name` is a section of `file`. */
    /* The page is at `offset` in `file`. `name` is the lowest function that ran there. */
    PG_VIEW_CODE_PAGE,
    PG_VIEW_REFAULT, /* A page was evicted and needed again. `name` last needed it. */
    PG_VIEW_CGROUP,  /* `name` is the cgroup that a process was in when its event came. */
    PG_VIEW_CAUSE,   /* `cause` is why the faults happened, and `name` is its name. */
    PG_VIEW_TITLE,   /* `name` is the title that a process had when its event came. */
    PG_VIEW_THREAD,  /* `name` is the name that a thread had, and `file` is its program's name. */
    PG_VIEW_COUNT
} PgView;

/* A field that means nothing in a view is 0. A string is NULL if it is not known. */
typedef struct {
    const char *name;
    const char *file;
    uint32_t space; /* `space` and `pid` are set in a row that belongs to one process. */
    uint32_t pid;
    uint64_t address;
    uint64_t size_bytes; /* the size of a mapping */
    uint32_t protection; /* the protection of a mapping */
    gboolean has_offset;
    uint64_t offset;

    /* Pages touched or faulted on. A page of a file counts once in the file's row. */
    uint64_t pages;
    uint64_t filled_pages; /* `pages`, plus the rest of each huge page, fault-around and the like */
    uint64_t mapped_pages; /* pages mapped at any time of the run; 0 if the run does not say */
    uint64_t code_pages;   /* pages on which some code ran */
    uint64_t executed_bytes;
    uint64_t instructions;        /* all that a process ran, in the whole run */
    uint64_t cached_pages;        /* pages that a process brought into the page cache */
    uint64_t peak_resident_bytes; /* the most that a process of a counted run had in the span */
    /*
     * The row is that of a place in a counted run. It lacks its minor faults and its swap-outs,
     * which are in the row PG_COUNTED_NAME.
     */
    gboolean lacks_counted;
    /* A row that several short-lived processes share has their number, and one of their spaces. */
    uint32_t process_count;
    gboolean has_mixed_ends; /* Those processes did not all end in the same way. */
    PgCounts counts;
    Pagein__Cause cause;

    Pagein__StackEnd stack_end;
    uint32_t depth;
    const PgStackFrame *const *frames; /* innermost first */
    /* This has a stack's faults for each Pagein__Cause. It is NULL if the run holds no causes. */
    const uint64_t *cause_faults;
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
    size_t max_rows;           /* It is 0 for all rows. */
    const PgFilter *processes; /* It may narrow the choice of processes that the pass made. */
    /* If this is not 0, only this process has rows, and no time is spent on the others. */
    uint32_t space;
} PgQuery;

/*
 * A PgRows owns all that its rows point to, so it can outlive the summary or go to another thread.
 */
typedef struct {
    GArray *rows;        /* PgRow */
    size_t row_count;    /* how many rows there were before `max_rows` cut them */
    size_t trifle_count; /* how many of those pg_summary_highlights() knows to round to nothing */
    PgRow total;         /* the sums over all rows, including those that were cut */
    GStringChunk *strings;
    GPtrArray *stacks;  /* These are the arrays that rows of stacks point to. */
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
    uint64_t new_pages; /* how many of `pages` were touched for the first time */
} PgInterval;

typedef struct {
    uint64_t minor[PG_LATENCY_BUCKETS];
    uint64_t major[PG_LATENCY_BUCKETS];
} PgLatencies;

/* The numbers of faults, by how their stacks end. A fault that has no stack is in none of them. */
typedef struct {
    uint64_t counts[PG_STACK_END_COUNT];
} PgStackEnds;

typedef struct PgSummary PgSummary;

/* The result of this analysis is a PgSummary. */
extern const PgAnalysis pg_summary_analysis;

/*
 * Returns new rows that answer a query. The time that it takes grows with the view's rows and
 * pages, not with the run's events.
 */
PgRows *pg_summary_rows(PgSummary *summary, const PgQuery *query);
void pg_rows_free(PgRows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgRows, pg_rows_free)

/*
 * Returns the rows of a view that are worth a reader's glance, in the query's order. They are the
 * `max_rows` that are largest in any of their figures, less those that round to nothing in all of
 * them. Short-lived processes of one name share a row.
 */
PgRows *pg_summary_highlights(PgSummary *summary, const PgQuery *query);

/*
 * Returns a new array of PgInterval, by process and then by time. It is empty for a run without
 * intervals. `processes` may narrow the choice of processes that the pass made, or be NULL.
 */
GArray *pg_summary_intervals(const PgSummary *summary, const PgFilter *processes);

/* Returns the latencies of the faults that are whole. */
PgLatencies pg_summary_latencies(const PgSummary *summary, const PgFilter *processes);
PgStackEnds pg_summary_stack_ends(const PgSummary *summary);

/* Tells whether any function or stack that was counted has generated code without a name. */
gboolean pg_summary_has_unnamed_generated_code(const PgSummary *summary);

/*
 * Counts the faults that system calls took without a trap, and that are in no row. Returns FALSE if
 * the run has no such count, or if the filter chooses by what is not known of those faults.
 */
gboolean pg_summary_untrapped_faults(const PgSummary *summary, uint64_t *count);
