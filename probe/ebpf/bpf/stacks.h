/*
 * Captures the current thread's user stack. The walk follows the rules that the daemon has taught.
 * Where it lacks one, the rest of the stack is copied, for the daemon to unwind and to learn from.
 */
#pragma once

#include "probe/ebpf/bpf/python.h"

#define NO_WINDOW 1
#define RED_ZONE_BYTES 128
#define LONGEST_COPY_BYTES (256u << 10)
#define TOP_BYTES (64u << 10)
#define BLIND_COPY_BYTES (32u << 10) /* This much is copied of a stack whose top is not known. */
#define LARGEST_THREAD_STACK_BYTES (8u << 20)
#define LARGEST_STACK_BYTES (UINT64_C(64) << 20)
#define SITE_SHARE 4

/* A signal's context lies below the registers of the vector unit, which take less than this. */
#define CONTEXT_SEARCH_BYTES (16u << 10)
#define CONTEXT_ALIGNMENT 16
#define CONTEXT_STACK_START 16
#define CONTEXT_STACK_SIZE 32

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, PROBE_RULE_SETS);
    __type(key, uint32_t);
    __type(value, ProbeRuleSet);
} rules SEC(".maps");

/*
 * The two functions below stand around munmap(). Other code may take the place of what it unmaps.
 */
static __always_inline void count_code(struct task_struct *task, uint32_t pid)
{
    Process *process = process_of(pid);
    if (process)
        process->code_pages = task->mm->exec_vm;
}

static __always_inline void notice_lost_code(struct task_struct *task, uint32_t pid)
{
    Process *process = process_of(pid);
    if (process && process->code_pages != (uint32_t)task->mm->exec_vm)
        process->code_epoch++;
}

/*
 * Each read of user memory is slow whatever its size, so a walk reads the stack a window at a time.
 * A window lies within one page, since the next page may be absent.
 */
static __always_inline bool read_stack_word(void *memory, uint64_t address, uint64_t *word)
{
    StackDraft *draft = memory;
    uint64_t start = address & -STACK_WINDOW_BYTES;
    if (address % sizeof *word != 0)
        return false;
    if (start != draft->window_start) {
        bool is_read =
            bpf_probe_read_user(&draft->window, sizeof draft->window, (void *)start) == 0;
        draft->window_start = is_read ? start : NO_WINDOW;
        if (!is_read)
            return false;
    }
    *word = draft->window.words[address % STACK_WINDOW_BYTES / sizeof *word];
    return true;
}

static long walk_frame(uint32_t index __attribute__((unused)), StackDraft **place)
{
    StackDraft *draft = *place;
    PgUnwindFrame frame = draft->state.rest;
    uint64_t key = probe_rule_key(draft->state.salt, frame.ip);
    uint32_t set_index = key % PROBE_RULE_SETS;
    const ProbeRuleSet *set = bpf_map_lookup_elem(&rules, &set_index);
    if (!set || (set->entries[0].key != key && set->entries[1].key != key))
        return 1;
    ProbeRuleWord known =
        set->entries[0].key == key ? set->entries[0].value : set->entries[1].value;
    if (known.rule.kind == PG_RULE_COMPLEX)
        return 1;
    /* The daemon comes to the same end as this walk, or wants no further frame. */
    uint64_t slot =
        *(volatile uint16_t *)&draft->state.native_count + (uint64_t)draft->state.script_count;
    draft->is_complete = true;
    if (draft->state.native_count + 1u >= settings.stack_depth || slot >= 2 * PROBE_MAX_FRAMES ||
        !pg_unwind_follow(known.rule, &draft->state.rest, sizeof(uint64_t), read_stack_word, draft))
        return 1;
    draft->is_complete = false;
    draft->frames[slot].native.ip = frame.ip;
    draft->frames[slot].native.sp = frame.sp;
    draft->frames[slot].native.used = known;
    draft->hash = probe_mix(draft->hash, frame.ip);
    draft->state.native_count++;
    return 0;
}

