/* Pages that enter and leave the page cache, and the names of their files. */
#pragma once

#include "probe/ebpf/bpf/cgroups.h"
#include "probe/ebpf/bpf/reclaim.h"

#define PATH_DEPTH 48

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, ProbeInode);
    __type(value, uint32_t); /* the `naming_round` in which the file was named */
} named_files SEC(".maps");

static __always_inline struct dentry *dentry_of(struct inode *inode)
{
    uint64_t alias = (uint64_t)BPF_CORE_READ(inode, i_dentry.first);
    if (!alias)
        return NULL;
    if (bpf_core_field_exists(struct dentry___7, d_alias))
        return (struct dentry *)(alias - bpf_core_field_offset(struct dentry___7, d_alias));
    return (struct dentry *)(alias - bpf_core_field_offset(struct dentry, d_u.d_alias));
}

static __always_inline void describe_file(ProbeFileName *record, struct inode *inode,
                                          const ProbeInode *file)
{
    record->file = *file;
    record->size_bytes = BPF_CORE_READ(inode, i_size);
    record->path.size_bytes = 0;
    record->path.complete = false;
    record->system_device = BPF_CORE_READ(inode, i_sb, s_dev);
    struct dentry *dentry = settings.hides_paths ? NULL : dentry_of(inode);
    for (int depth = 0; dentry && depth < PATH_DEPTH; depth++) {
        struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
        const char *name = BPF_CORE_READ(dentry, d_name.name);
        if (parent == dentry) {
            /* A memfd and its like have a name, but no folder. */
            record->path.complete = depth > 0;
            if (depth == 0)
                path_add(&record->path, name);
            break;
        }
        if (!path_add(&record->path, name))
            break;
        dentry = parent;
    }
}

/* Sends a file's name, unless `named_files` shows that it has been sent already. */
static __noinline void name_file(struct inode *inode, const ProbeInode *file)
{
    uint32_t round = state.naming_round;
    const uint32_t *named_round = bpf_map_lookup_elem(&named_files, file);
    if (named_round && *named_round == round)
        return;
    ProbeFileName *record = reserve(sizeof *record, PROBE_FILE, 0);
    if (!record)
        return;
    describe_file(record, inode, file);
    submit(record);
    bpf_map_update_elem(&named_files, file, &round, 0);
}

static __always_inline void send_cached(ProbePages *pages, uint64_t folio)
{
    struct inode *inode = inode_of(folio);
    pages->file = identify(inode);
    pages->file_page = BPF_CORE_READ((struct folio *)folio, index);
    name_file(inode, &pages->file);
    send_pages(pages);
}

static __always_inline bool is_writing(struct task_struct *task)
{
    enum {
        WRITE = 1,
        PWRITE64 = 18,
        WRITEV = 20,
        PWRITEV = 296,
        PWRITEV2 = 328
    };
    int64_t call = call_of(task);
    return call == WRITE || call == PWRITE64 || call == WRITEV || call == PWRITEV ||
           call == PWRITEV2;
}

/* Each CPU counts the pages that neighbours have added, and those that they have dropped. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 2);
    __type(key, uint32_t);
    __type(value, uint64_t);
} neighbour_pages SEC(".maps");

/* Counts a folio of a process that is not followed, and sends a sample whenever one is due. */
static __noinline void sample_neighbour(uint64_t folio, uint32_t is_dropped)
{
    uint32_t index = is_dropped;
    uint64_t *count = bpf_map_lookup_elem(&neighbour_pages, &index);
    if (!count || (*count += page_count_of(folio)) < state.neighbour_sample_pages)
        return;
    uint64_t page_count = *count;
    *count = 0;
    struct task_struct *task = bpf_get_current_task_btf();
    uint32_t pid = pid_of_typed(task);
    if (task->flags & PF_KTHREAD || pid == settings.own_pid || is_followed(pid))
        return;
    /* A process at its cgroup's limit only replaces its own pages, and takes none from others. */
    ProbeReason reason = is_dropped ? reclaim_reason() : PROBE_REASON_UNKNOWN;
    if ((reason && reason != PROBE_REASON_MADVISE) || find_full_cgroup(task, true))
        return;
    ProbeNeighbour *record = reserve(sizeof *record, PROBE_NEIGHBOUR, pid);
    if (!record)
        return;
    struct inode *inode = inode_of(folio);
    ProbeInode file = identify(inode);
    describe_file(&record->file, inode, &file);
    record->page_count = page_count;
    record->is_dropped = is_dropped;
    record->is_written = is_writing(task);
    BPF_CORE_READ_STR_INTO(&record->name, task, group_leader, comm);
    name_cgroup(&record->cgroup, BPF_CORE_READ(task, cgroups, dfl_cgrp));
    submit(record);
}

GATED_PROGRAM("raw_tp", cache_added)
{
    struct task_struct *task = bpf_get_current_task_btf();
    uint32_t pid = pid_of_typed(task);
    bool followed = is_followed(pid);
    ProbePages pages = pages_of(PROBE_CACHE_ADD, arguments[0]);
    set_wanted(pages.frame, pages.count, followed);
    if (!followed) {
        if (state.neighbour_sample_pages)
            sample_neighbour(arguments[0], false);
        return 0;
    }
    if (!(task->flags & PF_KTHREAD)) {
        pages.head.pid = pid;
        pages.head.tid = tid_of_typed(task);
        pages.is_written = is_writing(task);
    }
    send_cached(&pages, arguments[0]);
    see_added_page(task, &pages);
    return 0;
}

SEC("raw_tp")
int cache_removed(uint64_t *arguments)
{
    ProbePages pages = pages_of(PROBE_CACHE_REMOVE, arguments[0]);
    if (!is_wanted(pages.frame, pages.count)) {
        if (state.neighbour_sample_pages)
            sample_neighbour(arguments[0], true);
        return 0;
    }
    pages.reason = reclaim_reason();
    send_cached(&pages, arguments[0]);
    return 0;
}

static long identify_area(struct task_struct *task __attribute__((unused)),
                          struct vm_area_struct *area, void *data __attribute__((unused)))
{
    state.mapped_file = identify(BPF_CORE_READ(area, vm_file, f_mapping, host));
    return 0;
}

/*
 * The daemon runs this program with the address of a mapping of its own. The program leaves the
 * identity of the mapped file in `state.mapped_file`, and returns whether it found the mapping.
 */
SEC("raw_tp")
int identify_mapping(uint64_t *arguments)
{
    return bpf_find_vma(bpf_get_current_task_btf(), arguments[0], identify_area, NULL, 0) == 0;
}
