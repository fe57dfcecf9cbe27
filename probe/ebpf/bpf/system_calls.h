/* The calls that take memory away from a process. Perf events report only what it gains. */
#pragma once

#include "probe/ebpf/bpf/faults.h"
#include "probe/ebpf/bpf/file_calls.h"
#include "probe/ebpf/bpf/heap_messages.h"
#include "probe/ebpf/bpf/populating.h"

enum {
    MAP_FIXED = 0x10,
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
    uint64_t arguments[4];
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
    if (is_32_bit)
        return (Call){
            kind,
            pid,
            {(uint32_t)regs->bx, (uint32_t)regs->cx, (uint32_t)regs->dx, (uint32_t)regs->si}};
    return (Call){kind,
                  pid,
                  {BPF_CORE_READ(regs, di), BPF_CORE_READ(regs, si), BPF_CORE_READ(regs, dx),
                   BPF_CORE_READ(regs, r10)}};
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
 * Calls that unmap or replace a range are sent on entry, because by the call's end the addresses
 * may have been used again.
 */
GATED_PROGRAM("raw_tp", call_entered)
{
    /*
     * The call may take faults without a trap. With tracepoints alone, those would make a fault
     * that is still open look lost, so it is closed first.
     */
    struct task_struct *task = bpf_get_current_task_btf();
    if (!settings.hooks_functions) {
        close_current_fault();
        if (is_followed(pid_of_typed(task)))
            begin_counting_faults(task);
    }
    if (settings.files)
        file_call_entered();
    Call call = current_call();
    if (call.kind == CALL_MUNMAP && call.arguments[0] == HEAP_MESSAGE_ADDRESS && follows_heaps()) {
        pass_heap_message(task, call.pid, call.arguments);
        return 0;
    }
    if (call.kind == CALL_MUNMAP && settings.stack_depth)
        count_code(task, call.pid);
    if (call.arguments[0] % PAGE_BYTES != 0)
        return 0;
    if (call.kind == CALL_MUNMAP)
        send_range(PROBE_MUNMAP, &call, 0);
    else if (call.kind == CALL_MMAP && call.arguments[3] & MAP_FIXED)
        send_range(PROBE_REPLACE, &call, 0);
    else if (call.kind == CALL_SHMDT)
        send_range(PROBE_DETACH, &call, 0);
    return 0;
}

static __always_inline void send_success(struct task_struct *task, const Call *call,
                                         uint64_t result)
{
    if (call->kind == CALL_MUNMAP && settings.stack_depth)
        notice_lost_code(task, call->pid);
    if (call->kind == CALL_MMAP && follows_heaps())
        notice_allocator_mapping(task, call->pid, result, call->arguments[1]);
    uint32_t advice = call->arguments[2];
    if (call->kind == CALL_MREMAP)
        send_range(PROBE_MREMAP, call, result);
    else if (call->kind == CALL_BRK)
        send_range(PROBE_BRK, call, result);
    else if (call->kind == CALL_MADVISE &&
             (advice == MADV_DONTNEED || advice == MADV_REMOVE || advice == MADV_DONTNEED_LOCKED ||
              advice == MADV_GUARD_INSTALL))
        send_range(PROBE_FORGET, call, 0);
    else if (call->kind == CALL_MADVISE && (advice == MADV_DONTFORK || advice == MADV_DOFORK ||
                                            advice == MADV_WIPEONFORK || advice == MADV_KEEPONFORK))
        send_range(PROBE_FORK_ADVICE, call, 0);
}

GATED_PROGRAM("raw_tp", call_returned)
{
    uint64_t result = arguments[1];
    if (settings.files)
        file_call_returned((int64_t)result);
    struct task_struct *task = bpf_get_current_task_btf();
    Call call = current_call();
    bool has_failed = result >= (uint64_t)-LARGEST_ERRNO;
    if (!has_failed)
        send_success(task, &call, result);
    /* The pages that a call has mapped come after its change to the mappings. */
    if (!settings.hooks_functions && is_followed(pid_of_typed(task)))
        end_counting_faults(task, pid_of_current_memory(task), call.kind != CALL_OTHER,
                            has_failed ? 0 : result);
    return 0;
}
