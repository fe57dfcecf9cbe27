/* What a page was like before its fault. The daemon adds the mapping, and names the cause. */
#pragma once

#include "probe/ebpf/bpf/areas.h"
#include "probe/ebpf/bpf/folios.h"
#include "probe/ebpf/bpf/page_tables.h"

enum {
    VM_UFFD_MISSING = 0x200,
    VM_UFFD_WP = 0x1000,
};

/* A fault that took this long may have been served by a handler, even if its thread never slept. */
#define HANDLED_FAULT_NS 50000

/* The huge zero page is the one huge page that belongs to no file and to no process. */
static __always_inline bool is_huge_zero_page(uint64_t entry)
{
    uint64_t frame = probe_entry_frame(entry) & -TABLE_ENTRIES;
    struct folio *folio = (void *)(state.page_array + frame * bpf_core_type_size(struct page));
    return !BPF_CORE_READ(folio, mapping);
}

/* `entry` is the page's own entry, or that of a huge page if `is_huge`. */
static __always_inline uint32_t judge_entry(uint64_t entry, bool is_huge, bool is_write)
{
    if (!entry)
        return PROBE_WAS_EMPTY;
    if (!(entry & (PROBE_ENTRY_PRESENT | PROBE_ENTRY_PROT_NONE))) {
        if (entry >> 59 == PROBE_MARKER_SWAP_TYPE)
            return is_write ? PROBE_WAS_WATCHED : PROBE_WAS_EMPTY;
        return probe_entry_swap(entry) ? PROBE_WAS_SWAPPED : PROBE_WAS_MOVING;
    }
    if (!(entry & PROBE_ENTRY_PRESENT))
        return PROBE_WAS_HIDDEN;
    if (entry & PROBE_ENTRY_WRITABLE || !is_write)
        return PROBE_WAS_USABLE;
    if (entry & PROBE_ENTRY_WATCHED)
        return PROBE_WAS_WATCHED;
    return (is_huge ? is_huge_zero_page(entry) : entry & PROBE_ENTRY_SPECIAL) ? PROBE_WAS_ZERO_PAGE
                                                                              : PROBE_WAS_READ_ONLY;
}

/* Tells whether userfaultfd passes the faults on a mapping's absent pages to a handler. */
static __always_inline bool is_filled_by_handler(struct vm_area_struct *area)
{
    uint64_t flags = BPF_CORE_READ(area, vm_flags);
    /* The bit for minor faults moves between versions, so it is told by the lack of the others. */
    return bpf_core_field_exists(struct vm_userfaultfd_ctx, ctx) &&
           BPF_CORE_READ(area, vm_userfaultfd_ctx.ctx) &&
           (flags & VM_UFFD_MISSING || !(flags & VM_UFFD_WP));
}

/*
 * Tells whether userfaultfd filled a page that was absent. Only the mapping knows, and looking that
 * up is slow, so it is done only for a fault that has waited.
 */
static __noinline uint32_t judge_slow_fault(uint64_t address)
{
    uint64_t area = find_area(as_number(bpf_get_current_task_btf()->mm), address);
    return is_filled_by_handler((struct vm_area_struct *)area) ? PROBE_WAS_WATCHED
                                                               : PROBE_WAS_EMPTY;
}
