/*
 * The calls that take memory away from a process. Perf events report only what it gains.
 *
 * A hook on all system calls would slow every one of them, in every process. So with fentry these
 * few calls are hooked by themselves, and otherwise they are seen by the locks that they take.
 */
#pragma once

#include "probe/ebpf/bpf/areas.h"
#include "probe/ebpf/bpf/faults.h"
#include "probe/ebpf/bpf/heap_messages.h"
#include "probe/ebpf/bpf/populating.h"
#include "probe/ebpf/bpf/stalls.h"

enum {
    MAP_FIXED = 0x10,
    MREMAP_FIXED = 2,
    MREMAP_DONTUNMAP = 4,
    MADV_DONTNEED = 4,
    MADV_REMOVE = 9,
    MADV_DONTFORK = 10,
    MADV_DOFORK = 11,
    MADV_WIPEONFORK = 18,
    MADV_KEEPONFORK = 19,
    MADV_DONTNEED_LOCKED = 24,
    MADV_GUARD_INSTALL = 102,
    LARGEST_ERRNO = 4095,
};

typedef enum {
    CALL_OTHER,
    CALL_MMAP,
    CALL_MUNMAP,
    CALL_MREMAP,
    CALL_MADVISE,
    CALL_BRK,
    CALL_SHMDT,
} CallKind;

typedef struct {
    CallKind kind;
    uint32_t pid;
    uint64_t arguments[5];
} Call;

static __always_inline CallKind kind_of_call(uint64_t number, bool is_32_bit)
{
    return number == (is_32_bit ? 192 : 9)    ? CALL_MMAP
           : number == (is_32_bit ? 91 : 11)  ? CALL_MUNMAP
           : number == (is_32_bit ? 163 : 25) ? CALL_MREMAP
           : number == (is_32_bit ? 219 : 28) ? CALL_MADVISE
           : number == (is_32_bit ? 45 : 12)  ? CALL_BRK
           : number == (is_32_bit ? 398 : 67) ? CALL_SHMDT
                                              : CALL_OTHER;
}

/*
 * Returns the current thread's system call. Its kind is CALL_OTHER if the call is of no interest,
 * or if the process is not followed.
 */
static __always_inline Call current_call(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
    bool is_32_bit = task->thread_info.status & TS_COMPAT;
    CallKind kind = kind_of_call(regs->orig_ax, is_32_bit);
    uint32_t pid = kind == CALL_OTHER ? 0 : pid_of_current_memory(task);
    if (!pid || !is_followed(pid))
        return (Call){CALL_OTHER, 0, {0}};
    Call call = {kind, pid, {0}};
    read_call_arguments(regs, is_32_bit, call.arguments);
    return call;
}

static __always_inline void send_range(ProbeRecordType type, const Call *call, uint64_t result)
{
    ProbeRange *range = reserve(sizeof *range, type, call->pid);
    if (!range)
        return;
    range->start = call->arguments[0];
    range->size_bytes = (call->arguments[1] + PAGE_BYTES - 1) & -PAGE_BYTES;
    range->new_start = result;
    range->new_size_bytes = (call->arguments[2] + PAGE_BYTES - 1) & -PAGE_BYTES;
    range->advice = call->arguments[2];
    range->keeps_old = call->arguments[3] & MREMAP_DONTUNMAP;
    submit(range);
}

/*
 * Calls that unmap or replace a range are sent as they begin, because by the call's end the
 * addresses may have been used again.
 */
static __always_inline void begin_call(struct task_struct *task, const Call *call)
{
    if (call->kind == CALL_MUNMAP && call->arguments[0] == HEAP_MESSAGE_ADDRESS &&
        follows_heaps()) {
        pass_heap_message(task, call->pid, call->arguments);
        return;
    }
    if (call->kind == CALL_MUNMAP && settings.stack_depth)
        count_code(task, call->pid);
    if (call->arguments[0] % PAGE_BYTES != 0)
        return;
    if (call->kind == CALL_MUNMAP)
        send_range(PROBE_MUNMAP, call, 0);
    else if (call->kind == CALL_MMAP && call->arguments[3] & MAP_FIXED)
        send_range(PROBE_REPLACE, call, 0);
    else if (call->kind == CALL_SHMDT)
        send_range(PROBE_DETACH, call, 0);
}

