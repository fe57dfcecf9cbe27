/*
 * The time that threads lose to the kernel's management of memory. A thread has at most one stall
 * at a time: a wait within reclaim or compaction is part of that.
 */
#pragma once

#include "probe/ebpf/bpf/faults.h"
#include "probe/ebpf/bpf/file_calls.h"

enum {
    RWSEM_WRITER_LOCKED = 1,
    RWSEM_READER_OWNED = 1,
    RWSEM_OWNER_FLAGS = 7,
    LCB_F_READ_OR_WRITE = 1 << 1 | 1 << 2,
};

typedef struct {
    uint32_t thread;
    uint16_t sleeps_before;
    bool is_over_high; /* The thread is in the function that enforces memory.high. */
    uint64_t start_ns;
    uint64_t added_frame;
    ProbeInode added_file;
    uint64_t added_file_page;
    ProbeStall record; /* Its `kind` is PROBE_STALL_NONE between stalls. */
} Stall;

THREAD_SLOT_MAP(stalls, Stall);

/* Returns the current thread's slot, or NULL if the thread is not followed. */
static __always_inline Stall *current_stall(struct task_struct *task)
{
    Stall *stall = !(task->flags & PF_KTHREAD) && is_followed(pid_of_typed(task))
                       ? thread_slot(&stalls, task->pid)
                       : NULL;
    if (stall && stall->thread != (uint32_t)task->pid) {
        __builtin_memset(stall, 0, sizeof *stall);
        stall->thread = task->pid;
    }
    return stall;
}

static __always_inline bool is_in_fault(struct task_struct *task)
{
    if (settings.is_light)
        return counter_in_fault(task);
    Fault *fault = thread_slot_if_any(&faults, task->pid);
    return fault && fault->thread == (uint32_t)task->pid &&
           fault->count_before == fault_count_of(task);
}

static __always_inline Stall *begin_stall(struct task_struct *task, ProbeStallKind kind)
{
    Stall *stall = current_stall(task);
    bool is_busy = stall && stall->record.kind != PROBE_STALL_NONE &&
                   stall->record.kind <= PROBE_STALL_COMPACTION;
    if (!stall || (is_busy && kind > PROBE_STALL_COMPACTION))
        return NULL;
    __builtin_memset(&stall->record, 0, sizeof stall->record);
    stall->record.kind = kind;
    stall->sleeps_before = task->nvcsw;
    stall->start_ns = bpf_ktime_get_ns();
    return stall;
}

/*
 * With --light the stall's fault may only be counted, so the stall stands alone, and is left out of
 * the fault's latency. Returns whether the stall is to be sent, and otherwise counts it.
 */
__noinline bool is_kept_whole(ProbeStall *record)
{
    struct task_struct *task = bpf_get_current_task_btf();
    Counter *counter = counter_in_fault(task);
    if (!record)
        return false;
    if (counter)
        counter->stalled_ns += record->duration_ns;
    if (spend(&state.whole_allowance)) {
        send_held_bundles(task->pid, false);
        return true;
    }
    ProbeBundle bundle;
    __builtin_memset(&bundle, 0, sizeof bundle);
    bundle.head = record->head;
    bundle.file = record->file;
    if (record->kind == PROBE_STALL_LOCK) {
        bundle.holder_pid = record->holder_pid;
        bundle.holder_tid = record->holder_tid;
    }
    bundle.kind = PROBE_BUNDLE_OF_STALLS;
    bundle.detail = record->kind;
    bundle.is_counted = true;
    bundle.count = 1;
    bundle.duration_ns = record->duration_ns;
    hold_bundle(&bundle);
    return false;
}

/* Ends the thread's stall if it is of this kind. Returns the thread's slot, or NULL. */
static __always_inline Stall *end_stall(struct task_struct *task, ProbeStallKind kind)
{
    Stall *stall = current_stall(task);
    if (!stall || stall->record.kind != kind)
        return stall;
    ProbeStall *record = &stall->record;
    record->head =
        (ProbeHead){bpf_ktime_get_ns(), pid_of_typed(task), tid_of_typed(task), PROBE_STALL};
    record->duration_ns = record->head.time_ns - stall->start_ns;
    record->in_fault = !settings.is_light && is_in_fault(task);
    if ((!settings.is_light || is_kept_whole(record)) &&
        bpf_ringbuf_output(&ring, record, sizeof *record, wake_flag()) != 0)
        count_loss(record->head.time_ns);
    record->kind = PROBE_STALL_NONE;
    return stall;
}

/* ---- Compaction ---- */

GATED_PROGRAM("raw_tp", compaction_began)
{
    begin_stall(bpf_get_current_task_btf(), PROBE_STALL_COMPACTION);
    return 0;
}

GATED_PROGRAM("raw_tp", compaction_ended)
{
    end_stall(bpf_get_current_task_btf(), PROBE_STALL_COMPACTION);
    return 0;
}

/* ---- Throttling, which is the sleep that follows the last attempt to reclaim ---- */

