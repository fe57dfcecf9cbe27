/*
 * A system call such as mlock() takes faults that have no trap, and tracepoints do not see those.
 * But the kernel counts them, and takes them only under the lock of the address space. So the count
 * that a thread adds under that lock, beyond the faults that were seen, is sent, after the pages
 * that the call may have mapped.
 */
#pragma once

#include "probe/ebpf/bpf/faults.h"
#include "probe/ebpf/bpf/searching.h"
#include "probe/ebpf/bpf/sizes.h"
#include "probe/ebpf/bpf/stalls.h"

static __always_inline Fault *open_fault_of(struct task_struct *task)
{
    Fault *fault = thread_slot_if_any(&faults, task->pid);
    return fault && fault->thread == (uint32_t)task->pid ? fault : NULL;
}

static __always_inline void begin_counting_faults(Thread *thread, struct task_struct *task)
{
    /*
     * Faults without a trap would make one that is still open look lost. A fault of the kernel's
     * may be the very one that takes the lock, and so stays open.
     */
    Fault *fault = open_fault_of(task);
    if (fault &&
        (!(fault->flags & PROBE_FAULT_KERNEL) || fault->count_before != fault_count_of(task)))
        close_fault(fault, task);
    thread->is_in_call = true;
    thread->call_start_ns = bpf_ktime_get_ns();
    thread->minor_count = task->min_flt;
    thread->major_count = task->maj_flt;
}

static __always_inline ProbePopulate *reserve_populate(struct task_struct *task, uint64_t time_ns)
{
    ProbePopulate *record =
        reserve_at(sizeof *record, PROBE_POPULATE, pid_of_current_memory(task), time_ns);
    if (record)
        *record =
            (ProbePopulate){.head = {time_ns, record->head.pid, tid_of_typed(task), PROBE_POPULATE},
                            .resident_pages = resident_pages(task->mm),
                            .ip = ((struct pt_regs *)bpf_task_pt_regs(task))->ip};
    return record;
}

/* Once a process has mapped pages without a trap, each call that frees memory gives its size. */
static __always_inline void send_size_after_freeing(struct task_struct *task)
{
    Process *process = process_of(pid_of_current_memory(task));
    ProbePopulate *record =
        process && process->has_populated ? reserve_populate(task, bpf_ktime_get_ns()) : NULL;
    if (record)
        submit(record);
}

/*
 * A call gives up the lock whenever it waits for storage. It maps its pages in order, so each of
 * its searches goes on from the first page that the one before found absent.
 */
static __always_inline void search_for_pages(RangeSearch *search, Thread *thread,
                                             struct task_struct *task)
{
    uint64_t call = probe_mix(probe_mix(call_of(task), search->at), search->end);
    if (call == thread->populating_call && search->at && !search->list_count)
        search->at = thread->populated_end;
    run_search(search);
    thread->populating_call = search->first_absent ? call : 0;
    thread->populated_end = search->first_absent;
}

static __always_inline void end_counting_faults(Thread *thread, struct task_struct *task,
                                                bool may_free)
{
    uint32_t pid = pid_of_current_memory(task);
    Process *process = process_of(pid);
    if (!process || !thread->is_in_call)
        return;
    thread->is_in_call = false;
    int64_t minor_count = (int64_t)(task->min_flt - thread->minor_count);
    int64_t major_count = (int64_t)(task->maj_flt - thread->major_count);
    RangeSearch *search = minor_count > 0 || major_count > 0 ? begin_search(task, pid) : NULL;
    if (!search) {
        if (may_free)
            send_size_after_freeing(task);
        return;
    }
    Fault *failed = open_fault_of(task);
    if (failed)
        failed->thread = 0;
    process->has_populated = true;
    if (!aim_at_call(search, task, thread->call_result, thread->break_before_call))
        aim_when_due(search, process, minor_count + major_count, resident_pages(task->mm));
    search_for_pages(search, thread, task);
    uint64_t time_ns = bpf_ktime_get_ns();
    uint32_t stack_key = settings.stack_depth ? capture_stack(pid, time_ns, false) : 0;
    ProbePopulate *record = reserve_populate(task, time_ns);
    if (!record)
        return;
    record->minor_count = minor_count > 0 ? minor_count : 0;
    record->major_count = major_count > 0 ? major_count : 0;
    record->duration_ns = time_ns - thread->call_start_ns;
    record->rest_start = search->at;
    record->rest_end = search->end;
    record->stack_key = stack_key;
    submit(record);
}
