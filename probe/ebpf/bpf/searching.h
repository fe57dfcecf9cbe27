/*
 * Searches the page tables for the pages that a system call has mapped without a trap. The search
 * cannot tell those from the pages that the call's range had already, and so sends both.
 */
#pragma once

#include "probe/ebpf/bpf/folios.h"
#include "probe/ebpf/bpf/page_tables.h"

/* A search of this many steps covers 1 GiB of small pages. */
#define SEARCH_STEPS 8192

/*
 * Some calls, such as ioctl(), do not show where they map pages. The whole address space is
 * searched for those once they come to this share of its pages, and to this number. A call that
 * has been searched for already is followed more closely.
 */
#define UNPLACED_SHARE 8
#define FOLLOWED_UNPLACED_SHARE 64
#define FEWEST_UNPLACED 256

typedef struct {
    uint64_t pgd;
    uint32_t pid;
    uint64_t at, end;      /* This is what is left of the current range. */
    uint64_t first_absent; /* Some page from here on was absent. It is 0 if none has been. */
    /* The further ranges are in the process's memory, as `struct iovec` or pointers to `iocb`. */
    uint64_t list;
    uint32_t list_count;
    bool lists_requests;
} RangeSearch;

THREAD_SLOT_MAP(range_searches, RangeSearch);

static __always_inline RangeSearch *begin_search(struct task_struct *task, uint32_t pid)
{
    RangeSearch *search = thread_slot(&range_searches, task->pid);
    if (search)
        *search = (RangeSearch){.pgd = (uint64_t)BPF_CORE_READ(task, mm, pgd), .pid = pid};
    return search;
}

static __always_inline void aim(RangeSearch *search, uint64_t start, uint64_t size_bytes)
{
    search->at = start & -PAGE_BYTES;
    search->end = (start + size_bytes + PAGE_BYTES - 1) & -PAGE_BYTES;
    if ((int64_t)(start | search->end) < 0)
        search->end = search->at;
}

/*
 * Aims a search at the memory of the thread's call, where `result` is what it has mapped, or 0.
 * Returns false if the call does not show where that is.
 */
static __always_inline bool aim_at_call(RangeSearch *search, struct task_struct *task,
                                        uint64_t result, uint64_t break_before)
{
    enum {
        READ = 0,
        WRITE = 1,
        MMAP = 9,
        MPROTECT = 10,
        BRK = 12,
        PREAD64 = 17,
        PWRITE64 = 18,
        READV = 19,
        MREMAP = 25,
        MADVISE = 28,
        MLOCK = 149,
        MLOCKALL = 151,
        FUTEX = 202,
        IO_SUBMIT = 209,
        PREADV = 295,
        MLOCK2 = 325,
        PREADV2 = 327,
    };
    if (task->thread_info.status & TS_COMPAT)
        return false;
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
    uint64_t call = regs->orig_ax, first = regs->di, second = regs->si, third = regs->dx;
    if (call == MLOCK || call == MLOCK2 || call == MADVISE || call == MPROTECT) {
        aim(search, first, second);
    } else if (call == MMAP || call == MREMAP) {
        aim(search, result, !result ? 0 : call == MMAP ? second : third);
    } else if (call == BRK) {
        aim(search, break_before, result - break_before);
    } else if (call == READ || call == WRITE || call == PREAD64 || call == PWRITE64) {
        aim(search, second, third);
    } else if (call == FUTEX) {
        aim(search, first, sizeof(uint32_t));
    } else if (call == MLOCKALL) {
        aim(search, 0, USUAL_ADDRESS_LIMIT);
    } else if (call == READV || call == PREADV || call == PREADV2) {
        search->list = second;
        search->list_count = third;
    } else if (call == IO_SUBMIT) {
        search->list = third;
        search->list_count = second;
        search->lists_requests = true;
    } else {
        return false;
    }
    return true;
}

/* Counts faults whose place is not known, and aims at everything once they are many. */
static __always_inline void aim_when_due(RangeSearch *search, Process *process, int64_t fault_count,
                                         uint64_t resident_pages)
{
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
    uint32_t call = probe_mix(probe_mix(regs->orig_ax, regs->sp), regs->si);
    uint64_t share = call == process->searched_call ? FOLLOWED_UNPLACED_SHARE : UNPLACED_SHARE;
    process->unplaced_count += fault_count > 0 ? fault_count : 0;
    if (process->unplaced_count < FEWEST_UNPLACED ||
        process->unplaced_count < resident_pages / share)
        return;
    process->unplaced_count = 0;
    process->searched_call = call;
    aim(search, 0, USUAL_ADDRESS_LIMIT);
}