static __always_inline bool empties_pages(const Call *call)
{
    uint32_t advice = call->arguments[2];
    return call->kind == CALL_MADVISE &&
           (advice == MADV_DONTNEED || advice == MADV_REMOVE || advice == MADV_DONTNEED_LOCKED ||
            advice == MADV_GUARD_INSTALL);
}

/* Sends what a call has done to the mappings, once it has succeeded. */
static __always_inline void end_call(struct task_struct *task, const Call *call, uint64_t result)
{
    if (call->kind == CALL_MUNMAP && settings.stack_depth &&
        call->arguments[0] != HEAP_MESSAGE_ADDRESS)
        notice_lost_code(task, call->pid);
    if (call->kind == CALL_MMAP && follows_heaps())
        notice_allocator_mapping(task, call->pid, result, call->arguments[1]);
    uint32_t advice = call->arguments[2];
    if (call->kind == CALL_MREMAP)
        send_range(PROBE_MREMAP, call, result);
    else if (call->kind == CALL_BRK)
        send_range(PROBE_BRK, call, result);
    else if (call->kind == CALL_MADVISE && (advice == MADV_DONTFORK || advice == MADV_DOFORK ||
                                            advice == MADV_WIPEONFORK || advice == MADV_KEEPONFORK))
        send_range(PROBE_FORK_ADVICE, call, 0);
}

/* ---- With fentry and fexit, at the functions of the calls ---- */

/* Fixing the call's kind leaves the verifier only that call's code to check. */
static __always_inline Call current_call_of(CallKind kind)
{
    Call call = current_call();
    call.kind = call.kind == kind ? kind : CALL_OTHER;
    return call;
}

static __always_inline int see_entry(CallKind kind)
{
    Call call = current_call_of(kind);
    begin_call(bpf_get_current_task_btf(), &call);
    return 0;
}

static __always_inline int see_return(CallKind kind, uint64_t result)
{
    Call call = current_call_of(kind);
    if (result >= (uint64_t)-LARGEST_ERRNO)
        return 0;
    if (empties_pages(&call))
        send_range(PROBE_FORGET, &call, 0);
    else
        end_call(bpf_get_current_task_btf(), &call, result);
    return 0;
}

/* A program belongs to one function, so the calls of 32-bit programs have their own. */
#define ON_ENTRY(name, kind)                                                                       \
    GATED_PROGRAM("fentry", name)                                                                  \
    {                                                                                              \
        return see_entry(kind);                                                                    \
    }
#define ON_RETURN(name, kind)                                                                      \
    GATED_PROGRAM("fexit", name)                                                                   \
    {                                                                                              \
        return see_return(kind, arguments[1]);                                                     \
    }

ON_ENTRY(munmap_entered, CALL_MUNMAP)
ON_ENTRY(mmap_entered, CALL_MMAP)
ON_ENTRY(shmdt_entered, CALL_SHMDT)
ON_ENTRY(old_munmap_entered, CALL_MUNMAP)
ON_ENTRY(old_mmap_entered, CALL_MMAP)
ON_ENTRY(old_shmdt_entered, CALL_SHMDT)
ON_RETURN(mremap_returned, CALL_MREMAP)
ON_RETURN(brk_returned, CALL_BRK)
ON_RETURN(madvise_returned, CALL_MADVISE)
ON_RETURN(munmap_returned, CALL_MUNMAP)
ON_RETURN(mmap_returned, CALL_MMAP)
ON_RETURN(old_mremap_returned, CALL_MREMAP)
ON_RETURN(old_brk_returned, CALL_BRK)
ON_RETURN(old_madvise_returned, CALL_MADVISE)

/* ---- With tracepoints, at the lock of the address space ---- */

#define FAILED ((uint64_t)-1)

static __always_inline uint64_t result_of_mremap(const Thread *thread, uint64_t mm,
                                                 const Call *call, bool has_resized)
{
    uint64_t start = call->arguments[0], flags = call->arguments[3], target = call->arguments[4];
    if (flags & MREMAP_FIXED) {
        bool keeps_old = flags & MREMAP_DONTUNMAP || !call->arguments[1];
        return find_area(mm, target) && (keeps_old || !find_area(mm, start)) ? target : FAILED;
    }
    return !has_resized               ? FAILED
           : thread->free_start       ? find_mapped(mm, thread->free_start)
           : flags & MREMAP_DONTUNMAP ? target
                                      : start;
}

