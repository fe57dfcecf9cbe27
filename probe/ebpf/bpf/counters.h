/* With --light, what is kept of each thread, and the record that tells the daemon of it. */
#pragma once

#include "probe/ebpf/bpf/folios.h"
#include "probe/ebpf/bpf/page_tables.h"
#include "probe/ebpf/bpf/sizes.h"

#define SIGNATURES 32768
#define SMALLEST_STEP_PAGES 512
#define STEPS_FOR_EACH_SIZE 16

/* What only the page table can tell of a fault, once the fault is over. */
typedef enum {
    DOUBT_NONE,
    DOUBT_HUGE,   /* The fault may bring a huge page. */
    DOUBT_COPY,   /* The fault may need no copy. */
    DOUBT_FRAMES, /* The fault maps pages of a file, whose frames are wanted. */
} Doubt;

typedef struct Counter {
    uint32_t thread;
    uint32_t generation;

    /* No program runs at the end of a minor fault, so the latest one is counted at the next. */
    bool is_open;
    uint8_t fault_class;
    uint8_t doubt;         /* Doubt */
    uint8_t flags;         /* as in ProbeFault */
    uint32_t count_before; /* the thread's count of faults when this one began */
    uint64_t address;
    uint64_t entry_before;
    uint64_t start_ns; /* It is 0 if the fault is not timed. */
    uint32_t switches_before;

    /* These describe the mapping of the latest fault. */
    uint32_t layout_version;
    uint64_t area_start, area_end;
    uint8_t area_kind; /* ProbeAreaKind */
    bool is_shared, is_huge, is_watched;

    int32_t countdown; /* The fault that brings this to 0 is sampled. */
    uint64_t latest_pages, least_pages, most_pages;
    uint64_t due_pages; /* A record is due once the process has this many anonymous pages. */
    ProbeTallies tallies;

    bool wants_title;
    uint64_t stalled_ns; /* the stalls within the latest fault */
    uint64_t swap;       /* the slot of the latest fault's page, if that is shared memory */
    uint64_t sampled_ns;
} Counter;

THREAD_SLOT_MAP(count_slots, Counter);

/* Each is a hash of a thread's latest record. Two threads that share one are only told more often.
 */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, SIGNATURES);
    __type(key, uint32_t);
    __type(value, uint64_t);
} count_signatures SEC(".maps");

static __always_inline Counter *counter_if_any(uint32_t thread)
{
    Counter *counter = thread_slot_if_any(&count_slots, thread);
    return counter && counter->thread == thread ? counter : NULL;
}

static __always_inline uint32_t faults_of(struct task_struct *task)
{
    return task->min_flt + task->maj_flt;
}

/* Returns the current thread's counter if the thread is in the middle of a fault, or else NULL. */
static __always_inline Counter *counter_in_fault(struct task_struct *task)
{
    Counter *counter = counter_if_any(task->pid);
    return counter && counter->is_open && counter->count_before == faults_of(task) ? counter : NULL;
}

/* Wants the frames that fault-around may have mapped beside an address. */
__noinline int want_frames_around(uint64_t table, uint64_t address)
{
    const uint64_t around_pages = 16;
    uint64_t first = place_in(table, address & -(around_pages * PAGE_BYTES), PROBE_PAGE_SHIFT);
    for (uint32_t i = 0; i < around_pages; i++)
        want_frame(probe_entry_frame(read_word(first + i * sizeof(uint64_t))));
    return 0;
}

/* Returns the class of a thread's latest fault, which is over. `pgd` is 0 if the memory has gone.
 */
__noinline uint32_t settle_doubt(const Counter *counter, uint64_t pgd)
{
    if (!counter)
        return 0;
    uint32_t is_write = counter->fault_class % 2;
    Directory directory = find_directory(pgd, counter->address);
    uint64_t table = table_of(directory.entry);
    uint64_t frame = probe_entry_frame(entry_under(directory, counter->address));
    if (counter->doubt == DOUBT_HUGE && frame && !table)
        return PROBE_FAULT_CLASS(PROBE_CAUSE_HUGE, is_write);
    if (counter->doubt == DOUBT_COPY && frame == probe_entry_frame(counter->entry_before))
        return PROBE_FAULT_CLASS(PROBE_CAUSE_REUSE, is_write);
    if (counter->doubt == DOUBT_FRAMES && table)
        want_frames_around(table, counter->address);
    return counter->fault_class;
}

static __always_inline void tally(ProbeTallies *tallies, uint64_t fault_class)
{
    asm volatile("" : "+r"(fault_class));
    if (fault_class < PROBE_FAULT_CLASSES)
        tallies->faults[fault_class]++;
}

static __always_inline uint64_t next_due_pages(uint64_t pages)
{
    return pages + SMALLEST_STEP_PAGES + pages / STEPS_FOR_EACH_SIZE;
}

/* Tells whether a thread's address space is its own process's, and has a program in it. */
static __always_inline bool has_own_memory(struct task_struct *task, struct mm_struct *mm)
{
    return BPF_CORE_READ(mm, env_end) &&
           (!bpf_core_field_exists(mm->owner) ||
            BPF_CORE_READ(mm, owner, tgid) == BPF_CORE_READ(task, tgid));
}

/*
 * The thread may be faulting on another CPU meanwhile. Its tallies are read after the kernel's
 * counts, so that they can only be too high, and the daemon takes no more than the kernel counted.
 */
