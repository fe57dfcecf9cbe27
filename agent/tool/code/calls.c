#include "agent/tool/code/calls.h"

#include <pub_tool_libcproc.h>
#include <pub_tool_machine.h>
#include <pub_tool_threadstate.h>

#include "agent/tool/code/call_arcs.h"
#include "agent/tool/code/pages.h"
#include "agent/tool/code/segment.h"
#include "agent/tool/options.h"
#include "agent/tool/record.h"

#define FLUSH_PERIOD_MS 1000
/* A wait may never end, so the counts are flushed before the first few waits of each period. */
#define FLUSHES_BEFORE_WAITS 4
#define ABOVE_ALL_STACKS (~(Addr)0)

typedef enum {
    FRAME_OUTERMOST, /* the outermost call of its function, whose cost counts towards the total */
    FRAME_RECURSIVE,
    FRAME_STUB, /* a call whose callee is not known yet; it shares the arc of the frame below */
} FrameKind;

typedef struct {
    Addr sp; /* the stack pointer on entry */
    PgArc *arc;
    FrameKind kind;
    RingCost start;
} Frame;

typedef struct {
    Frame *frames; /* NULL until the thread first runs */
    Frame *top;
    Frame *end;
    RingCost now;
    RingCost charged; /* what `now` was when the top frame's own cost was last added up */
    Bool enters_handler;

    /*
     * While the thread is on its alternate signal stack, that stack counts as lying below its
     * ordinary stack.
     */
    Addr alternate_start;
    SizeT alternate_bytes;
    Addr alternate_shift;
} Thread;

static Thread *threads; /* by ThreadId */
static Thread *current; /* the thread that ran last, or NULL */
static ULong others_instructions;
static UInt flushed_at_ms;
static UInt early_flush_count;

static inline void add_difference(RingCost *sum, const RingCost *now, const RingCost *before)
{
    sum->instructions += now->instructions - before->instructions;
    sum->pages += now->pages - before->pages;
    sum->ticks += now->ticks - before->ticks;
}

static inline void read_ticks(Thread *thread)
{
    if (pg_settings.call_times)
        thread->now.ticks = __builtin_ia32_rdtsc();
}

static inline void charge(Thread *thread)
{
    read_ticks(thread);
    add_difference(&thread->top->arc->counts.self, &thread->now, &thread->charged);
    thread->charged = thread->now;
}

static void grow(Thread *thread)
{
    SizeT count = thread->end - thread->frames;
    thread->frames = VG_(realloc)("pagein.calls", thread->frames, 2 * count * sizeof(Frame));
    thread->top = thread->frames + count;
    thread->end = thread->top + count;
}

static inline void push(Thread *thread, Addr sp, PgArc *arc, FrameKind kind)
{
    if (UNLIKELY(++thread->top == thread->end))
        grow(thread);
    *thread->top = (Frame){sp, arc, kind, thread->now};
}

static inline void enter(Thread *thread, Addr sp, PgArc *arc)
{
    Bool recursive = arc->callee->open_count++ > 0;
    arc->counts.count++;
    arc->counts.recursive_count += recursive;
    push(thread, sp, arc, recursive ? FRAME_RECURSIVE : FRAME_OUTERMOST);
}

static inline void pop(Thread *thread)
{
    const Frame *frame = thread->top--;
    frame->arc->callee->open_count -= frame->kind != FRAME_STUB;
    if (frame->kind == FRAME_OUTERMOST)
        add_difference(&frame->arc->counts.total, &thread->now, &frame->start);
}

static inline PgArc *arc_to(const Thread *thread, Addr target)
{
    return pg_arc(thread->top->arc->counts.callee, target);
}

static inline Addr ordered_sp(Thread *thread, Addr sp)
{
    if (LIKELY(!thread->alternate_bytes))
        return sp;
    if (sp - thread->alternate_start < thread->alternate_bytes)
        return sp + thread->alternate_shift;
    thread->alternate_bytes = 0;
    return sp;
}