/*
 * Works out what a call is about to return, from what it has done to the mappings. A new mapping
 * may begin after the free range that the kernel found for it, so as to suit huge pages.
 */
static __always_inline uint64_t result_of(const Thread *thread, struct mm_struct *mm,
                                          const Call *call)
{
    bool has_resized = mm->total_vm != thread->pages_before_call;
    if (call->kind == CALL_BRK)
        return mm->brk;
    if (call->kind == CALL_MREMAP)
        return result_of_mremap(thread, as_number(mm), call, has_resized);
    if (call->kind != CALL_MMAP)
        return 0;
    if (!has_resized && !(call->arguments[3] & MAP_FIXED))
        return FAILED;
    return thread->free_start ? find_mapped(as_number(mm), thread->free_start)
                              : call->arguments[0] & -PAGE_BYTES;
}

/*
 * Returns the current thread, if it is followed and is in a system call. The lock may be another
 * process's, as for a debugger, but not that of a program which exec is still building.
 */
static __always_inline Thread *caller_at_lock(struct task_struct *task, struct mm_struct *mm)
{
    return call_of(task) >= 0 && !(task->flags & PF_KTHREAD) && is_followed(pid_of_typed(task)) &&
                   BPF_CORE_READ(mm, env_end)
               ? thread_of(task)
               : NULL;
}

GATED_PROGRAM("raw_tp", lock_taken)
{
    struct task_struct *task = bpf_get_current_task_btf();
    uint64_t is_write = arguments[1], is_taken = arguments[2];
    if (settings.locks_name_cgroup) {
        is_write = is_taken;
        is_taken = *(volatile uint64_t *)&arguments[3];
    }
    Thread *thread = is_taken ? caller_at_lock(task, (struct mm_struct *)arguments[0]) : NULL;
    if (!thread)
        return 0;
    begin_counting_faults(thread, task);
    if (!is_write || arguments[0] != as_number(task->mm))
        return 0;
    thread->is_changing = true;
    thread->pages_before_call = task->mm->total_vm;
    thread->break_before_call = task->mm->brk;
    thread->free_start = thread->populating_call = 0;
    Call call = current_call();
    begin_call(task, &call);
    return 0;
}

GATED_PROGRAM("raw_tp", free_range_found)
{
    struct task_struct *task = bpf_get_current_task_btf();
    Thread *thread = is_followed(pid_of_typed(task)) ? thread_of(task) : NULL;
    if (thread && arguments[0] < (uint64_t)-LARGEST_ERRNO)
        thread->free_start = arguments[0];
    return 0;
}

GATED_PROGRAM("raw_tp", lock_released)
{
    struct task_struct *task = bpf_get_current_task_btf();
    Thread *thread = caller_at_lock(task, (struct mm_struct *)arguments[0]);
    if (!thread)
        return 0;
    Call call = current_call();
    bool has_changed = thread->is_changing && arguments[0] == as_number(task->mm);
    if (has_changed) {
        uint64_t result = result_of(thread, task->mm, &call);
        thread->is_changing = false;
        thread->call_result = result == FAILED ? 0 : result;
        if (result != FAILED)
            end_call(task, &call, result);
    }
    /* The pages that a call has mapped come after its change to the mappings. */
    end_counting_faults(thread, task, has_changed && call.kind != CALL_OTHER);
    return 0;
}

/*
 * Since Linux 6.17, madvise() empties pages without that lock. It is seen by the pages that it has
 * taken, in one of two ways, and so may be sent more than once.
 */
static __always_inline int see_pages_taken(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (call_of(task) != (task->thread_info.status & TS_COMPAT ? 219 : 28))
        return 0;
    Call call = current_call();
    Thread *thread = empties_pages(&call) ? thread_of(task) : NULL;
    if (!thread)
        return 0;
    send_range(PROBE_FORGET, &call, 0);
    thread->populating_call = 0;
    send_size_after_freeing(task);
    return 0;
}

SEC("raw_tp")
int translations_flushed(uint64_t *arguments)
{
    enum {
        TLB_LOCAL_MM_SHOOTDOWN = 3,
        TLB_REMOTE_SEND_IPI = 4
    };
    int reason = (int)arguments[0];
    return reason == TLB_LOCAL_MM_SHOOTDOWN || reason == TLB_REMOTE_SEND_IPI ? see_pages_taken()
                                                                             : 0;
}

SEC("raw_tp")
int size_changed(void)
{
    return see_pages_taken();
}
