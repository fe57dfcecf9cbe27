/* What a run used, in terms that do not depend on where things were loaded. A diff compares two. */
#pragma once

#include "model/model.h"
#include "stream/facts.h"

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
    uint64_t minor_faults;
    uint64_t major_faults;

    struct PgSummary *summary;
    struct PgNames *names;
    GHashTable *names_by_symbol;
} PgUsage;

/* A run must hold one of these to have a usage. */
#define PG_FACTS_OF_USAGE (PG_FACTS_OF_PAGES | PG_FACT(FUNCTION_STARTS))

/* Borrows `model`. Names are readable, and lack the suffixes that change from link to link. */
PgUsage *pg_usage_new(const PgModel *model);
void pg_usage_free(PgUsage *usage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgUsage, pg_usage_free)

/* Fits PgObserver, with a PgUsage as its data. */
void pg_usage_add(const PgModel *model, const PgItem *item, void *data);

/* Fills in the counts, once, after the last item. */
void pg_usage_finish(PgUsage *usage);
