/* The kernel's counts of a process's pages. It adds up what each CPU has counted only now and then.
 */
#pragma once

#include "probe/ebpf/bpf/common.h"

enum {
    MM_FILEPAGES,
    MM_ANONPAGES,
    MM_SWAPENTS,
    MM_SHMEMPAGES,
};

/* `kind` must be a constant. */
#define PAGES_OF_KIND(mm, kind)                                                                    \
    (int64_t) read_word((uint64_t)(mm) +                                                           \
                        (bpf_core_field_exists(struct mm_struct___6_1, rss_stat.count)             \
                             ? bpf_core_field_offset(struct mm_struct___6_1, rss_stat.count[kind]) \
                             : bpf_core_field_offset(struct mm_struct, rss_stat[kind].count)))

static __always_inline uint64_t resident_pages(struct mm_struct *mm)
{
    int64_t count = PAGES_OF_KIND(mm, MM_FILEPAGES) + PAGES_OF_KIND(mm, MM_ANONPAGES) +
                    PAGES_OF_KIND(mm, MM_SHMEMPAGES);
    return count > 0 ? count : 0;
}

/* Returns the private anonymous memory, whether it is resident or in swap. */
static __always_inline uint64_t anonymous_pages(struct mm_struct *mm)
{
    int64_t count = PAGES_OF_KIND(mm, MM_ANONPAGES) + PAGES_OF_KIND(mm, MM_SWAPENTS);
    return count > 0 ? count : 0;
}
