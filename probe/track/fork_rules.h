/* The ranges that a process has kept from its children with madvise(). */
#pragma once

#include "lib/symbols/address_space.h"

/* Each space has a region for each range, and is NULL until there is one. Start with all zeroes. */
typedef struct {
    PgAddressSpace *omitted; /* MADV_DONTFORK: a child does not have the addresses */
    PgAddressSpace *wiped;   /* MADV_WIPEONFORK: a child has the addresses, but no pages */
} ProbeForkRules;

void probe_fork_rules_clear(ProbeForkRules *rules);

/* `advice` is one of those two, or MADV_DOFORK or MADV_KEEPONFORK, which undo them. */
void probe_fork_rules_advise(ProbeForkRules *rules, uint64_t start, uint64_t size_bytes,
                             int advice);

/* Call it for a range that was unmapped, or mapped anew. */
void probe_fork_rules_drop(ProbeForkRules *rules, uint64_t start, uint64_t size_bytes);

/* Gives the range that mremap() returned the rules of the mapping that it was made from. */
void probe_fork_rules_move(ProbeForkRules *rules, uint64_t start, uint64_t size_bytes,
                           uint64_t new_start, uint64_t new_size_bytes);
