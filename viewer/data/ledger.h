/*
 * What the newest model has forgotten of each process: its counts over time, and when it mapped
 * what.
 */
#pragma once

#include "lib/analysis/pass.h"

typedef enum {
    TALLY_PAGE_INS, /* This counts the faults, or the first touches, so far. */
    TALLY_MAJORS,
    TALLY_SWAP_INS,
    TALLY_SWAP_OUTS,
    TALLY_WAITED_NS,
    TALLY_READ_PAGES, /* This counts the pages that the process has brought into the page cache. */
    TALLY_RESIDENT,   /* This counts the pages that are resident, or touched, now. */
    TALLY_SWAPPED,
    TALLY_COUNT
} Tally;

typedef struct {
    uint64_t time_ns;
    uint64_t tallies[TALLY_COUNT];
} Sample;

typedef struct Ledger Ledger;

/* The result of this analysis is a Ledger. It must see every item, so its pass has no filter. */
extern const PgAnalysis ledger_analysis;

/* Returns the number of items that the ledger has seen. */
uint64_t ledger_position(const Ledger *ledger);

/*
 * Returns every Sample of a process in order of time, or NULL if it has none. The ledger owns the
 * array, and keeps in it only the last sample of each slice of the run.
 */
const GArray *ledger_samples(const Ledger *ledger, uint32_t space);

/* Returns a process's last sample up to a time, or all zeroes if there is none. */
Sample ledger_sample(const Ledger *ledger, uint32_t space, uint64_t time_ns);

/*
 * Returns the time of the last fault at which the processes had nearly as many pages as they ever
 * had. Returns 0 if they still have at least an eighth of that many.
 */
uint64_t ledger_fullest_time_ns(const Ledger *ledger);

/* Returns the mapping in which an address lay when the item at `position` happened, or NULL. */
const PgMapping *ledger_mapping(const Ledger *ledger, uint32_t space, uint64_t address,
                                uint64_t position);
