/*
 * Page faults with --light. Every hook on a fault's way costs it a few percent, so there is only
 * one, at the trap. It makes no calls unless the mapping is new to the thread. A second hook sees
 * the ends of major faults, and the daemon adds a third now and then, to time some minor ones.
 */
#pragma once

#include "probe/ebpf/bpf/areas.h"
#include "probe/ebpf/bpf/counters.h"
#include "probe/ebpf/bpf/faults.h"
#include "probe/ebpf/bpf/page_cache.h"

#define MEAN_FAULTS_FOR_EACH_SAMPLE 512
#define SAMPLE_PAUSE_NS 50000000
#define S_PRIVATE (1 << 9)

static __always_inline int32_t draw_countdown(void)
{
    return 1 + bpf_get_prandom_u32() % (2 * MEAN_FAULTS_FOR_EACH_SAMPLE);
}

/* Gives the thread a new counter, and returns its slot. */
__noinline uint32_t begin_counter(uint32_t thread)
{
    uint32_t index = own_slot(find_slot(thread), thread);
    Counter *counter = value_in(&count_slots, index);
    if (counter) {
        __builtin_memset(counter, 0, sizeof *counter);
        counter->generation = bpf_get_prandom_u32() | 1;
        counter->countdown = draw_countdown();
        counter->least_pages = UINT64_MAX;
        counter->thread = thread;
    }
    return index;
}

static __always_inline ProbeAreaKind kind_of_area(struct mm_struct *mm, struct vm_area_struct *area)
{
    uint64_t start = BPF_CORE_READ(area, vm_start), end = BPF_CORE_READ(area, vm_end);
    if (!BPF_CORE_READ(area, vm_ops)) {
        if (start < BPF_CORE_READ(mm, brk) && end > BPF_CORE_READ(mm, start_brk))
            return PROBE_AREA_HEAP;
        return BPF_CORE_READ(mm, start_stack) - start < end - start ? PROBE_AREA_STACK
                                                                    : PROBE_AREA_ANONYMOUS;
    }
    struct inode *inode = BPF_CORE_READ(area, vm_file, f_mapping, host);
    if (!inode)
        return PROBE_AREA_SPECIAL;
    /* The kernel gives shared and hugetlbfs memory a file of its own, which no program can open. */
    uint64_t flags = BPF_CORE_READ(area, vm_flags);
    if (!(BPF_CORE_READ(inode, i_flags) & S_PRIVATE) &&
        !(flags & VM_HUGETLB && !BPF_CORE_READ(inode, i_nlink)))
        return PROBE_AREA_FILE;
    return flags & VM_MAYSHARE ? PROBE_AREA_SHARED_MEMORY : PROBE_AREA_ANONYMOUS;
}

/* Looks up the mapping of a fault. If there is none, the stack is growing, or the fault will fail.
 */
__noinline int learn_area(Counter *counter, uint64_t mm, uint64_t address)
{
    struct vm_area_struct *area = (struct vm_area_struct *)find_area(mm, address);
    if (!counter)
        return 0;
    uint64_t flags = BPF_CORE_READ(area, vm_flags);
    uint64_t start = BPF_CORE_READ(area, vm_start), end = BPF_CORE_READ(area, vm_end);
    if (!has_layout_version())
        counter->tallies.remap_count += (uint32_t)(uint64_t)area != counter->layout_version;
    counter->layout_version = (uint64_t)area;
    counter->area_start = start;
    counter->area_end = end;
    counter->area_kind = area ? kind_of_area((struct mm_struct *)mm, area) : PROBE_AREA_STACK;
    counter->is_shared = flags & VM_MAYSHARE;
    counter->is_huge = flags & VM_HUGETLB;
    counter->is_watched = is_filled_by_handler(area);
    return 0;
}

/* This gives the causes that probe/ebpf/causes.c gives to whole faults. */
static __always_inline ProbeCause guess_cause(Counter *counter, ProbePageBefore before,
                                              bool has_table, bool is_write)
{
    ProbeAreaKind kind = counter->area_kind;
    counter->doubt = DOUBT_NONE;
    if (before == PROBE_WAS_EMPTY && counter->is_watched)
        return PROBE_CAUSE_USERFAULT;
    if (before == PROBE_WAS_EMPTY && kind >= PROBE_AREA_SHARED_MEMORY) {
        counter->doubt = settings.scope == PROBE_SCOPE_ALL ? DOUBT_NONE : DOUBT_FRAMES;
        if (kind != PROBE_AREA_FILE)
            return kind == PROBE_AREA_SPECIAL ? PROBE_CAUSE_SPECIAL : PROBE_CAUSE_SHARED;
        return is_write && !counter->is_shared ? PROBE_CAUSE_COPY : PROBE_CAUSE_FILE;
    }
    bool is_protected = before == PROBE_WAS_ZERO_PAGE || before == PROBE_WAS_READ_ONLY;
    if (is_protected && counter->is_shared)
        return PROBE_CAUSE_SHARED_WRITE;
    if (before == PROBE_WAS_EMPTY || (before == PROBE_WAS_ZERO_PAGE && kind != PROBE_AREA_FILE)) {
        counter->doubt = has_table ? DOUBT_NONE : DOUBT_HUGE;
        return counter->is_huge ? PROBE_CAUSE_HUGE : PROBE_CAUSE_ZERO;
    }
    if (is_protected) {
        counter->doubt = DOUBT_COPY;
        return PROBE_CAUSE_COPY;
    }
    return before == PROBE_WAS_SWAPPED   ? PROBE_CAUSE_SWAP
           : before == PROBE_WAS_MOVING  ? PROBE_CAUSE_MIGRATION
           : before == PROBE_WAS_HIDDEN  ? PROBE_CAUSE_NUMA
           : before == PROBE_WAS_WATCHED ? PROBE_CAUSE_USERFAULT
                                         : PROBE_CAUSE_SPURIOUS;
}

