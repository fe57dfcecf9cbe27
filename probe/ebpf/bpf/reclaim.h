/* What the kernel does to pages behind a process's back: evicting, swapping and moving them. */
#pragma once

#include "probe/ebpf/bpf/folios.h"
#include "probe/ebpf/bpf/page_tables.h"
#include "probe/ebpf/bpf/stalls.h"

enum {
    SYS_MADVISE = 28,
    SYS_PROCESS_MADVISE = 440,
    SCAN_SUCCEED = 1,
    CLUSTER_SLOTS = 512,
    CLUSTER_SLOTS_WITHOUT_HUGE_PAGES = 256,
};

typedef struct {
    uint32_t thread;
    uint32_t reason;        /* ProbeReason */
    uint32_t latest_reason; /* Unlike `reason`, it stays when the reclaim is over. */
    uint64_t killed_task;

    /* These three describe what was mapped when try_to_unmap_one() was entered. */
    uint64_t start;
    uint64_t first_frame;
    uint32_t count;

    /* These three describe what shmem_writepage() is about to write. */
    uint64_t shared_frame;
    ProbeInode shared_file;
    uint64_t shared_file_page;

    uint64_t collapsing_address; /* Without fentry, this is only a guess; see moving.h. */
    uint32_t collapsing_order;   /* 0 on kernels that collapse only into the largest size */
} Reclaim;

THREAD_SLOT_MAP(reclaims, Reclaim);

static __always_inline Reclaim *current_reclaim(void)
{
    uint32_t thread = bpf_get_current_pid_tgid();
    Reclaim *reclaim = thread_slot(&reclaims, thread);
    if (reclaim && reclaim->thread != thread)
        *reclaim = (Reclaim){.thread = thread};
    return reclaim;
}

static __always_inline void set_reason(ProbeReason reason)
{
    Reclaim *reclaim = current_reclaim();
    if (reclaim) {
        reclaim->reason = reason;
        reclaim->latest_reason = reason ?: reclaim->latest_reason;
    }
}

GATED_PROGRAM("raw_tp", direct_reclaim_began)
{
    set_reason(PROBE_REASON_DIRECT_RECLAIM);
    begin_stall(bpf_get_current_task_btf(), PROBE_STALL_RECLAIM);
    return 0;
}

GATED_PROGRAM("raw_tp", direct_reclaim_ended)
{
    set_reason(PROBE_REASON_UNKNOWN);
    end_stall(bpf_get_current_task_btf(), PROBE_STALL_RECLAIM);
    return 0;
}

GATED_PROGRAM("raw_tp", cgroup_reclaim_began)
{
    set_reason(PROBE_REASON_CGROUP_LIMIT);
    begin_stall(bpf_get_current_task_btf(), PROBE_STALL_CGROUP_RECLAIM);
    return 0;
}

GATED_PROGRAM("raw_tp", cgroup_reclaim_ended)
{
    set_reason(PROBE_REASON_UNKNOWN);
    end_cgroup_reclaim(bpf_get_current_task_btf());
    return 0;
}

static __always_inline ProbeReason reclaim_reason(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (task->flags & PF_KSWAPD)
        return PROBE_REASON_KSWAPD;
    Reclaim *reclaim = current_reclaim();
    if (reclaim && reclaim->reason)
        return reclaim->reason;
    int64_t call = call_of(task);
    return call == SYS_MADVISE || call == SYS_PROCESS_MADVISE ? PROBE_REASON_MADVISE
                                                              : PROBE_REASON_UNKNOWN;
}

/* ---- Unmapping ---- */

typedef struct {
    uint64_t pgd;
    uint64_t start;
    uint64_t folio_frame;
    uint64_t folio_count;
    Reclaim *found;
} Search;

static long search_page(uint32_t index, Search *search)
{
    uint64_t address = search->start + index * PAGE_BYTES;
    uint64_t frame = probe_entry_frame(entry_at(search->pgd, address));
    if (frame - search->folio_frame >= search->folio_count)
        return 0;
    Reclaim *found = search->found;
    if (!found->count) {
        found->start = address;
        found->first_frame = frame;
    }
    found->count = frame - found->first_frame + 1;
    return 0;
}

/* The kernel tries each mapping that could hold the folio, so first see whether this one does. */
GATED_PROGRAM("fentry", unmap_entered)
{
    uint64_t folio = argument(arguments, 0);
    struct mm_struct *mm = BPF_CORE_READ((struct vm_area_struct *)argument(arguments, 1), vm_mm);
    Reclaim *reclaim = current_reclaim();
    if (!reclaim)
        return 0;
    reclaim->count = 0;
    if (!is_followed(pid_of_memory(mm)))
        return 0;
    Search search = {(uint64_t)BPF_CORE_READ(mm, pgd), argument(arguments, 2), frame_of(folio),
                     page_count_of(folio), reclaim};
    bpf_loop(search.folio_count, search_page, &search, 0);
    if (reclaim->count)
        set_wanted(search.folio_frame, search.folio_count, true);
    return 0;
}