/* Brings the current thread up to date, and ends the frames that lie below `sp`. */
static inline void unwind(Addr sp, Word budget)
{
    Thread *thread = current;
    thread->now.instructions = pg_segments_instructions(budget) - others_instructions;
    charge(thread);
    while (thread->top->sp < sp)
        pop(thread);
}

VG_REGPARM(3) void pg_calls_call(Addr target, Addr sp, Word budget)
{
    Thread *thread = current;
    sp = ordered_sp(thread, sp);
    unwind(sp + 1, budget);
    PgArc *arc = arc_to(thread, target);
    if (arc->kind == PG_TARGET_STUB)
        push(thread, sp, thread->top->arc, FRAME_STUB);
    else
        enter(thread, sp, arc);
}

/* Functions may jump to each other for ever, so a cycle goes back to the frame that it began in. */
static void enter_by_jump(Thread *thread, Addr sp, PgArc *arc)
{
    for (Frame *frame = thread->top; arc->callee->open_count && frame->sp == sp; frame--) {
        if (frame->arc->callee == arc->callee) {
            arc->counts.count++;
            arc->counts.recursive_count++;
            while (thread->top > frame)
                pop(thread);
            return;
        }
    }
    enter(thread, sp, arc);
}

static void follow_jump(Thread *thread, Addr target, Addr sp)
{
    const Frame *top = thread->top;
    PgArc *arc = arc_to(thread, target);
    if (top->kind == FRAME_STUB) {
        if (arc->kind == PG_TARGET_STUB)
            return;
        /* With more on the stack, this is the lazy binder, and the callee is yet to come. */
        if (top->sp == sp)
            pop(thread);
        else if (arc->kind == PG_TARGET_PLAIN)
            return;
        enter_by_jump(thread, sp, arc);
    } else if (arc->kind == PG_TARGET_STUB) {
        push(thread, sp, top->arc, FRAME_STUB);
    } else if (arc->kind == PG_TARGET_ENTRY
                   ? arc->callee != top->arc->callee
                   : arc->kind == PG_TARGET_FOREIGN && (top->sp == sp || top == thread->frames)) {
        enter_by_jump(thread, sp, arc);
    }
}

VG_REGPARM(3) void pg_calls_jump(Addr target, Addr sp, Word budget)
{
    sp = ordered_sp(current, sp);
    unwind(sp, budget);
    follow_jump(current, target, sp);
}

VG_REGPARM(3) void pg_calls_return(Addr target, Addr sp, Word budget)
{
    sp = ordered_sp(current, sp);
    unwind(sp, budget);
    /* Retpolines and the x86 lazy binder jump by returning. */
    if (UNLIKELY(current->top->sp == sp))
        follow_jump(current, target, sp);
}

static void count_open_frames(const Thread *thread, Word step)
{
    for (const Frame *frame = thread->frames; frame && frame <= thread->top; frame++)
        if (frame->kind != FRAME_STUB)
            frame->arc->callee->open_count += step;
}

static void read_instructions(void)
{
    if (current)
        current->now.instructions = pg_instructions - others_instructions;
}

static void begin_thread(Thread *thread, Addr ip)
{
    const SizeT count = 64;
    read_ticks(thread);
    thread->charged = (RingCost){.ticks = thread->now.ticks};
    thread->top = thread->frames = VG_(malloc)("pagein.calls", count * sizeof(Frame));
    thread->end = thread->frames + count;
    PgArc *arc = pg_arc(RING_NO_CALLER, ip);
    arc->counts.count++;
    arc->callee->open_count++;
    *thread->top = (Frame){ABOVE_ALL_STACKS, arc, FRAME_OUTERMOST, thread->charged};
}

static Thread *switch_to(ThreadId id)
{
    Thread *thread = &threads[id];
    if (thread != current) {
        read_instructions();
        if (current)
            count_open_frames(current, -1);
        count_open_frames(thread, 1);
        others_instructions = pg_instructions - thread->now.instructions;
        current = thread;
    }
    if (!thread->frames)
        begin_thread(thread, VG_(get_IP)(id));
    if (thread->enters_handler) {
        thread->enters_handler = False;
        read_instructions();
        charge(thread);
        Addr sp = ordered_sp(thread, VG_(get_SP)(id));
        enter(thread, sp, arc_to(thread, RING_SIGNAL));
        enter(thread, sp, arc_to(thread, VG_(get_IP)(id)));
    }
    return thread;
}

