/*
 * The OOM killer. Its own tracepoint gives only a number on some kernels, and also fires for a
 * process that was dying anyway. So a kill is the kernel's own SIGKILL, followed by that
 * tracepoint.
 */
#pragma once

#include "probe/ebpf/bpf/cgroups.h"
#include "probe/ebpf/bpf/reclaim.h"
#include "probe/ebpf/bpf/sizes.h"

enum {
    SIGKILL = 9,
    SEND_SIG_PRIV = 1,
};

SEC("raw_tp")
int signal_sent(uint64_t *arguments)
{
    Reclaim *reclaim =
        (int)arguments[0] == SIGKILL && arguments[1] == SEND_SIG_PRIV ? current_reclaim() : NULL;
    if (reclaim)
        reclaim->killed_task = arguments[2];
    return 0;
}

SEC("raw_tp")
int victim_marked(uint64_t *arguments)
{
    Reclaim *reclaim = current_reclaim();
    if (!reclaim || !reclaim->killed_task)
        return 0;
    struct task_struct *victim = (struct task_struct *)reclaim->killed_task;
    reclaim->killed_task = 0;
    uint32_t pid = pid_of(victim);
    if ((arguments[0] != (uint64_t)victim && (int)arguments[0] != BPF_CORE_READ(victim, pid)) ||
        !is_followed(pid))
        return 0;
    ProbeKill *record = reserve(sizeof *record, PROBE_KILL, pid);
    if (!record)
        return 0;
    record->resident_pages = resident_pages(BPF_CORE_READ(victim, mm));
    /* The thread that kills has just failed to reclaim, either for a cgroup or for the machine. */
    struct cgroup_subsys_state *full = reclaim->latest_reason == PROBE_REASON_CGROUP_LIMIT
                                           ? find_full_cgroup(victim, false)
                                           : NULL;
    record->by_cgroup = full != NULL;
    if (full) {
        record->limit_pages = BPF_CORE_READ((struct mem_cgroup *)full, memory.max);
        name_cgroup(&record->cgroup, BPF_CORE_READ(full, cgroup));
    }
    submit(record);
    return 0;
}
