/* What a run used, in terms that do not depend on where things were loaded. A diff compares two. */
#pragma once

#include "lib/analysis/pass.h"
#include "lib/analysis/summary/summary.h"
#include "lib/model/model.h"
#include "lib/recording/counts.h"

/* Only runs of one kind can be compared. */
typedef enum {
    PG_USAGE_TOUCHES,
    PG_USAGE_TEXT, /* first touches, with no offsets and only the functions that caused them */
    PG_USAGE_FAULTS,
    PG_USAGE_FUNCTIONS, /* a page is used if a function that ran lies on it */
} PgUsageKind;

/* These are the titles under which people see the figures of one kind of usage. */
typedef struct {
    const char *bytes;
    const char *pages;
    const char *functions;
} PgUsageWords;

const PgUsageWords *pg_usage_words(PgUsageKind kind);

typedef struct {
    /* The symbol that the page was first used for, or NULL if it is not known. */
    const char *first_name;
    /*
     * The set of names by which the page can be recognised in another build. They are the functions
     * that ran on it, and any variable on it that is at least a page in size.
     */
    GHashTable *names;
} PgUsagePage;

typedef struct {
    const char *path; /* A path, or a name such as [heap], [stack] or [anon]. */
    const PgFile *file;
    uint64_t page_count; /* pages that were touched or faulted on */
    /* The size of the used pages and of those that the kernel mapped with them. */
    uint64_t size_bytes;
    GHashTable *pages; /* PgUsagePage, by offset; empty for memory that has no file */
    GHashTable *names; /* the set of the names on all the file's pages */
    /*
     * Maps the name of each function that ran to how many heap and anonymous pages it brought in.
     */
    GHashTable *functions;
} PgUsageFile;

/* That of a counted run has only `counts` and `summary`, and no files or pages. */
typedef struct PgUsage {
    const PgModel *model;
    PgUsageKind kind;
    GHashTable *files;          /* PgUsageFile, by path */
    const PgUsageFile *program; /* The first file that ran and is not a library, or NULL. */
    uint64_t page_count;
    uint64_t size_bytes;
    PgCounts counts;

    PgSummary *summary;
    PgNames *names;
    GHashTable *names_by_symbol;
} PgUsage;

/*
 * The result of this analysis is a PgUsage. Its names are demangled, and lack the suffixes that
 * change each time a program is linked.
 */
extern const PgAnalysis pg_usage_analysis;

/* Cuts from a function's name, mangled or not, what marks it as a part or a clone of another. */
void pg_usage_cut_suffixes(char *name);
