/* What a run used, in terms that do not depend on where things were loaded. A diff compares two. */
#pragma once

#include "lib/analysis/pass.h"
#include "lib/analysis/summary/summary.h"
#include "lib/model/model.h"
#include "lib/recording/counts.h"

/* Only runs of one kind can be compared. */
typedef enum {
    PG_USAGE_TOUCHES,
    PG_USAGE_TEXT, /* first touches, with no offsets, and only the functions that caused them */
    PG_USAGE_FAULTS,
    PG_USAGE_FUNCTIONS, /* a page is used if a function that ran lies on it */
} PgUsageKind;

typedef struct {
    const char *first_name; /* of the symbol that it was first used for; NULL if unknown */
    /* The set of names by which it can be known in another build: the functions that ran on it,
     * and any variable of a page or more. */
    GHashTable *names;
} PgUsagePage;

typedef struct {
    const char *path; /* or [heap], [stack], [anon] and the like */
    const PgFile *file;
    uint64_t page_count; /* those that were touched or faulted on */
    uint64_t size_bytes; /* of those, and of the pages that the kernel mapped along with them */
    GHashTable *pages;   /* PgUsagePage, by offset; empty unless it is a file */
    GHashTable *names;   /* the names of all its pages */
    /* For the name of each function that ran, the heap and anonymous pages that it brought in. */
    GHashTable *functions;
} PgUsageFile;

typedef struct PgUsage {
    const PgModel *model;
    PgUsageKind kind;
    GHashTable *files;          /* PgUsageFile, by path */
    const PgUsageFile *program; /* the first that ran and is no library; may be NULL */
    uint64_t page_count;
    uint64_t size_bytes;
    PgCounts counts;

    PgSummary *summary;
    PgNames *names;
    GHashTable *names_by_symbol;
} PgUsage;

/* Its result is a PgUsage. Names are readable, and lack the suffixes that change at each link. */
extern const PgAnalysis pg_usage_analysis;
