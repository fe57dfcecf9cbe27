/* The maps, and what every program needs: whom to follow, and how to send a record. */
#pragma once

#include "probe/ebpf/bpf/kernel.h"

#define PAGE_BYTES (UINT64_C(1) << PROBE_PAGE_SHIFT)

const volatile ProbeSettings settings SEC(".rodata.settings");
ProbeState state SEC(".data.state");

/* The daemon sets the sizes of the maps `ring` and `wanted_frames` before it loads them. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, uint32_t);
    __type(value, ProbeFrameGroup);
} wanted_frames SEC(".maps");

/* Only the gates use this map; see probe/ebpf/gates.h. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, PROBE_PID_LIMIT);
} last_gates SEC(".maps");

/*
 * Begins a program that gates may jump to, through the first entry of its jump table. Several
 * preempted threads can then be in the middle of it on one CPU, so it must not keep anything in a
 * place of that CPU. Since Linux 6.13 even its stack would be such a place, unless it has a tail
 * call, and so it makes one, to an entry that is always empty.
 *
 * A hook that can fire in an interrupt, or within a program, must have no gates. They would reset
 * the thread's place among the gates of the hook that was interrupted, which would then run twice.
 */
#define GATED_PROGRAM(section, name)                                                               \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_PROG_ARRAY);                                                     \
        __uint(max_entries, 2);                                                                    \
        __uint(key_size, sizeof(uint32_t));                                                        \
        __uint(value_size, sizeof(uint32_t));                                                      \
    } name##_jump SEC(".maps");                                                                    \
    static __always_inline int name##_body(uint64_t *arguments);                                   \
    SEC(section) int name(uint64_t *arguments)                                                     \
    {                                                                                              \
        bpf_tail_call(arguments, &name##_jump, 1);                                                 \
        return name##_body(arguments);                                                             \
    }                                                                                              \
    static __always_inline int name##_body(uint64_t *arguments __attribute__((unused)))

/* Reads the first five arguments of a system call, whose registers depend on its word size. */
static __always_inline void read_call_arguments(struct pt_regs *regs, bool is_32_bit,
                                                uint64_t *words)
{
    if (is_32_bit) {
        words[0] = (uint32_t)BPF_CORE_READ(regs, bx);
        words[1] = (uint32_t)BPF_CORE_READ(regs, cx);
        words[2] = (uint32_t)BPF_CORE_READ(regs, dx);
        words[3] = (uint32_t)BPF_CORE_READ(regs, si);
        words[4] = (uint32_t)BPF_CORE_READ(regs, di);
    } else {
        words[0] = regs->di;
        words[1] = regs->si;
        words[2] = regs->dx;
        words[3] = regs->r10;
        words[4] = regs->r8;
    }
}

/* Since Linux 6.2, a cast turns a read into a plain load, which is many times faster. */
static __always_inline struct __kernel_timespec *as_words(uint64_t address)
{
    return bpf_rdonly_cast((void *)address, bpf_core_type_id_kernel(struct __kernel_timespec));
}

/* Returns the word at a kernel address, or 0 if there is nothing at the address. */
static __always_inline uint64_t read_word(uint64_t address)
{
    if (settings.can_cast)
        return as_words(address)->tv_sec;
    uint64_t word;
    bpf_probe_read_kernel(&word, sizeof word, (void *)address);
    return word;
}

static __always_inline void read_pair(uint64_t address, uint64_t pair[2])
{
    if (settings.can_cast) {
        struct __kernel_timespec *words = as_words(address);
        pair[0] = words->tv_sec;
        pair[1] = words->tv_nsec;
    } else {
        bpf_probe_read_kernel(pair, 2 * sizeof *pair, (void *)address);
    }
}

/*
 * Returns a pointer as a number that the verifier lets us compute with and pass on. It takes a
 * negated pointer for a plain number.
 */
static __always_inline uint64_t as_number(const void *pointer)
{
    uint64_t number = (uint64_t)pointer;
    asm volatile("%0 = -%0; %0 = -%0" : "+r"(number));
    return number;
}

/* Returns an argument of a traced function, as a number that the verifier lets us compute with. */
static __always_inline uint64_t argument(void *context, uint32_t index)
{
    uint64_t value = 0;
    bpf_get_func_arg(context, index, &value);
    return value;
}

static __always_inline uint64_t pid_entry(struct pid *pid, uint32_t level)
{
    return (uint64_t)pid + bpf_core_field_offset(struct pid, numbers) +
           level * bpf_core_type_size(struct upid);
}

/* Returns the thread's id in the daemon's pid namespace, or 0 if it has none there. */
static __always_inline uint32_t tid_of(struct task_struct *task)
{
    if (!settings.in_pid_namespace)
        return BPF_CORE_READ(task, pid);
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    if (BPF_CORE_READ(pid, level) < state.pid_level)
        return 0;
    struct upid *entry = (struct upid *)pid_entry(pid, state.pid_level);
    return (uint64_t)BPF_CORE_READ(entry, ns) == state.pid_namespace ? BPF_CORE_READ(entry, nr) : 0;
}

static __always_inline uint32_t pid_of(struct task_struct *task)
{
    return settings.in_pid_namespace ? tid_of(BPF_CORE_READ(task, group_leader))
                                     : (uint32_t)BPF_CORE_READ(task, tgid);
}

/*
 * The two `_typed` functions spare the hot paths a helper call. They can be used only where the
 * verifier knows that `task` points to a task.
 */
static __always_inline uint32_t tid_of_typed(struct task_struct *task)
{
    return settings.in_pid_namespace ? tid_of(task) : (uint32_t)task->pid;
}

static __always_inline uint32_t pid_of_typed(struct task_struct *task)
{
    return settings.in_pid_namespace ? pid_of(task) : (uint32_t)task->tgid;
}

/* Returns the pid that owns an address space, or 0 for one that exec is still building. */
static __always_inline uint32_t pid_of_memory(struct mm_struct *mm)
{
    struct task_struct *owner =
        bpf_core_field_exists(mm->owner) ? BPF_CORE_READ(mm, owner) : bpf_get_current_task_btf();
    return BPF_CORE_READ(owner, mm) == mm ? pid_of(owner) : 0;
}

static __always_inline uint64_t *followed_word(uint32_t pid)
{
    uint64_t index = pid / 64;
    asm volatile("" : "+r"(index)); /* This keeps the bound below visible to the verifier. */
    return &state.followed[index % (PROBE_PID_LIMIT / 64)];
}

static __always_inline bool is_followed(uint32_t pid)
{
    return *followed_word(pid) >> pid % 64 & 1;
}

static __always_inline void set_bits(uint64_t *word, uint64_t bits, bool value)
{
    if (value && (*word & bits) != bits)
        __sync_fetch_and_or(word, bits);
    else if (!value && *word & bits)
        __sync_fetch_and_and(word, ~bits);
}

static __always_inline void set_followed(uint32_t pid, bool followed)
{
    set_bits(followed_word(pid), UINT64_C(1) << pid % 64, followed);
}

/* A light run of the whole machine keeps no bits, so that its memory is the same on every host. */
static __always_inline bool wants_every_frame(void)
{
    return settings.is_light && settings.scope == PROBE_SCOPE_ALL;
}

static __always_inline ProbeFrameGroup *frame_group(uint64_t frame)
{
    uint32_t index = frame / PROBE_FRAME_GROUP;
    return wants_every_frame() ? NULL : bpf_map_lookup_elem(&wanted_frames, &index);
}

/*
 * In the functions below, `count` is a power of two and `frame` is a multiple of it, as with every
 * folio.
 */
static __always_inline uint64_t frame_bits(uint64_t frame, uint32_t count)
{
    return count >= 64 ? UINT64_MAX : ((UINT64_C(1) << count) - 1) << frame % 64;
}

static __always_inline uint64_t *frame_word(ProbeFrameGroup *group, uint64_t frame)
{
    uint64_t index = frame / 64;
    asm volatile("" : "+r"(index));
    return &group->bits[index % (PROBE_FRAME_GROUP / 64)];
}

/*
 * Compares two numbers for a loop that also has a constant bound. With a plain comparison, clang 23
 * would merge the two bounds into one, which the verifier then does not know to be small.
 */
static __always_inline bool is_below(uint32_t value, uint32_t bound)
{
    asm volatile("" : "+r"(value));
    return value < bound;
}

static __always_inline void set_wanted(uint64_t frame, uint32_t count, bool wanted)
{
    ProbeFrameGroup *group = frame_group(frame);
    for (uint32_t done = 0; group && done < PROBE_FRAME_GROUP && is_below(done, count); done += 64)
        set_bits(frame_word(group, frame + done), frame_bits(frame, count), wanted);
}

/* Wants one frame, unless it is 0. It is not static, so that the verifier checks it only once. */
__noinline int want_frame(uint64_t frame)
{
    if (frame)
        set_wanted(frame, 1, true);
    return 0;
}

static __always_inline bool is_wanted(uint64_t frame, uint32_t count)
{
    ProbeFrameGroup *group = frame_group(frame);
    for (uint32_t done = 0; group && done < PROBE_FRAME_GROUP && is_below(done, count); done += 64)
        if (*frame_word(group, frame + done) & frame_bits(frame, count))
            return true;
    return wants_every_frame();
}

static __always_inline void count_loss(uint64_t time_ns)
{
    __sync_val_compare_and_swap(&state.first_lost_ns, 0, time_ns);
    __sync_fetch_and_add(&state.lost_count, 1);
}

/* Returns a record with its head filled in. If the ring is full, counts a loss and returns NULL. */
static __always_inline void *reserve_at(uint64_t size_bytes, ProbeRecordType type, uint32_t pid,
                                        uint64_t time_ns)
{
    ProbeHead *head = bpf_ringbuf_reserve(&ring, size_bytes, 0);
    if (!head) {
        count_loss(time_ns);
        return NULL;
    }
    *head = (ProbeHead){.time_ns = time_ns, .pid = pid, .type = type};
    return head;
}

/*
 * The time is taken before the record is. If the thread is preempted in between, the record is then
 * only late, and does not make the daemon read perf's records ahead of those that follow it.
 */
static __always_inline void *reserve(uint64_t size_bytes, ProbeRecordType type, uint32_t pid)
{
    return reserve_at(size_bytes, type, pid, bpf_ktime_get_ns());
}

/*
 * The daemon looks every few milliseconds: waking it would cost more than the fault itself. With
 * --light it looks less often, and is woken once a quarter of the ring is full.
 */
static __always_inline uint64_t wake_flag(void)
{
    if (!settings.is_light || state.is_waking ||
        bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) <
            bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 4)
        return BPF_RB_NO_WAKEUP;
    state.is_waking = true;
    return BPF_RB_FORCE_WAKEUP;
}

static __always_inline void submit(void *record)
{
    bpf_ringbuf_submit(record, wake_flag());
}

static __always_inline void wake_daemon(void)
{
    ProbeHead head = {.time_ns = bpf_ktime_get_ns(), .type = PROBE_WAKE};
    bpf_ringbuf_output(&ring, &head, sizeof head, BPF_RB_FORCE_WAKEUP);
}

/* Adds the name of the next folder up. Returns false if the path is full or the name unreadable. */
static __always_inline bool path_add(ProbePath *path, const char *name)
{
    uint64_t used_bytes = *(volatile uint32_t *)&path->size_bytes;
    if (used_bytes >= PROBE_PATH_BYTES)
        return false;
    long size_bytes = bpf_probe_read_kernel_str(&path->names[used_bytes], PROBE_NAME_BYTES, name);
    if (size_bytes <= 0)
        return false;
    path->size_bytes = used_bytes + size_bytes;
    return true;
}