GATED_PROGRAM("fentry", over_high_entered)
{
    Stall *stall = current_stall(bpf_get_current_task_btf());
    if (stall) {
        stall->is_over_high = true;
        stall->record.kind = PROBE_STALL_NONE;
    }
    return 0;
}

static __always_inline void end_cgroup_reclaim(struct task_struct *task)
{
    Stall *stall = end_stall(task, PROBE_STALL_CGROUP_RECLAIM);
    if (stall && stall->is_over_high)
        begin_stall(task, PROBE_STALL_THROTTLE);
}

GATED_PROGRAM("fexit", over_high_done)
{
    struct task_struct *task = bpf_get_current_task_btf();
    Stall *stall = current_stall(task);
    if (!stall)
        return 0;
    stall->is_over_high = false;
    if (stall->sleeps_before != (uint16_t)task->nvcsw)
        end_stall(task, PROBE_STALL_THROTTLE);
    stall->record.kind = PROBE_STALL_NONE;
    return 0;
}

/* ---- The lock of the address space ---- */

static __always_inline bool is_own_lock(struct task_struct *task, uint64_t lock)
{
    return lock ==
           (uint64_t)BPF_CORE_READ(task, mm) + bpf_core_field_offset(struct mm_struct, mmap_lock);
}

/* The kernel passes here for every contended lock, and so the first checks must be quick. */
SEC("raw_tp")
int contention_began(uint64_t *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct rw_semaphore *lock = (struct rw_semaphore *)arguments[0];
    Stall *stall = arguments[1] & LCB_F_READ_OR_WRITE && is_own_lock(task, arguments[0])
                       ? begin_stall(task, PROBE_STALL_LOCK)
                       : NULL;
    if (!stall)
        return 0;
    /* While readers have the lock, its `owner` is merely one that has had it. */
    uint64_t owner = BPF_CORE_READ(lock, owner.counter);
    struct task_struct *holder = (struct task_struct *)(owner & ~(uint64_t)RWSEM_OWNER_FLAGS);
    if (!holder || owner & RWSEM_READER_OWNED ||
        !(BPF_CORE_READ(lock, count.counter) & RWSEM_WRITER_LOCKED))
        return 0;
    stall->record.holder_pid = pid_of(holder);
    stall->record.holder_tid = tid_of(holder);
    if (stall->record.holder_pid)
        BPF_CORE_READ_STR_INTO(&stall->record.holder_name, holder, comm);
    return 0;
}

SEC("raw_tp")
int contention_ended(uint64_t *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (is_followed(pid_of_typed(task)) && is_own_lock(task, arguments[0]))
        end_stall(task, PROBE_STALL_LOCK);
    return 0;
}

/* ---- Pages of files that are on their way from storage ---- */

/* Returns the number of the system call that a task is in, or a negative number in a trap. */
static __always_inline int64_t call_of(struct task_struct *task)
{
    return (int64_t)((struct pt_regs *)bpf_task_pt_regs(task))->orig_ax;
}

/* Tells whether the thread is in a call that reads a file through the page cache. */
static __always_inline bool is_reading(struct task_struct *task)
{
    enum {
        READ = 0,
        PREAD64 = 17,
        READV = 19,
        SENDFILE = 40,
        SPLICE = 275,
        PREADV = 295,
        COPY_FILE_RANGE = 326,
        PREADV2 = 327
    };
    const unsigned direct = 040000; /* O_DIRECT */
    int64_t call = call_of(task);
    if (call != READ && call != PREAD64 && call != READV && call != SENDFILE && call != SPLICE &&
        call != PREADV && call != COPY_FILE_RANGE && call != PREADV2)
        return false;
    struct pt_regs *registers = (struct pt_regs *)bpf_task_pt_regs(task);
    uint64_t first = BPF_CORE_READ(registers, di), second = BPF_CORE_READ(registers, si);
    struct file *file = file_at((int)(call == SENDFILE ? second : first));
    return !(BPF_CORE_READ(file, f_flags) & direct);
}

/*
 * The function that waits for a page cannot be hooked. So a wait is taken to be for the page that
 * the thread last added to the cache, which is that page or one that is being read ahead with it.
 */
static __always_inline void see_added_page(struct task_struct *task, const ProbePages *pages)
{
    Stall *stall = settings.hooks_functions ? current_stall(task) : NULL;
    if (stall && settings.is_light) {
        stall->added_file = pages->file;
        stall->added_file_page = pages->file_page;
    } else if (stall) {
        stall->added_frame = pages->frame;
    }
}

GATED_PROGRAM("fentry", io_wait_entered)
{
    struct task_struct *task = bpf_get_current_task_btf();
    Stall *stall = is_followed(pid_of_typed(task)) && is_reading(task) && !is_in_fault(task)
                       ? begin_stall(task, PROBE_STALL_READ)
                       : NULL;
    if (stall) {
        stall->record.frame = stall->added_frame;
        stall->record.file = stall->added_file;
        stall->record.file_page = stall->added_file_page;
    }
    return 0;
}

GATED_PROGRAM("fexit", io_wait_done)
{
    end_stall(bpf_get_current_task_btf(), PROBE_STALL_READ);
    return 0;
}
