/* The names of cgroups, and their limits of memory. */
#pragma once

#include "probe/ebpf/bpf/common.h"

#define CGROUP_DEPTH 24

static __always_inline struct kernfs_node *parent_of(struct kernfs_node *node)
{
    if (bpf_core_field_exists(struct kernfs_node___6_15, __parent))
        return BPF_CORE_READ((struct kernfs_node___6_15 *)node, __parent);
    return BPF_CORE_READ(node, parent);
}

static __always_inline void name_cgroup(ProbePath *path, struct cgroup *cgroup)
{
    path->size_bytes = 0;
    struct kernfs_node *node = BPF_CORE_READ(cgroup, kn);
    for (int depth = 0; depth < CGROUP_DEPTH; depth++) {
        struct kernfs_node *parent = parent_of(node);
        path->complete = !parent;
        if (!parent || !path_add(path, BPF_CORE_READ(node, name)))
            break;
        node = parent;
    }
}

/* Returns the cgroup that a task's memory is charged to, or NULL if the kernel has none. */
static __always_inline struct cgroup_subsys_state *memory_cgroup_of(struct task_struct *task)
{
    if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id))
        return NULL;
    uint64_t states =
        (uint64_t)BPF_CORE_READ(task, cgroups) + bpf_core_field_offset(struct css_set, subsys);
    return (void *)read_word(states + bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id) *
                                          sizeof(uint64_t));
}

/*
 * Returns the cgroup at or above a task's that has nearly used up its limit, or NULL if none has.
 * The limit is memory.max, or with `takes_high` the lower of that and memory.high.
 */
static __noinline struct cgroup_subsys_state *find_full_cgroup(struct task_struct *task,
                                                               bool takes_high)
{
    struct cgroup_subsys_state *at = memory_cgroup_of(task);
    /* The kernel charges 64 pages at a time, and reclaims a little more than it must. */
    const uint64_t slack_pages = 512;
    struct cgroup_subsys_state *fullest = NULL;
    int64_t least_room_pages = INT64_MAX;
    for (int depth = 0; at && depth < CGROUP_DEPTH; depth++, at = BPF_CORE_READ(at, parent)) {
        struct mem_cgroup *group = (struct mem_cgroup *)at;
        uint64_t limit_pages = BPF_CORE_READ(group, memory.max);
        uint64_t high_pages = takes_high ? BPF_CORE_READ(group, memory.high) : UINT64_MAX;
        limit_pages = high_pages < limit_pages ? high_pages : limit_pages;
        int64_t room_pages = (int64_t)limit_pages - BPF_CORE_READ(group, memory.usage.counter);
        if (room_pages < least_room_pages &&
            room_pages < (int64_t)(limit_pages / 8 + slack_pages)) {
            fullest = at;
            least_room_pages = room_pages;
        }
    }
    return fullest;
}