GATED_PROGRAM("fexit", unmap_done)
{
    Reclaim *reclaim = current_reclaim();
    if (!reclaim || !reclaim->count)
        return 0;
    struct mm_struct *mm = BPF_CORE_READ((struct vm_area_struct *)argument(arguments, 1), vm_mm);
    struct inode *inode = inode_of(argument(arguments, 0));
    Scan *scan = begin_scan(pid_of_memory(mm), (uint64_t)BPF_CORE_READ(mm, pgd), reclaim->start);
    if (!scan)
        return 0;
    scan->first_frame = reclaim->first_frame;
    scan->run.reason = reclaim_reason();
    scan->run.shared_memory = inode && BPF_CORE_READ(inode, i_sb, s_magic) == TMPFS_MAGIC;
    scan_pages(scan, reclaim->count);
    return 0;
}

/* ---- Swap ---- */

/* Remember the folio's file now, because the folio has left it by the time of the write. */
GATED_PROGRAM("fentry", shared_write_entered)
{
    uint64_t folio = argument(arguments, state.shared_write_argument);
    Reclaim *reclaim = current_reclaim();
    if (reclaim) {
        reclaim->shared_frame = frame_of(folio);
        reclaim->shared_file = identify(inode_of(folio));
        reclaim->shared_file_page = BPF_CORE_READ((struct folio *)folio, index);
    }
    return 0;
}

/* Returns the pid of a process that may map an anonymous folio, or 0 for shared memory. */
static __always_inline uint32_t owner_of(uint64_t folio)
{
    struct anon_vma *family = (struct anon_vma *)(mapping_of(folio) & ~UINT64_C(3));
    uint64_t node = (uint64_t)BPF_CORE_READ(family, rb_root.rb_leftmost);
    struct anon_vma_chain *link = (void *)(node - bpf_core_field_offset(struct anon_vma_chain, rb));
    return mapping_of(folio) & 1 && node ? pid_of_memory(BPF_CORE_READ(link, vma, vm_mm)) : 0;
}

/*
 * A run with --light has no frames by which a reader could find whose page is written, so the write
 * stands for the swap-out, unless that was seen as the page left its page table.
 */
static __always_inline int send_write_as_swap_out(uint64_t folio)
{
    ProbePages pages = pages_of(PROBE_SWAP_OUT, folio);
    if (!is_in_swap_cache(folio) || (mapping_of(folio) & 1 && settings.sees_unmapping))
        return 0;
    pages.head.pid = owner_of(folio);
    if (pages.head.pid ? !is_followed(pages.head.pid) : !is_wanted(pages.frame, pages.count))
        return 0;
    pages.swap = swap_of(folio);
    pages.reason = reclaim_reason();
    send_pages(&pages);
    return 0;
}

static __always_inline int send_swap_write(uint64_t folio)
{
    if (settings.is_light)
        return send_write_as_swap_out(folio);
    ProbePages pages = pages_of(PROBE_SWAP_WRITE, folio);
    if (!is_in_swap_cache(folio) || !is_wanted(pages.frame, pages.count))
        return 0;
    pages.swap = swap_of(folio);
    pages.reason = reclaim_reason();
    Reclaim *reclaim = current_reclaim();
    if (reclaim && reclaim->shared_frame == pages.frame &&
        !BPF_CORE_READ((struct folio *)folio, mapping)) {
        pages.shared_memory = true;
        pages.file = reclaim->shared_file;
        pages.file_page = reclaim->shared_file_page;
    }
    send_pages(&pages);
    return 0;
}

GATED_PROGRAM("fentry", swap_write_entered)
{
    return send_swap_write(argument(arguments, state.swap_write_argument));
}

GATED_PROGRAM("raw_tp", folio_written)
{
    return send_swap_write(arguments[0]);
}

GATED_PROGRAM("fentry", swap_read_entered)
{
    uint64_t folio = argument(arguments, state.swap_read_argument);
    ProbePages pages = pages_of(PROBE_SWAP_READ, folio);
    if (!is_followed(pid_of_typed(bpf_get_current_task_btf())))
        return 0;
    pages.swap = swap_of(folio);
    set_wanted(pages.frame, pages.count, true);
    send_pages(&pages);
    return 0;
}

