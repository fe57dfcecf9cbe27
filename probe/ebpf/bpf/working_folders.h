/*
 * Remembers each process's working folder, so that the one that chdir() has left is known at the
 * call's return. A hook at its entry would double what every system call of the machine pays.
 */
#pragma once

#include "probe/ebpf/bpf/common.h"

/* No reference is held. If the kernel has freed a folder, the walk from it reaches no root. */
typedef struct {
    struct vfsmount *mount;
    struct dentry *dentry;
} Place;

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, uint64_t); /* the address of a struct fs_struct, which threads share */
    __type(value, Place);
} working_folders SEC(".maps");

static __always_inline Place place_of(struct path *path)
{
    return (Place){BPF_CORE_READ(path, mnt), BPF_CORE_READ(path, dentry)};
}

/*
 * Call it at the return of each system call, with `is_chdir` set for that one. For chdir(), it
 * returns the folder in which the call began, or zeroes if that has been forgotten.
 *
 * A thread that shares its folder with others notes it only after a call of its own that changes
 * it. Otherwise it could note the new folder while another thread is still returning from chdir().
 */
static __always_inline Place note_working_folder(uint64_t number, bool is_32_bit, bool is_chdir)
{
    struct fs_struct *fs = bpf_get_current_task_btf()->fs;
    Place before = {};
    bool is_fchdir = number == (is_32_bit ? 133 : 81);
    if (fs->users > 1 && !is_chdir && !is_fchdir)
        return before;
    uint64_t key = (uint64_t)fs;
    Place now = {fs->pwd.mnt, fs->pwd.dentry};
    Place *known = bpf_map_lookup_elem(&working_folders, &key);
    if (known) {
        before = *known;
        *known = now;
    } else {
        bpf_map_update_elem(&working_folders, &key, &now, 0);
    }
    return before;
}
