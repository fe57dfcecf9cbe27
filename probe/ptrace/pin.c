#include "probe/ptrace/pin.h"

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
    /* Another program may have set the thread's CPUs meanwhile, and that choice must stand. */
    cpu_set_t now;
    if (sched_getaffinity(pin->tid, sizeof now, &now) == 0 && CPU_EQUAL(&now, &pin->shared_cpu))
        sched_setaffinity(pin->tid, sizeof(cpu_set_t), &pin->its_cpus);
    sched_setaffinity(0, sizeof(cpu_set_t), &pin->our_cpus);
    pin->tid = 0;
}

static gboolean sees_cpus(const ProbeCall *call)
{
    long number = probe_call_number(call);
    return number == SYS_sched_setaffinity || number == SYS_sched_getaffinity;
}

static gboolean inherits_cpus(const ProbeCall *call)
{
    static const long numbers[] = {SYS_clone,  SYS_clone3,   SYS_fork,          SYS_vfork,
                                   SYS_execve, SYS_execveat, SYS_sched_setattr, SYS_io_uring_setup};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        if (probe_call_number(call) == numbers[i])
            return TRUE;
    return FALSE;
}

void probe_pin_on_call(ProbePin *pin, pid_t tid, const ProbeCall *previous, const ProbeCall *call)
{
    pin->open_calls += sees_cpus(call) - sees_cpus(previous);
    if (pin->open_calls || inherits_cpus(call))
        probe_pin_drop(pin);
    else if (call->op == PTRACE_SYSCALL_INFO_EXIT)
        probe_pin_take(pin, tid);
}