/* Classes the fault at `counter->address`, by what the page table holds before it. */
static __always_inline void open_fault(Counter *counter, uint64_t pgd)
{
    bool is_write = counter->flags & PROBE_FAULT_WRITE;
    Directory directory = find_directory(pgd, counter->address);
    uint64_t table = table_of(directory.entry);
    counter->entry_before = entry_under(directory, counter->address);
    ProbePageBefore before =
        judge_entry(table ? counter->entry_before : directory.entry, !table, is_write);
    counter->fault_class =
        PROBE_FAULT_CLASS(guess_cause(counter, before, table, is_write), is_write);
}

static __always_inline void send_sample(Counter *counter, struct task_struct *task, uint32_t pid)
{
    counter->countdown = draw_countdown();
    uint64_t now_ns = bpf_ktime_get_ns();
    if (now_ns - counter->sampled_ns < SAMPLE_PAUSE_NS || !spend(&state.sample_allowance))
        return;
    counter->sampled_ns = now_ns;
    send_counts_with(as_number(task), false, now_ns, capture_stack(pid, now_ns, false));
}

/* Does what is due only now and then, at the start of a fault. */
__noinline int do_chores(Counter *counter, uint64_t size_pages)
{
    struct task_struct *task = bpf_get_current_task_btf();
    uint32_t pid = pid_of_typed(task);
    if (!counter)
        return 0;
    if (counter->wants_title) {
        counter->wants_title = false;
        Thread *thread = thread_of(task);
        if (thread)
            follow_title(thread, task, pid, bpf_ktime_get_ns());
    }
    if (counter->countdown <= 0)
        send_sample(counter, task, pid);
    /* Growth is told at once, since it may be what makes others wait, or gets the process killed.
     */
    if (size_pages >= counter->due_pages && counter->due_pages)
        send_counts(as_number(task), false);
    if (size_pages >= counter->due_pages)
        counter->due_pages = next_due_pages(size_pages);
    return 0;
}

SEC("raw_tp")
int count_fault(uint64_t *arguments)
{
    uint64_t address = arguments[0], code = arguments[2];
    struct task_struct *task = bpf_get_current_task_btf();
    if (task->pagefault_disabled || (int64_t)address < 0 || task->flags & PF_KTHREAD ||
        !is_followed(pid_of_typed(task)))
        return 0;
    uint32_t thread = task->pid, count = faults_of(task);
    Counter *counter = value_in(&count_slots, find_slot_inline(thread));
    if (!counter || counter->thread != thread)
        counter = value_in(&count_slots, begin_counter(thread));
    if (!counter)
        return 0;
    struct mm_struct *mm = task->mm;
    uint64_t pgd = as_number(mm->pgd);
    if (counter->is_open && counter->count_before != count)
        tally(&counter->tallies,
              counter->doubt ? settle_doubt(counter, pgd) : counter->fault_class);
    counter->is_open = false;

    uint32_t version = layout_version(mm);
    bool is_remapped = has_layout_version() && version != counter->layout_version;
    if (!has_layout_version() || is_remapped || address < counter->area_start ||
        address >= counter->area_end) {
        learn_area(counter, as_number(mm), address);
        counter->tallies.remap_count += is_remapped;
        counter->layout_version = has_layout_version() ? version : counter->layout_version;
    }
    counter->address = address;
    counter->flags = flags_of_trap(code);
    open_fault(counter, pgd);
    counter->tallies.heap_count += counter->area_kind == PROBE_AREA_HEAP;

    uint64_t size_pages = anonymous_pages((struct mm_struct *)as_number(mm));
    if (size_pages < counter->latest_pages && size_pages < counter->least_pages)
        counter->least_pages = size_pages;
    counter->latest_pages = size_pages;
    counter->most_pages = size_pages > counter->most_pages ? size_pages : counter->most_pages;
    if (--counter->countdown <= 0 || counter->wants_title || size_pages >= counter->due_pages)
        do_chores(counter, size_pages);

    /* Fresh anonymous memory never waits for storage, and reading the clock is not free. */
    bool is_timed = counter->fault_class / 2 != PROBE_CAUSE_ZERO || state.timing_allowance > 0;
    counter->start_ns = is_timed ? bpf_ktime_get_ns() : 0;
    counter->switches_before = task->nvcsw + task->nivcsw;
    counter->stalled_ns = counter->swap = 0;
    counter->count_before = count;
    counter->is_open = true;
    return 0;
}