static __always_inline void read_counter(ProbeCounts *record, Counter *counter,
                                         struct mm_struct *mm)
{
    bool is_open = *(volatile bool *)&counter->is_open;
    bool is_over = counter->count_before != (uint32_t)(record->minor_count + record->major_count);
    uint32_t fault_class = settle_doubt(counter, (uint64_t)BPF_CORE_READ(mm, pgd));
    record->generation = counter->generation;
    record->is_in_fault = is_open && counter->start_ns;
    record->tallies = counter->tallies;
    if (is_open && is_over)
        tally(&record->tallies, fault_class);
    record->least_pages = counter->least_pages;
    record->most_pages = counter->most_pages;
    counter->least_pages = UINT64_MAX;
    counter->most_pages = 0;
    counter->due_pages = next_due_pages(record->anonymous_pages);
}

/*
 * Sends what the thread at `address` has done so far, and returns FALSE if the ring has no room.
 * Only the thread itself may add a sample, whose stack it has captured at `sample_ns`.
 */
__noinline bool send_counts_with(uint64_t address, bool is_last, uint64_t sample_ns,
                                 uint32_t stack_key)
{
    struct task_struct *task = (struct task_struct *)address;
    ProbeCounts *record = bpf_ringbuf_reserve(&ring, sizeof *record, 0);
    if (!record) {
        if (is_last)
            count_loss(bpf_ktime_get_ns());
        return false;
    }
    /* No record may follow a thread's last one, and this one has its place in the ring by now. */
    if (!is_last && BPF_CORE_READ(task, flags) & PF_EXITING) {
        bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
        return true;
    }
    __builtin_memset(record, 0, sizeof *record);
    record->head =
        (ProbeHead){sample_ns ?: bpf_ktime_get_ns(), pid_of(task), tid_of(task), PROBE_COUNTS};
    record->task = address;
    record->is_last = is_last;
    record->start_ns = BPF_CORE_READ(task, start_time);
    record->minor_count = BPF_CORE_READ(task, min_flt);
    record->major_count = BPF_CORE_READ(task, maj_flt);
    struct mm_struct *mm = BPF_CORE_READ(task, mm);
    record->has_size = has_own_memory(task, mm);
    record->resident_pages = resident_pages(mm);
    record->peak_pages = BPF_CORE_READ(mm, hiwater_rss);
    record->anonymous_pages = anonymous_pages(mm);
    record->least_pages = UINT64_MAX;
    Counter *counter = counter_if_any(BPF_CORE_READ(task, pid));
    if (counter)
        read_counter(record, counter, mm);
    if (counter && sample_ns) {
        record->sample_ip = ((struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf()))->ip;
        record->sample_stack_key = stack_key;
        record->sample_class = counter->fault_class;
    }
    submit(record);
    return true;
}

static __always_inline bool send_counts(uint64_t address, bool is_last)
{
    return send_counts_with(address, is_last, 0, 0);
}

/* Does as send_counts(), if anything has changed. The first thread speaks for the process's size.
 */
static __always_inline bool send_counts_if_new(struct task_struct *task)
{
    uint64_t *told =
        bpf_map_lookup_elem(&count_signatures, &(uint32_t){(uint32_t)task->pid % SIGNATURES});
    uint64_t signature = probe_mix(task->start_time, faults_of(task));
    uint64_t address = as_number(task);
    if (task->pid == task->tgid) {
        struct mm_struct *mm = (struct mm_struct *)as_number(task->mm);
        signature = probe_mix(probe_mix(signature, resident_pages(mm)), anonymous_pages(mm));
    }
    if (!told || *told == signature || !send_counts(address, false))
        return false;
    *told = signature;
    return true;
}

/* The daemon has the kernel run this program on every thread, twice a second. */
SEC("iter/task")
int count_threads(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || task->flags & (PF_KTHREAD | PF_EXITING) || !is_followed(pid_of_typed(task)) ||
        !send_counts_if_new(task))
        return 0;
    Counter *counter = counter_if_any(task->pid);
    if (counter)
        counter->wants_title = true;
    return 0;
}

/*
 * An exec renames its thread just before perf events tell of the new program, so this is the last
 * moment to count for the old one. A new name or a mark also begins new counts.
 */
GATED_PROGRAM("raw_tp", count_before_rename)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (arguments[0] != as_number(task) || task->flags & PF_KTHREAD ||
        !is_followed(pid_of_typed(task)))
        return 0;
    send_held_bundles(task->pid, true);
    send_counts_if_new(task);
    Counter *counter = counter_if_any(task->pid);
    if (counter)
        counter->area_end = 0;
    return 0;
}

/*
 * A thread that ends is counted even if its process is no longer followed, since another of its
 * threads may have been quicker to end it.
 */
static __always_inline void count_at_exit(struct task_struct *task)
{
    Counter *counter = counter_if_any(task->pid);
    if (task->flags & PF_KTHREAD || (!counter && !is_followed(pid_of_typed(task))))
        return;
    send_held_bundles(task->pid, true);
    send_counts(as_number(task), true);
    if (counter)
        counter->thread = 0;

    /* A thread that calls exec waits for the first one to end, and then takes its id. */
    struct task_struct *heir = BPF_CORE_READ(task, signal, group_exec_task);
    uint32_t heir_id = task->pid == task->tgid ? BPF_CORE_READ(heir, pid) : 0;
    counter = heir_id ? counter_if_any(heir_id) : NULL;
    if (!counter)
        return;
    send_held_bundles(heir_id, true);
    send_counts((uint64_t)heir, false);
    counter->thread = 0;
}
