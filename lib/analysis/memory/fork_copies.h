/* Counts the pages that writes have copied after a fork: whose they were, and which code wrote. */
#pragma once

#include "lib/analysis/memory/census.h"

typedef struct {
    const PgMemoryOwner *owner;
    const PgMemoryOwner *copier;
    uint32_t pid; /* It is 0 if several processes made the copies. */
    uint64_t size_bytes;
} PgForkCopy;

typedef struct PgForkCopies PgForkCopies;

/* The result borrows `book`. */
PgForkCopies *pg_fork_copies_new(PgOwnerBook *book);
void pg_fork_copies_free(PgForkCopies *copies);

void pg_fork_copies_observe(PgForkCopies *copies, const PgStep *step);

/* Returns the entry that the latest counted copy was added to. It lasts as long as `copies`. */
const PgForkCopy *pg_fork_copies_latest(const PgForkCopies *copies);

/* Returns a new array of the PgForkCopy so far, the largest first. */
GArray *pg_fork_copies_list(const PgForkCopies *copies);

/* Gives a census the PG_AMOUNT_COPIED of such an array, with new rows for owners that it lacks. */
void pg_fork_copies_add(const GArray *list, PgCensus *census);