/* A fault that slept or stalled is rare and long, and would skew the mean of a few hundred. */
SEC("perf_event")
int count_minor_time(struct bpf_perf_event_data *context)
{
    uint64_t end_ns = bpf_ktime_get_ns();
    struct task_struct *task = bpf_get_current_task_btf();
    bool is_ours = is_followed(pid_of_typed(task));
    int64_t allowance =
        __sync_fetch_and_add(is_ours ? &state.timing_allowance : &state.bystander_allowance, -1);
    if (allowance == 1)
        wake_daemon();
    Counter *counter = is_ours && allowance > 0 ? counter_if_any(task->pid) : NULL;
    if (!counter || !counter->is_open || counter->address != context->addr || !counter->start_ns ||
        counter->stalled_ns || counter->switches_before != (uint32_t)(task->nvcsw + task->nivcsw))
        return 0;
    uint64_t cause = settle_doubt(counter, as_number(task->mm->pgd)) / 2;
    asm volatile("" : "+r"(cause));
    if (cause >= PROBE_CAUSE_COUNT)
        return 0;
    __sync_fetch_and_add(&state.timings[cause].sum_ns, end_ns - counter->start_ns);
    __sync_fetch_and_add(&state.timings[cause].count, 1);
    return 0;
}

static __always_inline void describe_area(ProbeMajor *record, const Counter *counter,
                                          struct vm_area_struct *area)
{
    record->area_kind = area ? counter->area_kind : PROBE_AREA_UNKNOWN;
    record->area_start = BPF_CORE_READ(area, vm_start);
    record->area_end = BPF_CORE_READ(area, vm_end);
    record->area_page = BPF_CORE_READ(area, vm_pgoff);
    record->protection = BPF_CORE_READ(area, vm_flags);
    record->is_shared = counter->is_shared;
}

static __always_inline void hold_major(const ProbeMajor *major)
{
    ProbeBundle bundle;
    __builtin_memset(&bundle, 0, sizeof bundle);
    bundle.head = major->head;
    bundle.file = major->file;
    bundle.kind = PROBE_BUNDLE_OF_MAJORS;
    bundle.detail = major->cause;
    bundle.is_written = major->flags & PROBE_FAULT_WRITE;
    bundle.is_counted = true;
    bundle.count = 1;
    bundle.duration_ns = major->latency_ns;
    hold_bundle(&bundle);
}

/* The daemon learns of a major fault whose start was not seen from the kernel's own count. */
SEC("perf_event")
int count_major_fault(struct bpf_perf_event_data *context)
{
    uint64_t end_ns = bpf_ktime_get_ns();
    struct task_struct *task = bpf_get_current_task_btf();
    Counter *counter = counter_if_any(task->pid);
    uint32_t pid = pid_of_typed(task);
    if (!counter || !counter->is_open || counter->address != context->addr || !is_followed(pid))
        return 0;
    settle_doubt(counter, as_number(task->mm->pgd));
    ProbeMajor major;
    __builtin_memset(&major, 0, sizeof major);
    major.head = (ProbeHead){end_ns, pid, tid_of_typed(task), PROBE_MAJOR};
    major.address = counter->address;
    major.ip = ((struct pt_regs *)bpf_task_pt_regs(task))->ip;
    major.swap = probe_entry_swap(counter->entry_before) ?: counter->swap;
    major.latency_ns = counter->start_ns ? end_ns - counter->start_ns - counter->stalled_ns : 0;
    major.cause = counter->fault_class / 2;
    major.cause = major.swap || major.cause == PROBE_CAUSE_SHARED ? PROBE_CAUSE_SWAP : major.cause;
    major.flags = counter->flags;
    struct vm_area_struct *area = (void *)find_area(as_number(task->mm), major.address);
    describe_area(&major, counter, area);
    if (major.area_kind == PROBE_AREA_FILE) {
        struct inode *inode = BPF_CORE_READ(area, vm_file, f_mapping, host);
        major.file = identify(inode);
        name_file(inode, &major.file);
    }
    if (spend(&state.whole_allowance)) {
        send_held_bundles(task->pid, false);
        /* Half of the stacks that are allowed are left to the minor faults. */
        if (state.sample_allowance > PROBE_SAMPLE_ALLOWANCE / 2 && spend(&state.sample_allowance))
            major.stack_key = capture_stack(pid, end_ns, false);
        if (bpf_ringbuf_output(&ring, &major, sizeof major, wake_flag()) != 0)
            hold_major(&major);
    } else {
        hold_major(&major);
    }
    counter->tallies.told_major_count++;
    counter->is_open = false;
    return 0;
}
