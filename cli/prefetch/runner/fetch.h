/* Carries out the steps of a plan. */
#pragma once

#include "lib/base/plan.h"

typedef struct {
    size_t stale_count; /* This many files have changed or gone, and were skipped. */
    const PgFetchFile *first_stale;
    bool is_cut_short; /* The room ran out before the plan did. */
} CliFetched;

/*
 * Asks the kernel for the plan's ranges, in order, up to `room_bytes` of them. With `waits`, it
 * returns only once they have been read.
 */
CliFetched cli_fetch(const PgFetchPlan *plan, uint64_t room_bytes, bool waits);

/* Finds the files that have changed or gone, and reads nothing. */
CliFetched cli_fetch_check(const PgFetchPlan *plan);

/* Tells whether a few pages, from all over the plan, are in the page cache. */
bool cli_fetch_seems_warm(const PgFetchPlan *plan);
