/*
 * A program that begins something leaves its data in its thread's slot, for the program that ends
 * it. Unlike a hash or task storage this never allocates, so it works when memory has run out.
 *
 * Each thread has a choice of THREAD_WAYS slots, and takes the one that was used longest ago. The
 * data in a slot names its thread, which is how a thread learns that another has taken its slot.
 */
#pragma once

#include "probe/ebpf/bpf/common.h"

#define THREAD_WAYS 4
#define THREAD_SETS 2048
#define THREAD_SLOTS (THREAD_SETS * THREAD_WAYS)
#define NO_SLOT THREAD_SLOTS

typedef struct {
    uint32_t threads[THREAD_WAYS];
    uint32_t used_jiffies[THREAD_WAYS];
} SlotOwners;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, THREAD_SETS);
    __type(key, uint32_t);
    __type(value, SlotOwners);
} slot_owners SEC(".maps");

#define THREAD_SLOT_MAP(name, value_type)                                                          \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_ARRAY);                                                          \
        __uint(max_entries, THREAD_SLOTS);                                                         \
        __type(key, uint32_t);                                                                     \
        __type(value, value_type);                                                                 \
    } name SEC(".maps") /* NOLINT(bugprone-macro-parentheses) */

/* A call costs as much as all of this, so the programs that run at every fault use it directly. */
static __always_inline uint32_t find_slot_inline(uint32_t thread)
{
    uint32_t set = thread % THREAD_SETS;
    SlotOwners *owners = bpf_map_lookup_elem(&slot_owners, &set);
    for (uint32_t way = 0; owners && way < THREAD_WAYS; way++) {
        if (owners->threads[way] == thread) {
            owners->used_jiffies[way] = bpf_jiffies64();
            return set * THREAD_WAYS + way;
        }
    }
    return NO_SLOT;
}

/*
 * find_slot() and take_slot() are not static, so that the verifier checks each of them once for all
 * of its callers.
 */
__noinline uint32_t find_slot(uint32_t thread)
{
    return find_slot_inline(thread);
}

__noinline uint32_t take_slot(uint32_t thread)
{
    uint32_t set = thread % THREAD_SETS, now = bpf_jiffies64();
    SlotOwners *owners = bpf_map_lookup_elem(&slot_owners, &set);
    if (!owners)
        return NO_SLOT;
    uint32_t oldest = 0, oldest_age = 0;
    for (uint32_t way = 0; way < THREAD_WAYS; way++) {
        uint32_t age = now - owners->used_jiffies[way];
        if (age >= oldest_age) {
            oldest = way;
            oldest_age = age;
        }
    }
    /* Of two threads that choose the same slot at the same moment, the slower takes the next. */
    if (__sync_lock_test_and_set(&owners->used_jiffies[oldest], now) == now)
        oldest = (oldest + 1) % THREAD_WAYS;
    owners->used_jiffies[oldest] = now;
    owners->threads[oldest] = thread;
    return set * THREAD_WAYS + oldest;
}

/* Returns the thread's value in `map`, or NULL if the thread has no slot. */
static __always_inline void *thread_slot_if_any(void *map, uint32_t thread)
{
    uint32_t index = find_slot(thread);
    return bpf_map_lookup_elem(map, &index);
}

/* `found` is what find_slot() has returned for the thread. */
static __always_inline uint32_t own_slot(uint32_t found, uint32_t thread)
{
    return found == NO_SLOT ? take_slot(thread) : found;
}

static __always_inline void *value_in(void *map, uint32_t index)
{
    return bpf_map_lookup_elem(map, &index);
}

static __always_inline void *thread_slot(void *map, uint32_t thread)
{
    return value_in(map, own_slot(find_slot(thread), thread));
}

/* What lasts from one of a thread's events to the next. It is all zeroes in a slot that is new. */
typedef struct {
    uint32_t id;
    /* The counts of the thread's faults that have been accounted for, during a system call. */
    bool is_in_call;
    uint64_t minor_count, major_count;
    uint64_t call_start_ns;
    /* Without fentry, these follow a call that changes the mappings. */
    bool is_changing;
    uint64_t pages_before_call;
    uint64_t break_before_call;
    uint64_t free_start; /* The kernel has found room for a new mapping here. */
    uint64_t call_result;
    uint64_t populating_call; /* a hash of the call that has mapped all up to `populated_end` */
    uint64_t populated_end;
    uint64_t title_hash;
    uint64_t title_ns;
    uint64_t stack_hash; /* 0 unless the latest stack was sent, and needed no copy */
    uint64_t stack_ns;
} Thread;

THREAD_SLOT_MAP(threads, Thread);

static __always_inline Thread *thread_in(uint32_t slot, struct task_struct *task)
{
    Thread *thread = value_in(&threads, slot);
    if (thread && thread->id != (uint32_t)task->pid)
        *thread = (Thread){.id = task->pid};
    return thread;
}

static __always_inline Thread *thread_of(struct task_struct *task)
{
    return thread_in(own_slot(find_slot(task->pid), task->pid), task);
}

/* What lasts for a process. Processes whose pids share a slot only cause each other some work. */
typedef struct {
    uint32_t code_epoch; /* This changes whenever some of the process's code has gone. */
    uint32_t code_pages;
    uint32_t unplaced_count; /* faults without a trap whose pages have not been searched for */
    uint32_t searched_call;  /* a hash of the call for which they were last searched for */
    bool has_populated;
} Process;

#define PROCESS_SLOTS 32768

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PROCESS_SLOTS);
    __type(key, uint32_t);
    __type(value, Process);
} processes SEC(".maps");

static __always_inline Process *process_of(uint32_t pid)
{
    uint32_t index = pid % PROCESS_SLOTS;
    return bpf_map_lookup_elem(&processes, &index);
}
