/* The few parts of the kernel that the programs read. CO-RE finds each field's real place. */
#pragma once

#include "probe/ebpf/bpf/shared.h"

/* libbpf's headers expect these from linux/types.h, which does not compile for this target. */
typedef uint8_t __u8;
typedef uint16_t __u16, __be16;
typedef uint32_t __u32, __be32, __wsum;
typedef uint64_t __u64;
typedef int32_t __s32;
typedef int64_t __s64;

#include <bpf/bpf_helpers.h>

#include <bpf/bpf_core_read.h>

enum {
    BPF_MAP_TYPE_ARRAY = 2,
    BPF_MAP_TYPE_PROG_ARRAY = 3,
    BPF_MAP_TYPE_PERCPU_ARRAY = 6,
    BPF_MAP_TYPE_LRU_HASH = 9,
    BPF_MAP_TYPE_RINGBUF = 27,
    BPF_RB_NO_WAKEUP = 1,
    BPF_RB_FORCE_WAKEUP = 2,
    BPF_RB_AVAIL_DATA = 0,
    BPF_RB_RING_SIZE = 1,
    BPF_F_MMAPABLE = 1 << 10,

    PF_EXITING = 0x4,
    PF_KSWAPD = 0x20000,
    PF_KTHREAD = 0x200000,
    SIGNAL_GROUP_EXIT = 4,
    TS_COMPAT = 2,
    USER32_CS = 0x23,
    TMPFS_MAGIC = 0x01021994,
};

#define BTRFS_SUPER_MAGIC 0x9123683eU

/* The context of a program on a perf event. */
struct bpf_perf_event_data {
    uint64_t general_registers[16];
    uint64_t ip;
    uint64_t other_registers[4];
    uint64_t sample_period;
    uint64_t addr;
};

enum pageflags {
    PG_head,
    PG_swapcache,
    PG_swapbacked,
};

/* Only a kernel with transparent huge pages has this counter. */
enum vm_event_item {
    THP_SWPOUT,
};

enum cpuhp_state {
    CPUHP_AP_PERF_ONLINE,
};

enum cgroup_subsys_id {
    memory_cgrp_id,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs {
    unsigned long ax, bx, cx, dx, si, di, bp, sp, r8, r9, r10, r11, r12, r13, r14, r15, orig_ax, ip,
        cs;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct kernfs_node {
    struct kernfs_node *parent;
    const char *name;
    uint64_t id;
};

struct kernfs_node___6_15 {
    struct kernfs_node *__parent;
};

struct cgroup {
    struct kernfs_node *kn;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys *ss;
    struct cgroup_subsys_state *parent;
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
    struct cgroup *dfl_cgrp;
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
    int group_exit_code;
    struct task_struct *group_exec_task;
    unsigned int flags;
};

typedef struct {
    int64_t counter;
} atomic_long_t;

struct page_counter {
    atomic_long_t usage;
    unsigned long high, max;
};

/* It begins with its cgroup_subsys_state. */
struct mem_cgroup {
    struct page_counter memory;
};

struct rw_semaphore {
    atomic_long_t count, owner;
};

struct percpu_counter {
    int64_t count;
};

struct mm_rss_stat {
    atomic_long_t count[4];
};

struct mm_struct___6_1 {
    struct mm_rss_stat rss_stat;
};

struct mm_struct___6_4 {
    int mm_lock_seq;
};

typedef struct {
    unsigned int sequence;
} seqcount_t;

struct maple_tree {
    void *ma_root;
};

struct mm_struct {
    struct maple_tree mm_mt;
    seqcount_t mm_lock_seq;
    unsigned long hiwater_rss, total_vm, start_brk;
    struct percpu_counter rss_stat[4];
    struct rw_semaphore mmap_lock;
    unsigned long exec_vm;
    void *pgd;
    struct task_struct *owner;
    unsigned long start_data, end_data, brk, start_stack, arg_start, arg_end, env_end;
};

struct vm_userfaultfd_ctx {
    struct userfaultfd_ctx *ctx;
};

struct vm_area_struct {
    struct vm_userfaultfd_ctx vm_userfaultfd_ctx;
    unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
    const struct vm_operations_struct *vm_ops;
    struct mm_struct *vm_mm;
    struct file *vm_file;
};

struct rb_node {
    struct rb_node *rb_left;
};

struct rb_root_cached {
    struct rb_node *rb_leftmost;
};

struct anon_vma {
    struct rb_root_cached rb_root;
};

struct anon_vma_chain {
    struct vm_area_struct *vma;
    struct rb_node rb;
};

struct bpf_iter__task {
    struct task_struct *task;
};

struct thread_info {
    uint32_t status;
};

struct thread_struct {
    unsigned long fsbase;
};

struct task_struct {
    struct thread_struct thread;
    unsigned long sas_ss_sp, sas_ss_size;
    struct thread_info thread_info;
    unsigned int flags;
    int pid, tgid, exit_code, pagefault_disabled;
    unsigned long min_flt, maj_flt, nvcsw, nivcsw;
    uint64_t start_time;
    struct mm_struct *mm;
    struct task_struct *group_leader, *real_parent;
    struct pid *thread_pid;
    struct signal_struct *signal;
    struct css_set *cgroups;
    char comm[PROBE_THREAD_NAME_BYTES];
    struct files_struct *files;
    struct fs_struct *fs;
};

struct linux_binprm {
    const char *filename;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct fs_struct {
    int users;
    struct path root, pwd;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct file {
    struct address_space *f_mapping;
    struct inode *f_inode;
    struct path f_path;
    unsigned int f_mode, f_flags;
    int64_t f_pos;
};

struct xarray {
    void *xa_head;
};

struct address_space {
    struct inode *host;
    struct xarray i_pages;
};

struct super_block {
    uint32_t s_dev;
    unsigned long s_magic;
};

struct hlist_node {
    struct hlist_node *next;
};

struct hlist_head {
    struct hlist_node *first;
};

struct inode {
    struct super_block *i_sb;
    unsigned long i_ino;
    unsigned short i_mode;
    unsigned int i_nlink, i_flags;
    int64_t i_size;
    uint32_t i_generation;
    struct hlist_head i_dentry;
};

struct qstr {
    const char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
    struct inode *d_inode;
    union {
        struct hlist_node d_alias;
    } d_u;
};

struct dentry___7 {
    struct hlist_node d_alias;
};

struct page {
    unsigned long private;
};

/* A folio's flags are its first word, whatever their type. */
struct folio {
    struct address_space *mapping;
    unsigned long index;
    void *private;
    unsigned long _flags_1;
    unsigned char _folio_order; /* until Linux 6.5 */
};

/* This type serves to read any two words; see as_words(). */
struct __kernel_timespec {
    uint64_t tv_sec, tv_nsec;
};

struct swap_info_struct {
    unsigned long flags;
    signed char type;
    struct swap_cluster_info *cluster_info;
};

struct swap_cluster_info {
    uint8_t flags;
};

#pragma clang attribute pop

extern void *bpf_rdonly_cast(const void *address, uint32_t type_id) __ksym __weak;