/* Adds what the thread's open calls have cost so far. */
static void settle(Thread *thread)
{
    charge(thread);
    for (Frame *frame = thread->frames; frame <= thread->top; frame++) {
        if (frame->kind == FRAME_OUTERMOST)
            add_difference(&frame->arc->counts.total, &thread->now, &frame->start);
        frame->start = thread->now;
    }
}

static void settle_all(void)
{
    read_instructions();
    for (UInt id = 0; id < VG_N_THREADS; id++)
        if (threads[id].frames)
            settle(&threads[id]);
}

static void drop(Thread *thread)
{
    if (thread == current) {
        count_open_frames(thread, -1);
        current = NULL;
    }
    VG_(free)(thread->frames);
    *thread = (Thread){0};
}

static void thread_ends(ThreadId id)
{
    if (!threads[id].frames)
        return;
    read_instructions();
    settle(&threads[id]);
    drop(&threads[id]);
}

static void count_page(void)
{
    threads[VG_(get_running_tid)()].now.pages++;
}

void pg_calls_init(void)
{
    if (!pg_settings.calls)
        return;
    threads = VG_(calloc)("pagein.calls", VG_N_THREADS, sizeof *threads);
    pg_on_fresh_page = count_page;
    pg_arcs_init();
    VG_(track_pre_thread_ll_exit)(thread_ends);
}

void pg_calls_flush(void)
{
    if (!threads)
        return;
    settle_all();
    pg_arcs_send();
}

void pg_calls_code_starts(ThreadId id)
{
    if (!threads)
        return;
    switch_to(id);
    if (VG_(read_millisecond_timer)() - flushed_at_ms >= FLUSH_PERIOD_MS) {
        pg_calls_flush();
        flushed_at_ms = VG_(read_millisecond_timer)();
        early_flush_count = 0;
    }
}

void pg_calls_before_signal(ThreadId id, Bool changes_stack)
{
    if (!threads)
        return;
    Thread *thread = switch_to(id);
    thread->enters_handler = True;
    if (changes_stack) {
        thread->alternate_start = VG_(thread_get_altstack_min)(id);
        thread->alternate_bytes = VG_(thread_get_altstack_size)(id);
        thread->alternate_shift =
            VG_(get_SP)(id) - (thread->alternate_start + thread->alternate_bytes);
    }
}

static Bool is_wait(UInt number)
{
    static const UInt waits[] = {__NR_pause,      __NR_rt_sigsuspend,   __NR_rt_sigtimedwait,
                                 __NR_nanosleep,  __NR_clock_nanosleep, __NR_wait4,
                                 __NR_poll,       __NR_ppoll,           __NR_pselect6,
                                 __NR_epoll_wait, __NR_epoll_pwait};
    for (UInt i = 0; i < sizeof waits / sizeof waits[0]; i++)
        if (waits[i] == number)
            return True;
    return False;
}

void pg_calls_before_syscall(UInt number)
{
    if (threads && early_flush_count < FLUSHES_BEFORE_WAITS && is_wait(number)) {
        early_flush_count++;
        pg_calls_flush();
    }
}

/* The child goes on in its parent's calls, but what they have cost so far is the parent's. */
void pg_calls_in_child(ThreadId id)
{
    if (!threads)
        return;
    switch_to(id);
    settle_all();
    pg_arcs_clear();
    for (UInt other = 0; other < VG_N_THREADS; other++)
        if (other != id && threads[other].frames)
            drop(&threads[other]);
    others_instructions = -current->now.instructions; /* `pg_instructions` is about to restart */
}

void pg_calls_forget_code(Addr start, SizeT size_bytes)
{
    if (threads && pg_arcs_forget(start, start + size_bytes - 1))
        pg_calls_flush();
}