static __always_inline void aim_at_next_listed(RangeSearch *search)
{
    const uint64_t buffer_offset = 24; /* A request's `aio_buf` is followed by its `aio_nbytes`. */
    uint64_t place = search->list, range[2] = {0};
    search->list += search->lists_requests ? sizeof place : sizeof range;
    search->list_count--;
    if (search->lists_requests) {
        bpf_probe_read_user(range, sizeof place, (void *)place);
        place = range[0] + buffer_offset;
    }
    bpf_probe_read_user(range, sizeof range, (void *)place);
    aim(search, range[0], range[1]);
}

/*
 * Returns 1 for a read-only entry of a page that has no file, and else 0. It is not static, so that
 * the verifier checks it once, and not for each entry.
 */
__noinline uint32_t is_protected_copy(uint64_t entry)
{
    uint64_t frame = probe_entry_frame(entry);
    if (!frame || entry & (PROBE_ENTRY_WRITABLE | PROBE_ENTRY_SPECIAL))
        return 0;
    return mapping_of(folio_of(frame)) & 1;
}

static __always_inline void send_entries(RangeSearch *search, uint64_t table, uint32_t count)
{
    ProbePopulated *record = reserve(sizeof *record, PROBE_POPULATED, search->pid);
    if (!record)
        return;
    uint64_t place = place_in(table, search->at, PROBE_PAGE_SHIFT);
    uint64_t size_bytes = count * sizeof(uint64_t);
    asm volatile("" : "+r"(size_bytes));
    __builtin_memset(record->entries, 0, sizeof record->entries);
    if (size_bytes <= sizeof record->entries)
        bpf_probe_read_kernel(record->entries, size_bytes, (void *)place);
    record->address = search->at;
    record->count = count;
    uint32_t anonymous = 0;
    uint64_t present_count = 0;
    for (uint32_t i = 0; i < PROBE_WINDOW_PAGES; i++) {
        anonymous |= is_protected_copy(record->entries[i]) << i;
        present_count += record->entries[i] & PROBE_ENTRY_PRESENT;
    }
    if (present_count < count && !search->first_absent)
        search->first_absent = search->at;
    record->anonymous = anonymous;
    submit(record);
}

static __always_inline void send_huge(uint32_t pid, uint64_t address, uint64_t frame,
                                      uint32_t count)
{
    ProbePages pages;
    __builtin_memset(&pages, 0, sizeof pages);
    pages.head = (ProbeHead){.pid = pid, .type = PROBE_MAP};
    pages.address = address;
    pages.frame = frame;
    pages.count = count;
    send_pages(&pages);
}

static long search_step(uint32_t index __attribute__((unused)), RangeSearch **place)
{
    RangeSearch *search = *place;
    if (search->at >= search->end) {
        if (!search->list_count)
            return 1;
        aim_at_next_listed(search);
        return 0;
    }
    if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >
        bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 2)
        return 1;
    uint64_t at = search->at;
    Directory directory = find_directory(search->pgd, at);
    uint64_t table = table_of(directory.entry);
    uint64_t end = table ? (at | (PROBE_WINDOW_PAGES * PAGE_BYTES - 1)) + 1
                         : skip_directory(search->pgd, directory, at);
    end = end < search->end ? end : search->end;
    if (table)
        send_entries(search, table, (end - at) / PAGE_BYTES);
    else if (probe_entry_frame(directory.entry))
        send_huge(search->pid, at, probe_entry_frame(entry_under(directory, at)),
                  (end - at) / PAGE_BYTES);
    else if (!search->first_absent)
        search->first_absent = at;
    search->at = end;
    return 0;
}

/*
 * The search stops early if it is long, or if the ring is half full. The rest of its range is then
 * for the daemon to search.
 */
static __always_inline void run_search(RangeSearch *search)
{
    bpf_loop(SEARCH_STEPS, search_step, &search, 0);
}
