#include "probe/track/fork_rules.h"

void probe_fork_rules_clear(ProbeForkRules *rules)
{
    g_clear_pointer(&rules->omitted, pg_address_space_free);
    g_clear_pointer(&rules->wiped, pg_address_space_free);
}

static void set_range(PgAddressSpace **ranges, uint64_t start, uint64_t size_bytes, gboolean is_set)
{
    if (is_set && !*ranges)
        *ranges = pg_address_space_new(FALSE);
    if (is_set)
        pg_address_space_map(*ranges, &(PgMapping){.start = start, .size_bytes = size_bytes});
    else if (*ranges)
        pg_address_space_unmap(*ranges, start, size_bytes);
}

void probe_fork_rules_advise(ProbeForkRules *rules, uint64_t start, uint64_t size_bytes, int advice)
{
    if (advice == MADV_DONTFORK || advice == MADV_DOFORK)
        set_range(&rules->omitted, start, size_bytes, advice == MADV_DONTFORK);
    else
        set_range(&rules->wiped, start, size_bytes, advice == MADV_WIPEONFORK);
}

void probe_fork_rules_drop(ProbeForkRules *rules, uint64_t start, uint64_t size_bytes)
{
    set_range(&rules->omitted, start, size_bytes, FALSE);
    set_range(&rules->wiped, start, size_bytes, FALSE);
}

void probe_fork_rules_move(ProbeForkRules *rules, uint64_t start, uint64_t size_bytes,
                           uint64_t new_start, uint64_t new_size_bytes)
{
    /* mremap() takes its range from a single area of the kernel's, which has one set of rules. */
    uint64_t last = start + MAX(size_bytes, 1) - 1;
    PgAddressSpace **all[] = {&rules->omitted, &rules->wiped};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        set_range(all[i], new_start, new_size_bytes,
                  *all[i] && pg_address_space_find(*all[i], last));
}