/* Returns how much of the stack lies above `sp`. A thread's own data lies just above its stack. */
static __always_inline uint64_t stack_bytes_above(struct task_struct *task, uint64_t sp)
{
    uint64_t size_bytes = task->mm->start_stack - sp;
    if (task->thread.fsbase - sp < LARGEST_THREAD_STACK_BYTES)
        size_bytes = task->thread.fsbase - sp;
    if (sp - task->sas_ss_sp < task->sas_ss_size)
        size_bytes = task->sas_ss_sp + task->sas_ss_size - sp;
    return size_bytes > LARGEST_STACK_BYTES ? BLIND_COPY_BYTES : size_bytes;
}

/* A stack that is too long mostly has one huge frame, so its two ends are copied. */
static __always_inline void copy_stack_at(StackDraft *draft, struct task_struct *task, uint64_t sp)
{
    uint64_t top = sp + stack_bytes_above(task, sp);
    draft->copied_start = sp;
    draft->copied_end = top - sp > LONGEST_COPY_BYTES ? sp + LONGEST_COPY_BYTES - TOP_BYTES : top;
    copy_range(draft, sp - RED_ZONE_BYTES, draft->copied_end - sp + RED_ZONE_BYTES);
    if (draft->copied_end != top)
        copy_range(draft, top - TOP_BYTES, TOP_BYTES);
}

/* Looks down from the top of the signal stack for the context, which describes that very stack. */
static long find_context(uint32_t index __attribute__((unused)), StackDraft **place)
{
    StackDraft *draft = *place;
    struct task_struct *task = bpf_get_current_task_btf();
    draft->cursor -= CONTEXT_ALIGNMENT;
    return read_user_word(draft->cursor + CONTEXT_STACK_START) == task->sas_ss_sp &&
           read_user_word(draft->cursor + CONTEXT_STACK_SIZE) == task->sas_ss_size;
}

/* Frame pointers may lead beyond the copy, and in Go to another stack. */
static long copy_frame_link(uint32_t index __attribute__((unused)), StackDraft **place)
{
    StackDraft *draft = *place;
    uint64_t link = draft->cursor;
    if (link < PAGE_BYTES || link % sizeof link != 0)
        return 1;
    draft->cursor = read_user_word(link);
    if (link - draft->copied_start < draft->copied_end - draft->copied_start)
        return 0;
    /* The link and the return address above it may lie in two pieces. */
    uint64_t piece = (link + sizeof link) & -PROBE_PIECE_BYTES;
    if (link < piece)
        send_piece(draft, link & -PROBE_PIECE_BYTES);
    draft->copied_start = piece;
    draft->copied_end = piece + PROBE_PIECE_BYTES - sizeof link;
    return !send_piece(draft, piece) || draft->cursor == link;
}

static __always_inline void copy_rest(StackDraft *draft, struct task_struct *task)
{
    begin_copy(draft, draft->head.stamp);
    uint64_t sp = draft->state.rest.sp;
    uint64_t fp = draft->state.rest.fp;
    copy_stack_at(draft, task, sp);
    if (draft->state.is_32_bit)
        return;
    if (sp - task->sas_ss_sp < task->sas_ss_size) {
        draft->cursor = (task->sas_ss_sp + task->sas_ss_size) & -CONTEXT_ALIGNMENT;
        bpf_loop(CONTEXT_SEARCH_BYTES / CONTEXT_ALIGNMENT, find_context, &draft, 0);
        fp = read_user_word(draft->cursor + PG_CONTEXT_FP);
        sp = read_user_word(draft->cursor + PG_CONTEXT_SP);
        if (sp >= PAGE_BYTES)
            copy_stack_at(draft, task, sp);
    }
    draft->cursor = fp;
    bpf_loop(settings.stack_depth, copy_frame_link, &draft, 0);
}

