/*
 * Splits the memory that a model has resident now among its owners. A census only reads the model,
 * so it can be taken in the middle of a replay. It takes time in proportion to the pages.
 */
#pragma once

#include "lib/analysis/filter.h"
#include "lib/analysis/memory/owners.h"

/* A page of the heap is pinned if its live blocks take at most this part of it. */
#define PG_PINNED_FRACTION 4

/*
 * Each amount is in bytes. Those from PG_AMOUNT_COLD to PG_AMOUNT_UNSAMPLED are parts of the first.
 */
typedef enum {
    PG_AMOUNT_RESIDENT,
    PG_AMOUNT_COLD,
    PG_AMOUNT_FREED,
    PG_AMOUNT_PINNED,
    PG_AMOUNT_SURVIVING, /* These are the live blocks on the pinned pages. */
    PG_AMOUNT_SHARED,    /* Several of the recorded processes map these pages. */
    PG_AMOUNT_UNSAMPLED, /* The probe could not tell whether these pages were accessed. */
    PG_AMOUNT_SWAPPED,
    PG_AMOUNT_COPIED, /* It is 0 unless pg_fork_copies_add() has filled it in. */
    PG_AMOUNT_COUNT
} PgAmount;

/* Returns the name of an amount, such as "resident". */
const char *pg_amount_name(PgAmount amount);

typedef struct {
    /* In a row of a group, this is the owner with the largest amount. */
    const PgMemoryOwner *owner;
    uint64_t bytes[PG_AMOUNT_COUNT];
    uint32_t pid;      /* It is 0 if the row stands for several processes. */
    guint owner_count; /* It is 1 unless the row is that of a group. */
} PgOwned;

typedef struct {
    const PgFilter *filter; /* Only its processes and mappings count. It may be NULL. */
    uint64_t time_ns; /* This is the present, if that is later than the model's latest item. */
    /* A page is cold once it has not been accessed for this long. 0 looks for none. */
    uint64_t idle_ns;
} PgCensusQuery;

/* A census borrows its owners from the book, and nothing from the model. */
typedef struct {
    uint64_t time_ns;
    uint64_t idle_ns;
    GArray *rows; /* PgOwned, the most resident first */
    uint64_t bytes[PG_AMOUNT_COUNT];
    /* An amount that the run cannot tell must not be shown as 0. */
    gboolean knows[PG_AMOUNT_COUNT];
    uint64_t bytes_by_kind[PG_OWNER_KIND_COUNT]; /* This is how much each kind has resident. */
    uint64_t private_bytes; /* These pages belong to no file, and lie in no shared mapping. */
    uint64_t unseen_bytes;  /* Samples have shown these pages to be resident, but no event has. */
    uint64_t library_bytes; /* The library of --heap has this much of its own, which is left out. */

    guint process_count;
    char *program;       /* This is the name of the process with the most memory, or NULL. */
    guint program_count; /* This many of the processes have that name. */
    char *allocator; /* This is the allocator of the largest process that is followed, or NULL. */
    guint unfollowed_count; /* This many processes of a run with --heap are not followed. */
    char *unfollowed;       /* This is the name of the largest of those, and `obstacle` says why. */
    char *obstacle;
    uint64_t step_count; /* This is the work that the census took, as the model counts it. */
} PgCensus;

/*
 * Returns a new census of `model`, which is the book's model, a copy, or another replay of its run.
 */
PgCensus *pg_census_take(const PgModel *model, PgOwnerBook *book, const PgCensusQuery *query);
void pg_census_free(PgCensus *census);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgCensus, pg_census_free)

/*
 * Returns a new array of PgOwned, with a row for each group of owners that has any of `amount`. The
 * one that has most comes first.
 */
GArray *pg_census_groups(const PgCensus *census, PgAmount amount);

/* Sorts an array of PgOwned, so that the row with most of `amount` comes first. */
void pg_owned_sort(GArray *rows, PgAmount amount);
