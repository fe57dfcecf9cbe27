/* The ranges that a process has kept from its children with madvise(). */
#pragma once

#include "lib/symbols/address_space.h"

/*
 * Each of these address spaces has a region for each range, and is NULL until it gets its first.
 * Start with a struct of all zeroes.
 */
typedef struct {
    PgAddressSpace *omitted; /* MADV_DONTFORK: a child does not have the addresses */
    PgAddressSpace *wiped;   /* MADV_WIPEONFORK: a child has the addresses, but no pages */
} ProbeForkRules;

void probe_fork_rules_clear(ProbeForkRules *rules);

/*
 * Follows a call of madvise(). `advice` is MADV_DONTFORK or MADV_WIPEONFORK, which set a rule, or
 * MADV_DOFORK or MADV_KEEPONFORK, which undo one.
 */
void probe_fork_rules_advise(ProbeForkRules *rules, uint64_t start, uint64_t size_bytes,
                             int advice);

/* Forgets the rules of a range. Call it when the range was unmapped, or mapped anew. */
void probe_fork_rules_drop(ProbeForkRules *rules, uint64_t start, uint64_t size_bytes);

/* Gives the range that mremap() returned the rules of the mapping that it was made from. */
void probe_fork_rules_move(ProbeForkRules *rules, uint64_t start, uint64_t size_bytes,
                           uint64_t new_start, uint64_t new_size_bytes);