static __always_inline void read_registers(ProbeStackState *stack, struct pt_regs *regs)
{
    uint64_t *to = stack->registers;
    to[0] = regs->ax;
    to[3] = regs->bx;
    if (stack->is_32_bit) {
        to[1] = regs->cx, to[2] = regs->dx, to[6] = regs->si, to[7] = regs->di;
        return;
    }
    to[1] = regs->dx, to[2] = regs->cx, to[4] = regs->si, to[5] = regs->di;
    to[8] = regs->r8, to[9] = regs->r9, to[10] = regs->r10, to[11] = regs->r11;
    to[12] = regs->r12, to[13] = regs->r13, to[14] = regs->r14, to[15] = regs->r15;
}

/*
 * A site's stack is captured once and then names all of its blocks, so the stacks of events leave
 * the last part of the ring to those.
 */
static __always_inline bool is_rest_kept_for_sites(void)
{
    uint64_t size_bytes = bpf_ringbuf_query(&stack_ring, BPF_RB_RING_SIZE);
    return bpf_ringbuf_query(&stack_ring, BPF_RB_AVAIL_DATA) > size_bytes - size_bytes / SITE_SHARE;
}

static __always_inline uint32_t capture_in(StackDraft *draft, uint32_t pid, uint64_t time_ns,
                                           bool is_of_site)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
    Thread *thread = thread_of(task);
    const Process *process = process_of(pid);
    if (!thread || !process)
        return 0;
    ProbeStackState *stack = &draft->state;
    draft->head = (ProbeStackHead){time_ns, tid_of_typed(task), PROBE_STACK};
    draft->hash = stack->salt = probe_mix(pid, (uint64_t)process->code_epoch << 32);
    draft->is_complete = stack->has_more_scripts = false;
    stack->native_count = stack->script_count = 0;
    stack->is_32_bit = (uint16_t)regs->cs == USER32_CS;
    stack->rest = (PgUnwindFrame){regs->ip, regs->sp, regs->bp, regs->bx};
    if (!stack->is_32_bit) {
        walk_python(draft, task, pid);
        draft->window_start = NO_WINDOW;
        bpf_loop(PROBE_MAX_FRAMES, walk_frame, &draft, 0);
    }

    uint64_t hash = probe_mix(draft->hash, draft->is_complete ? stack->rest.ip : time_ns);
    stack->key = (uint32_t)hash | 1;
    if (hash == thread->stack_hash && time_ns - thread->stack_ns < PROBE_STACK_LIFETIME_NS)
        return stack->key;
    if (!is_of_site && state.follows_heaps && is_rest_kept_for_sites())
        return 0;
    if (!draft->is_complete)
        copy_rest(draft, task);
    read_registers(stack, regs);
    uint64_t count = *(volatile uint16_t *)&stack->native_count + (uint64_t)stack->script_count;
    bool is_sent = count <= 2 * PROBE_MAX_FRAMES &&
                   send_to_stack_ring(&draft->head,
                                      sizeof(ProbeStackRecord) + count * sizeof(ProbeFrameRecord));
    thread->stack_hash = is_sent && draft->is_complete ? hash : 0;
    thread->stack_ns = time_ns;
    return is_sent ? stack->key : 0;
}

/*
 * Sends the stack for an event at `time_ns`, unless it is the thread's last one again. Returns its
 * key, or 0 if there was no room. It is not static, so that the verifier checks it only once.
 */
__noinline uint32_t capture_stack(uint32_t pid, uint64_t time_ns, bool is_of_site)
{
    if (!settings.stack_depth)
        return 0;
    StackDraft *draft = NULL;
    for (uint32_t i = 0; !draft && i < STACK_DRAFT_COUNT; i++) {
        uint32_t index = i;
        draft = bpf_map_lookup_elem(&stack_drafts, &index);
        if (draft && __sync_lock_test_and_set(&draft->is_taken, 1))
            draft = NULL;
    }
    if (!draft)
        return 0;
    uint32_t key = capture_in(draft, pid, time_ns, is_of_site);
    __sync_lock_test_and_set(&draft->is_taken, 0);
    return key;
}
