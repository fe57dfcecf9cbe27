#include "probe/ptrace/turns.h"

#include <errno.h>

/* With this result, the kernel repeats a system call unless a signal handler runs first. */
#define ERESTARTNOHAND 514

static void interrupt(const ProbeThread *thread)
{
    ptrace(PTRACE_INTERRUPT, thread->tid, 0L, 0L);
}

static void run(ProbeThread *thread)
{
    ProbeStop stop = thread->stop;
    thread->stop = (ProbeStop){0};
    /* A handler runs with another mask: stop again before its first instruction, to read that. */
    if (stop.signal && !thread->repair.is_active)
        interrupt(thread);
    ptrace(stop.is_job_control ? PTRACE_LISTEN : PTRACE_SYSCALL, thread->tid, 0L,
           (long)stop.signal);
}

static void run_unless_waiting(ProbeThread *thread)
{
    if (thread->stop.is_held && !thread->stop.awaited_tid)
        run(thread);
}

static ProbeThread *choose_taker(const ProbeGroup *group)
{
    ProbeThread *taker = NULL;
    for (guint i = 0; !taker && i < group->threads->len; i++)
        if (((ProbeThread *)group->threads->pdata[i])->stop.wants_handler)
            taker = group->threads->pdata[i];
    for (guint i = 0; i < group->threads->len; i++) {
        ProbeThread *thread = group->threads->pdata[i];
        if (!taker)
            run_unless_waiting(thread);
        else if (probe_thread_may_change_trap(thread))
            interrupt(thread);
    }
    return taker;
}

/* The taker's turn ends at its next stop. After a repair, it gets the signal again. */
static void advance_taker(ProbeGroup *group)
{
    ProbeThread *taker = group->trap_taker;
    if (taker && !taker->stop.is_held)
        return;
    if (taker && taker->repair.is_active) {
        run(taker);
        return;
    }
    if (!taker || !taker->stop.wants_handler)
        taker = group->trap_taker = choose_taker(group);
    for (guint i = 0; i < group->threads->len; i++)
        if (!taker || probe_thread_may_change_trap(group->threads->pdata[i]))
            return;
    if (!probe_thread_begin_repair(taker) &&
        probe_trap_flags(&group->trap_action, group->is_32_bit) & SA_RESETHAND)
        probe_trap_reset(&group->trap_action, group->is_32_bit);
    run(taker);
}

/* Moves a held thread on towards a stop at which it can be detached, unless it is at one. */
static void approach_exit(ProbeThread *thread)
{
    if (thread->repair.is_active) {
        run(thread);
    } else if (thread->asked_to_leave) {
        return;
    } else if (thread->stop.is_in_call) {
        /* Calls such as epoll_wait() would fail only because we have interrupted them. */
        if (thread->call.op == PTRACE_SYSCALL_INFO_EXIT && thread->call.exit.rval == -EINTR)
            ptrace(PTRACE_POKEUSER, thread->tid, offsetof(struct user_regs_struct, rax),
                   (long)-ERESTARTNOHAND);
        interrupt(thread);
        run(thread);
    } else if (!thread->stop.signal && probe_trap_is_in(thread->tid, "SigPnd:") &&
               !probe_trap_is_in(thread->tid, "SigBlk:")) {
        /* A breakpoint's signal may be waiting behind this stop, even behind one of job control. */
        thread->stop.is_job_control = FALSE;
        run(thread);
    }
}

static gboolean advance_leaving(const ProbeGroup *group, ProbeThread *stopped)
{
    if (stopped)
        approach_exit(stopped);
    ProbeThread *last = NULL;
    for (guint i = 0; i < group->threads->len; i++) {
        ProbeThread *thread = group->threads->pdata[i];
        if (probe_thread_has_exited(thread))
            continue;
        if (!thread->stop.is_held)
            return FALSE;
        last = thread;
    }
    if (!last || !probe_thread_begin_repair(last))
        return TRUE;
    last->stop.is_job_control = FALSE;
    run(last);
    return FALSE;
}

gboolean probe_turns_advance(ProbeGroup *group, ProbeThread *stopped)
{
    if (stopped && probe_thread_has_exited(stopped))
        run(g_steal_pointer(&stopped));
    if (group->is_leaving)
        return advance_leaving(group, stopped);
    if (stopped && !stopped->stop.wants_handler && !group->trap_taker)
        run_unless_waiting(stopped);
    else
        advance_taker(group);
    return FALSE;
}

void probe_turns_begin_leaving(ProbeGroup *group)
{
    if (group->is_leaving)
        return;
    group->is_leaving = TRUE;
    for (guint i = 0; i < group->threads->len; i++) {
        ProbeThread *thread = group->threads->pdata[i];
        if (thread->stop.is_held)
            approach_exit(thread);
        else
            interrupt(thread);
    }
}

void probe_turns_detach(const ProbeGroup *group)
{
    /* The thread that asked goes last, because its call may lead to an attach to the others. */
    for (int has_asked = FALSE; has_asked <= TRUE; has_asked++) {
        for (guint i = 0; i < group->threads->len; i++) {
            const ProbeThread *thread = group->threads->pdata[i];
            if (thread->asked_to_leave == has_asked)
                ptrace(PTRACE_DETACH, thread->tid, 0L, (long)thread->stop.signal);
        }
    }
}
