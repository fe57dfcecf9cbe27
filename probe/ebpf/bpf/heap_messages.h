/*
 * Passes on the messages of the library that --heap preloads. preload/heap/tables.h defines them.
 */
#pragma once

#include "probe/ebpf/bpf/stacks.h"

#define HEAP_PAYLOAD_BYTES (HEAP_MESSAGE_ROW_COUNT * sizeof(HeapRow))

static __always_inline bool follows_heaps(void)
{
    return settings.may_follow_heaps && state.follows_heaps;
}

static __always_inline void send_heap_site(struct task_struct *task, uint32_t pid,
                                           const uint64_t arguments[5])
{
    uint64_t time_ns = bpf_ktime_get_ns();
    uint32_t stack_key = capture_stack(pid, time_ns, true);
    ProbeHeapMessage *record = reserve_at(sizeof *record, PROBE_HEAP_MESSAGE, pid, time_ns);
    if (!record)
        return;
    record->head.tid = tid_of_typed(task);
    record->kind = HEAP_MESSAGE_SITE;
    record->stack_key = stack_key;
    record->a = arguments[2];
    record->b = arguments[3];
    submit(record);
}

static __always_inline void send_heap_payload(uint32_t pid, uint32_t kind, uint64_t address,
                                              uint64_t size_bytes)
{
    ProbeHeapMessage *record =
        reserve(sizeof *record + HEAP_PAYLOAD_BYTES, PROBE_HEAP_MESSAGE, pid);
    if (!record)
        return;
    asm volatile("" : "+r"(size_bytes));
    bool is_read = size_bytes <= HEAP_PAYLOAD_BYTES &&
                   bpf_probe_read_user(record->payload, size_bytes, (void *)address) == 0;
    if (!is_read)
        count_loss(record->head.time_ns);
    record->kind = kind;
    record->b = is_read ? size_bytes : 0;
    submit(record);
}

/* `arguments` are those of the call of munmap() that carries the message. */
static __always_inline void pass_heap_message(struct task_struct *task, uint32_t pid,
                                              const uint64_t arguments[5])
{
    if (arguments[1] == HEAP_MESSAGE_SITE)
        send_heap_site(task, pid, arguments);
    else if (arguments[1] == HEAP_MESSAGE_STATE || arguments[1] == HEAP_MESSAGE_ROWS)
        send_heap_payload(pid, arguments[1], arguments[2], arguments[3]);
}

/* Tells the daemon of a new mapping if it is the allocator that has made it. */
static __always_inline void notice_allocator_mapping(struct task_struct *task, uint32_t pid,
                                                     uint64_t start, uint64_t size_bytes)
{
    uint64_t offset =
        read_user_word(HEAP_OWN_START + __builtin_offsetof(HeapHeader, inside_offset));
    uint8_t is_inside = 0;
    if (offset)
        bpf_probe_read_user(&is_inside, sizeof is_inside, (void *)(task->thread.fsbase + offset));
    ProbeHeapMessage *record = is_inside ? reserve(sizeof *record, PROBE_HEAP_MESSAGE, pid) : NULL;
    if (!record)
        return;
    record->kind = HEAP_MESSAGE_MAPPED;
    record->a = start;
    record->b = (size_bytes + PAGE_BYTES - 1) & -PAGE_BYTES;
    submit(record);
}
