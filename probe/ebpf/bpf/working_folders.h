/*
 * Remembers each process's working folder, so that the one that chdir() has left is known at the
 * call's return. A hook at its entry would double what every system call of the machine pays.
 */
#pragma once

#include "probe/ebpf/bpf/common.h"

typedef struct {
    struct vfsmount *mount;
    struct dentry *dentry;
} Place;

typedef struct {
    Place place;
    struct inode *inode;
} WorkingFolder;

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, uint64_t); /* the address of a struct fs_struct, which threads share */
    __type(value, WorkingFolder);
} working_folders SEC(".maps");

static __always_inline Place place_of(struct path *path)
{
    return (Place){BPF_CORE_READ(path, mnt), BPF_CORE_READ(path, dentry)};
}

/*
 * Call it at the return of each system call. It returns the folder in which the call began, or
 * zeroes if that has been forgotten.
 *
 * A thread that shares its folder with others notes it only if its own call `has_moved` it.
 * Otherwise it could note the new folder while another thread is still returning from chdir().
 */
static __always_inline WorkingFolder note_working_folder(bool has_moved)
{
    struct fs_struct *fs = bpf_get_current_task_btf()->fs;
    uint64_t key = (uint64_t)fs;
    WorkingFolder *known = bpf_map_lookup_elem(&working_folders, &key);
    WorkingFolder before = known ? *known : (WorkingFolder){};
    if (fs->users > 1 && !has_moved)
        return before;
    WorkingFolder now = {{fs->pwd.mnt, fs->pwd.dentry}, fs->pwd.dentry->d_inode};
    if (known)
        *known = now;
    else
        bpf_map_update_elem(&working_folders, &key, &now, 0);
    return before;
}

/*
 * The map holds no reference, so a removed folder is freed as it is left. It then has no inode, but
 * keeps its name and its parent until its memory goes to another file.
 */
static __always_inline bool is_still_there(WorkingFolder folder)
{
    struct dentry *dentry = folder.place.dentry;
    struct inode *inode = BPF_CORE_READ(dentry, d_inode);
    return dentry && (!inode || inode == folder.inode);
}
