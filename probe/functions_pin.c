#include "functions_pin.h"

#include <linux/audit.h>
#include <sys/syscall.h>

void probe_pin_take(ProbePin *pin, pid_t tid)
{
    int cpu = pin->tid || pin->open_calls ? -1 : sched_getcpu();
    if (cpu < 0 || sched_getaffinity(tid, sizeof(cpu_set_t), &pin->its_cpus) != 0 ||
        sched_getaffinity(0, sizeof(cpu_set_t), &pin->our_cpus) != 0 ||
        !CPU_ISSET(cpu, &pin->its_cpus))
        return;
    CPU_ZERO(&pin->shared_cpu);
    CPU_SET(cpu, &pin->shared_cpu);
    if (sched_setaffinity(tid, sizeof(cpu_set_t), &pin->shared_cpu) != 0)
        return;
    sched_setaffinity(0, sizeof(cpu_set_t), &pin->shared_cpu);
    pin->tid = tid;
}

void probe_pin_drop(ProbePin *pin)
{
    if (!pin->tid)
        return;
    /* Someone outside may have moved it meanwhile. */
    cpu_set_t now;
    if (sched_getaffinity(pin->tid, sizeof now, &now) == 0 && CPU_EQUAL(&now, &pin->shared_cpu))
        sched_setaffinity(pin->tid, sizeof(cpu_set_t), &pin->its_cpus);
    sched_setaffinity(0, sizeof(cpu_set_t), &pin->our_cpus);
    pin->tid = 0;
}

/* Each call is a pair of numbers: for x86-64 and for i386. */
static gboolean enters(const struct __ptrace_syscall_info *call, const unsigned (*calls)[2],
                       size_t count)
{
    for (size_t i = 0; call->op == PTRACE_SYSCALL_INFO_ENTRY && i < count; i++)
        if (call->entry.nr == calls[i][call->arch == AUDIT_ARCH_I386])
            return TRUE;
    return FALSE;
}

void probe_pin_on_call(ProbePin *pin, pid_t tid, const struct __ptrace_syscall_info *previous,
                       const struct __ptrace_syscall_info *call)
{
    static const unsigned seeing[][2] = {{SYS_sched_setaffinity, 241},
                                         {SYS_sched_getaffinity, 242}};
    static const unsigned inheriting[][2] = {
        {SYS_clone, 120},         {SYS_clone3, 435},        {SYS_fork, 2},
        {SYS_vfork, 190},         {SYS_execve, 11},         {SYS_execveat, 358},
        {SYS_sched_setattr, 351}, {SYS_io_uring_setup, 425}};
    pin->open_calls +=
        enters(call, seeing, G_N_ELEMENTS(seeing)) - enters(previous, seeing, G_N_ELEMENTS(seeing));
    if (pin->open_calls || enters(call, inheriting, G_N_ELEMENTS(inheriting)))
        probe_pin_drop(pin);
    else if (call->op == PTRACE_SYSCALL_INFO_EXIT)
        probe_pin_take(pin, tid);
}
