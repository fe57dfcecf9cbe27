/*
 * A system call such as mlock() takes faults that have no trap, and tracepoints do not see those.
 * But the kernel counts them, so the count that a call adds beyond the faults that were seen is
 * sent, after the pages that the call may have mapped.
 */
#pragma once

#include "probe/ebpf/bpf/searching.h"
#include "probe/ebpf/bpf/stacks.h"

/* These index the kernel's counts of a process's pages. */
enum {
    MM_FILEPAGES = 0,
    MM_ANONPAGES = 1,
    MM_SHMEMPAGES = 3,
};

/* The kernel adds up what each CPU or thread has counted only now and then. */
static __always_inline uint64_t resident_pages(struct mm_struct *mm)
{
    struct mm_struct___6_1 *old = (void *)mm;
    int64_t count = bpf_core_field_exists(old->rss_stat.count)
                        ? BPF_CORE_READ(old, rss_stat.count[MM_FILEPAGES].counter) +
                              BPF_CORE_READ(old, rss_stat.count[MM_ANONPAGES].counter) +
                              BPF_CORE_READ(old, rss_stat.count[MM_SHMEMPAGES].counter)
                        : BPF_CORE_READ(mm, rss_stat[MM_FILEPAGES].count) +
                              BPF_CORE_READ(mm, rss_stat[MM_ANONPAGES].count) +
                              BPF_CORE_READ(mm, rss_stat[MM_SHMEMPAGES].count);
    return count > 0 ? count : 0;
}

static __always_inline void begin_counting_faults(struct task_struct *task)
{
    Thread *thread = thread_of(task);
    if (!thread)
        return;
    thread->is_in_call = true;
    thread->call_start_ns = bpf_ktime_get_ns();
    thread->break_before_call = task->mm->brk;
    thread->minor_count = task->min_flt;
    thread->major_count = task->maj_flt;
}

static __always_inline void end_counting_faults(struct task_struct *task, uint32_t pid,
                                                bool may_free, uint64_t result)
{
    Thread *thread = thread_of(task);
    Process *process = process_of(pid);
    if (!thread || !process || !thread->is_in_call)
        return;
    thread->is_in_call = false;
    int64_t minor_count = (int64_t)(task->min_flt - thread->minor_count);
    int64_t major_count = (int64_t)(task->maj_flt - thread->major_count);
    bool has_populated = minor_count > 0 || major_count > 0;
    if (!has_populated && !(may_free && process->has_populated))
        return;
    process->has_populated = true;
    uint64_t page_count = resident_pages(task->mm);
    RangeSearch *search = has_populated ? begin_search(task, pid) : NULL;
    if (search) {
        if (!aim_at_call(search, task, result, thread->break_before_call))
            aim_when_due(search, process, minor_count + major_count, page_count);
        run_search(search);
    }
    uint64_t time_ns = bpf_ktime_get_ns();
    uint32_t stack_key =
        has_populated && settings.stack_depth ? capture_stack(pid, time_ns, false) : 0;
    ProbePopulate *record = reserve_at(sizeof *record, PROBE_POPULATE, pid, time_ns);
    if (!record)
        return;
    record->head.tid = tid_of_typed(task);
    record->minor_count = minor_count > 0 ? minor_count : 0;
    record->major_count = major_count > 0 ? major_count : 0;
    record->duration_ns = time_ns - thread->call_start_ns;
    record->resident_pages = page_count;
    record->rest_start = search ? search->at : 0;
    record->rest_end = search ? search->end : 0;
    record->ip = ((struct pt_regs *)bpf_task_pt_regs(task))->ip;
    record->stack_key = stack_key;
    submit(record);
}
