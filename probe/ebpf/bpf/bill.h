/*
 * Finds the pages of files that are charged to the recorded cgroup, by looking at every frame. The
 * daemon runs these programs itself, and loads them only to record a cgroup.
 *
 * They take no locks. A frame that changes while it is read can be misjudged, and that one only.
 */
#pragma once

#include "probe/ebpf/bpf/bill_records.h"
#include "probe/ebpf/bpf/page_cache.h"

#define HUGETLBFS_MAGIC 0x958458f6U

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct folio___bill {
    unsigned long memcg_data;
};

struct obj_cgroup {
    struct mem_cgroup *memcg;
};

#pragma clang attribute pop

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, ProbeBillWalk);
} bill_walk SEC(".maps");

/*
 * Takes a folio's `memcg_data`, and returns 1 if it charges the recorded cgroup or one below it.
 * That may be a cgroup which has been removed, and lives on only for its pages.
 */
__noinline uint32_t charges_our_cgroup(uint64_t charge)
{
    struct cgroup_subsys_state *own = memory_cgroup_of((void *)bpf_get_current_task());
    struct cgroup_subsys_state *at = (void *)charge;
    /* The newest kernels charge a folio through an `obj_cgroup`, which has no controller. */
    if (BPF_CORE_READ(at, ss) != BPF_CORE_READ(own, ss))
        at = (void *)BPF_CORE_READ((struct obj_cgroup *)charge, memcg);
    for (int depth = 0; at && depth < CGROUP_DEPTH; depth++, at = BPF_CORE_READ(at, parent))
        if (BPF_CORE_READ(at, cgroup, kn, id) == settings.cgroup_id)
            return 1;
    return 0;
}

static __always_inline void add_run(ProbeBillWalk *walk, const ProbeChargedRun *run)
{
    ProbeChargedRun *last = &walk->runs[(walk->run_count - 1) % PROBE_CHARGED_RUNS];
    if (walk->run_count && last->file.inode == run->file.inode &&
        last->file.device == run->file.device && last->frame + last->count == run->frame &&
        last->file_page + last->count == run->file_page &&
        last->count + run->count <= PROBE_CHARGED_RUN_PAGES)
        last->count += run->count;
    else
        walk->runs[walk->run_count++ % PROBE_CHARGED_RUNS] = *run;
}

static long look_at_frame(uint32_t index __attribute__((unused)), ProbeBillWalk **place)
{
    ProbeBillWalk *walk = *place;
    if (walk->frame >= walk->end_frame || walk->run_count >= PROBE_CHARGED_RUNS)
        return 1;
    uint64_t frame = walk->frame++, folio = page_of(frame);
    /* The low bits of these two words mark anonymous memory, and the kernel's own. */
    uint64_t mapping = mapping_of(folio);
    if (!mapping || mapping & 3 || is_tail(folio))
        return 0;
    uint64_t charge = read_word(folio + bpf_core_field_offset(struct folio___bill, memcg_data));
    if (!charge || charge & 3)
        return 0;
    uint32_t count = page_count_of(folio);
    if (count > PROBE_CHARGED_RUN_PAGES)
        return 0;
    walk->frame = frame + count;
    bool is_shared_memory = HAS_FLAG(folio, PG_swapbacked);
    if (walk->takes_only_shared_memory && !is_shared_memory)
        return 0;
    if (charge != walk->judged_charge) {
        walk->judged_charge = charge;
        walk->is_charge_ours = charges_our_cgroup(charge);
    }
    if (!walk->is_charge_ours)
        return 0;
    /* The frames are marked first, so a page that is still there below has its removal recorded. */
    set_wanted(frame, count, true);
    struct inode *inode = inode_of(folio);
    if (inode && BPF_CORE_READ(inode, i_sb, s_magic) != HUGETLBFS_MAGIC)
        add_run(walk, &(ProbeChargedRun){identify(inode), frame, index_of(folio), count,
                                         is_shared_memory});
    return 0;
}

/* Looks at up to `arguments[0]` folios, and returns 1 if it could. */
SEC("raw_tp")
int bill_find_pages(uint64_t *arguments)
{
    ProbeBillWalk *walk = bpf_map_lookup_elem(&bill_walk, &(uint32_t){0});
    if (!walk || !bpf_core_field_exists(struct folio___bill, memcg_data))
        return 0;
    walk->run_count = 0;
    walk->judged_charge = 0;
    bpf_loop(arguments[0], look_at_frame, &walk, 0);
    return 1;
}

/* Describes the file whose page the frame `arguments[0]` holds, and returns 1 if there is one. */
SEC("raw_tp")
int bill_name_file(uint64_t *arguments)
{
    ProbeBillWalk *walk = bpf_map_lookup_elem(&bill_walk, &(uint32_t){0});
    struct inode *inode = inode_of(page_of(arguments[0]));
    if (!walk || !inode)
        return 0;
    ProbeInode file = identify(inode);
    walk->name.head.time_ns = bpf_ktime_get_ns();
    describe_file(&walk->name, inode, &file);
    return 1;
}