/* A swapped page keeps its frame until this point, and until then can be had back without I/O. */
SEC("fentry")
int folio_evicted(uint64_t *arguments)
{
    uint64_t folio = argument(arguments, 0);
    ProbePages pages = pages_of(PROBE_FRAME_FREE, folio);
    if (is_in_swap_cache(folio) && is_wanted(pages.frame, pages.count)) {
        pages.reason = reclaim_reason();
        send_pages(&pages);
    }
    return 0;
}

static __always_inline int send_free_slots(uint64_t swap, uint32_t count)
{
    ProbePages pages;
    __builtin_memset(&pages, 0, sizeof pages);
    pages.head.type = PROBE_SLOT_FREE;
    pages.swap = swap;
    pages.count = count;
    send_pages(&pages);
    return 0;
}

/* Up to Linux 6.17, the kernel names a type, and the first and the last slot. */
SEC("fentry")
int slot_range_freed(uint64_t *arguments)
{
    uint64_t type = (uint32_t)argument(arguments, 0), first = argument(arguments, 1);
    return send_free_slots((type + 1) << PROBE_SWAP_SHIFT | first,
                           argument(arguments, 2) - first + 1);
}

/* Linux 6.18 names an entry and a count. */
SEC("fentry")
int slot_entries_freed(uint64_t *arguments)
{
    return send_free_slots(swap_of_entry(argument(arguments, 0)), argument(arguments, 1));
}

/* Later kernels name a device, one of its clusters, the first slot within that, and a count. */
SEC("fentry")
int cluster_slots_freed(uint64_t *arguments)
{
    struct swap_info_struct *device = (struct swap_info_struct *)argument(arguments, 0);
    uint64_t cluster = (argument(arguments, 1) - (uint64_t)BPF_CORE_READ(device, cluster_info)) /
                       bpf_core_type_size(struct swap_cluster_info);
    uint64_t first = cluster * (bpf_core_enum_value_exists(enum vm_event_item, THP_SWPOUT)
                                    ? CLUSTER_SLOTS
                                    : CLUSTER_SLOTS_WITHOUT_HUGE_PAGES) +
                     (uint32_t)argument(arguments, 2);
    uint64_t type = BPF_CORE_READ(device, type);
    return send_free_slots((type + 1) << PROBE_SWAP_SHIFT | first, argument(arguments, 3));
}

/* /proc/swaps does not show a device's type, and skips the types that are not in use. */
SEC("fentry")
int swap_listed(uint64_t *arguments)
{
    struct swap_info_struct *device = (struct swap_info_struct *)argument(arguments, 1);
    if ((uint64_t)device > PAGE_BYTES &&
        pid_of_typed(bpf_get_current_task_btf()) == settings.own_pid)
        state.swap_line_types[state.swap_line_count++ % PROBE_SWAP_TYPES] =
            BPF_CORE_READ(device, type);
    return 0;
}

/*
 * Without fentry, the daemon runs this with the address of the kernel's `swap_info` and a type. It
 * returns whether that type is in use.
 */
SEC("raw_tp")
int has_swap_type(uint64_t *arguments)
{
    const unsigned long used = 1; /* SWP_USED */
    uint64_t type = arguments[1];
    struct swap_info_struct *device = NULL;
    bpf_probe_read_kernel(&device, sizeof(uint64_t), (uint64_t *)arguments[0] + type);
    return (BPF_CORE_READ(device, flags) & used) && (uint64_t)BPF_CORE_READ(device, type) == type;
}

/* ---- Moving ---- */

GATED_PROGRAM("fentry", folio_migrated)
{
    ProbePages pages = pages_of(PROBE_MIGRATE, argument(arguments, 1));
    pages.old_frame = pages.frame;
    pages.frame = frame_of(argument(arguments, 0));
    bool wanted = is_wanted(pages.old_frame, pages.count);
    set_wanted(pages.frame, pages.count, wanted);
    if (wanted)
        send_pages(&pages);
    return 0;
}

/* The tracepoint after a collapse into a huge page does not say where it was. */
GATED_PROGRAM("fentry", collapse_entered)
{
    Reclaim *reclaim = current_reclaim();
    if (reclaim) {
        reclaim->collapsing_address = argument(arguments, 1);
        reclaim->collapsing_order = argument(arguments, state.collapse_order_argument);
    }
    return 0;
}

GATED_PROGRAM("raw_tp", collapse_done)
{
    struct mm_struct *mm = (struct mm_struct *)arguments[0];
    uint32_t pid = pid_of_memory(mm);
    Reclaim *reclaim = current_reclaim();
    if (reclaim && reclaim->collapsing_address && (int)arguments[2] == SCAN_SUCCEED &&
        is_followed(pid))
        send_mapped(pid, (uint64_t)BPF_CORE_READ(mm, pgd), reclaim->collapsing_address,
                    reclaim->collapsing_order ? 1u << reclaim->collapsing_order : TABLE_ENTRIES);
    return 0;
}
