/* What the newest model has forgotten of each process: its counts over time, and when it mapped
 * what. */
#pragma once

#include "lib/model/model.h"

typedef enum {
    TALLY_PAGE_INS, /* so far: faults, or first touches */
    TALLY_MAJORS,
    TALLY_SWAP_INS,
    TALLY_SWAP_OUTS,
    TALLY_RESIDENT, /* now: pages that are resident, or touched */
    TALLY_SWAPPED,
    TALLY_COUNT
} Tally;

typedef struct {
    uint64_t time_ns;
    uint64_t tallies[TALLY_COUNT];
} Sample;

typedef struct Ledger Ledger;

/* `head` is the model whose items the ledger is given, and must outlive it. */
Ledger *ledger_new(const PgModel *head);
void ledger_free(Ledger *ledger);

/* Returns the observer through which the ledger follows the replay into `head`. */
PgObserver ledger_observer(Ledger *ledger);

/* Returns the number of items that it has seen. */
uint64_t ledger_position(const Ledger *ledger);

/* Every Sample of a process, by time: the last of each slice of the run. NULL if it has none. */
const GArray *ledger_samples(const Ledger *ledger, uint32_t space);

/* The last sample up to a time, or zeroes. */
Sample ledger_sample(const Ledger *ledger, uint32_t space, uint64_t time_ns);

/* The last fault at which the processes had about their most pages; 0 if they still have a
 * good part of them. */
uint64_t ledger_fullest_time_ns(const Ledger *ledger);

/* The mapping in which an address lay when the item at `position` happened, or NULL. */
const PgMapping *ledger_mapping(const Ledger *ledger, uint32_t space, uint64_t address,
                                uint64_t position);
