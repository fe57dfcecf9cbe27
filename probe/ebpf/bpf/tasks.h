/* Processes that start, exec, change their cgroup and exit, and the CPUs that they can run on. */
#pragma once

#include "probe/ebpf/bpf/cgroups.h"
#include "probe/ebpf/bpf/faults.h"
#include "probe/ebpf/bpf/file_calls.h"

static __always_inline bool is_in_cgroup(struct task_struct *task)
{
    struct kernfs_node *node = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn);
    for (int depth = 0; node && depth < CGROUP_DEPTH; depth++, node = parent_of(node))
        if (BPF_CORE_READ(node, id) == settings.cgroup_id)
            return true;
    return false;
}

static __always_inline ProbeTask *reserve_task(ProbeRecordType type, struct task_struct *task,
                                               uint64_t argument_bytes)
{
    ProbeTask *record = reserve(sizeof *record + argument_bytes, type, pid_of(task));
    if (!record)
        return NULL;
    record->parent_pid = pid_of(BPF_CORE_READ(task, real_parent));
    record->followed = true;
    record->anonymous_pages = settings.is_light ? anonymous_pages(BPF_CORE_READ(task, mm)) : 0;
    name_cgroup(&record->cgroup, BPF_CORE_READ(task, cgroups, dfl_cgrp));
    return record;
}

GATED_PROGRAM("raw_tp", task_forked)
{
    struct task_struct *parent = (struct task_struct *)arguments[0];
    struct task_struct *child = (struct task_struct *)arguments[1];
    uint32_t pid = pid_of(child), parent_pid = pid_of(parent);
    if (!pid || pid == parent_pid || (settings.scope != PROBE_SCOPE_TREE && !state.is_recording))
        return 0;
    bool followed = settings.scope == PROBE_SCOPE_TREE     ? is_followed(parent_pid)
                    : settings.scope == PROBE_SCOPE_CGROUP ? is_in_cgroup(child)
                                                           : true;
    set_followed(pid, followed);
    if (followed && settings.stack_depth)
        inherit_python(pid, parent_pid);
    struct mm_struct *mm = BPF_CORE_READ(child, mm);
    ProbeTask *record = followed && mm ? reserve_task(PROBE_FORK, child, 0) : NULL;
    if (record) {
        record->head.tid = tid_of(parent);
        record->parent_pid = parent_pid;
        record->shares_memory = mm == BPF_CORE_READ(parent, mm);
        submit(record);
    }
    return 0;
}

GATED_PROGRAM("raw_tp", task_executed)
{
    struct task_struct *task = (struct task_struct *)arguments[0];
    uint32_t pid = pid_of(task);
    if (pid == state.awaited_pid)
        state.awaited_pid = 0;
    /* The faults that copied the arguments are sent below, as pages that are mapped. */
    Thread *thread = is_followed(pid) ? thread_of(bpf_get_current_task_btf()) : NULL;
    if (thread)
        *thread = (Thread){.id = thread->id};
    Process *process = thread ? process_of(pid) : NULL;
    if (process)
        process->code_epoch++;
    ProbeTask *record =
        is_followed(pid) ? reserve_task(PROBE_EXEC, task, PROBE_ARGUMENT_BYTES) : NULL;
    if (!record)
        return 0;
    struct mm_struct *mm = BPF_CORE_READ(task, mm);
    if (settings.stack_depth)
        forget_old_python(pid, mm);
    uint64_t start = BPF_CORE_READ(mm, arg_start);
    uint64_t size_bytes = BPF_CORE_READ(mm, arg_end) - start;
    if (size_bytes > PROBE_ARGUMENT_BYTES)
        size_bytes = PROBE_ARGUMENT_BYTES;
    bool is_read = bpf_probe_read_user(record->arguments, size_bytes, (void *)start) == 0;
    record->argument_bytes = is_read ? size_bytes : 0;
    record->is_32_bit = BPF_CORE_READ(task, thread_info.status) & TS_COMPAT;
    submit(record);
    if (settings.files)
        file_executed((struct linux_binprm *)arguments[2]);

    if (settings.is_light)
        return 0;
    /* The arguments and the environment were written before the address space was in use. */
    send_mapped(pid, (uint64_t)BPF_CORE_READ(mm, pgd), start & -PAGE_BYTES,
                BPF_CORE_READ(mm, env_end) / PAGE_BYTES - start / PAGE_BYTES + 2);
    return 0;
}

GATED_PROGRAM("raw_tp", task_changed_cgroup)
{
    struct task_struct *task = (struct task_struct *)arguments[2];
    uint32_t pid = pid_of(task);
    if (!pid || pid == settings.own_pid || !state.is_recording || !BPF_CORE_READ(task, mm))
        return 0;
    bool was_followed = is_followed(pid);
    if (settings.is_light && was_followed)
        send_counts(arguments[2], false);
    bool followed = settings.scope == PROBE_SCOPE_CGROUP ? is_in_cgroup(task) : was_followed;
    set_followed(pid, followed);
    ProbeTask *record =
        followed || was_followed ? reserve_task(PROBE_CGROUP_CHANGE, task, 0) : NULL;
    if (record) {
        record->followed = followed;
        submit(record);
    }
    return 0;
}

GATED_PROGRAM("raw_tp", task_exited)
{
    struct task_struct *task = (struct task_struct *)arguments[0];
    struct signal_struct *group = BPF_CORE_READ(task, signal);
    uint32_t pid = pid_of(task);
    if (settings.is_light)
        count_at_exit(bpf_get_current_task_btf());
    else
        close_current_fault();
    if (!is_followed(pid) || BPF_CORE_READ(group, live.counter) != 0)
        return 0;
    set_followed(pid, false);
    ProbeExit *record = reserve(sizeof *record, PROBE_EXIT, pid);
    if (!record)
        return 0;
    record->wait_status = BPF_CORE_READ(group, flags) & SIGNAL_GROUP_EXIT
                              ? BPF_CORE_READ(group, group_exit_code)
                              : BPF_CORE_READ(task, exit_code);
    submit(record);
    return 0;
}

/*
 * A CPU passes through a series of states, upwards as it comes online. The kernel also comes here
 * when it adds a state, as at the first swapon, so only the state of perf events counts.
 */
SEC("raw_tp")
int cpu_changed(uint64_t *arguments)
{
    int target = (int)arguments[1], step = (int)arguments[2];
    if (step <= target &&
        step == (int)bpf_core_enum_value(enum cpuhp_state, CPUHP_AP_PERF_ONLINE)) {
        state.new_cpus[arguments[0] % PROBE_MAX_CPUS] = true;
        state.any_new_cpu = true;
    }
    return 0;
}
