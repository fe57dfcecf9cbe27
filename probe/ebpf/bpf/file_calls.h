/* A command's system calls on files. The daemon resolves their paths. */
#pragma once

#include "probe/ebpf/bpf/working_folders.h"

enum {
    S_IFMT = 0170000,
    S_IFREG = 0100000,
    FMODE_CREATED = 1 << 20,
    LONGEST_WALK = 512, /* the most names and mounts that a walk to the root passes */
};

/*
 * A record is too large for the stack, so it is built in a draft. Each CPU has several drafts,
 * since a program can be preempted.
 */
#define DRAFT_COUNT 8

typedef struct {
    uint64_t is_taken;
    PgFileArguments call;
    ProbeFileStep record;
} Draft;

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, DRAFT_COUNT);
    __type(key, uint32_t);
    __type(value, Draft);
} drafts SEC(".maps");

typedef struct {
    ProbeFileStep *record;
    struct dentry *dentry, *root;
    struct vfsmount *mount, *root_mount;
    uint64_t limit_bytes;
    bool complete;
} Walk;

static long walk_up(uint32_t index __attribute__((unused)), Walk *walk)
{
    struct dentry *dentry = walk->dentry;
    struct vfsmount *visible = walk->mount;
    if (dentry == walk->root && visible == walk->root_mount) {
        walk->complete = true;
        return 1;
    }
    if (dentry == BPF_CORE_READ(visible, mnt_root)) {
        uint64_t offset = bpf_core_field_offset(struct mount, mnt);
        struct mount *mount = (void *)visible - offset;
        struct mount *parent = BPF_CORE_READ(mount, mnt_parent);
        walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
        walk->mount = (void *)parent + offset;
        return parent == mount;
    }
    walk->dentry = BPF_CORE_READ(dentry, d_parent);
    ProbeFileStep *record = walk->record;
    uint64_t used_bytes = *(volatile uint32_t *)&record->text_bytes;
    if (walk->dentry == dentry || used_bytes >= 3 * PG_FILE_PATH_BYTES ||
        used_bytes >= walk->limit_bytes)
        return 1;
    long size_bytes = bpf_probe_read_kernel_str(&record->texts[used_bytes], PROBE_NAME_BYTES,
                                                BPF_CORE_READ(dentry, d_name.name));
    record->text_bytes = used_bytes + size_bytes;
    return size_bytes <= 0;
}

/*
 * Adds the names in the path of `place` to the record, last one first, and then an empty name.
 * Returns their size in bytes, or 0 if the walk did not reach the root.
 */
static __always_inline uint32_t add_names(ProbeFileStep *record, Place place)
{
    struct fs_struct *fs = BPF_CORE_READ(bpf_get_current_task_btf(), fs);
    uint32_t start = record->text_bytes;
    Walk walk = {record,
                 place.dentry,
                 BPF_CORE_READ(fs, root.dentry),
                 place.mount,
                 BPF_CORE_READ(fs, root.mnt),
                 start + PG_FILE_PATH_BYTES - PROBE_NAME_BYTES,
                 false};
    bpf_loop(LONGEST_WALK, walk_up, &walk, 0);
    record->text_bytes = walk.complete ? record->text_bytes + 1 : start;
    return record->text_bytes - start;
}

static __always_inline struct file *file_at(int fd)
{
    struct fdtable *table = BPF_CORE_READ(bpf_get_current_task_btf(), files, fdt);
    if ((uint32_t)fd >= BPF_CORE_READ(table, max_fds))
        return NULL;
    return (struct file *)read_word((uint64_t)BPF_CORE_READ(table, fd) + (uint64_t)fd * 8);
}

static __always_inline void add_folder(ProbeFileStep *record, int fd)
{
    struct fs_struct *fs = BPF_CORE_READ(bpf_get_current_task_btf(), fs);
    record->folder_bytes =
        add_names(record, place_of(fd == PG_FILE_CWD ? &fs->pwd : &file_at(fd)->f_path));
}

/* Subvolumes share a device and repeat inode numbers; the inode's address tells them apart. */
static __always_inline void identify_open(PgFileStep *step, struct file *file)
{
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    if ((BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFREG)
        return;
    step->device = (uint64_t)inode ^ BPF_CORE_READ(inode, i_sb, s_dev);
    step->inode = BPF_CORE_READ(inode, i_ino);
}

static __always_inline void begin_step(ProbeFileStep *record)
{
    struct task_struct *task = bpf_get_current_task_btf();
    record->head = (ProbeHead){0, pid_of_typed(task), tid_of_typed(task), PROBE_FILE_STEP};
    record->text_bytes = record->path_bytes = record->folder_bytes = 0;
}

static __always_inline void send_step(ProbeFileStep *record)
{
    uint64_t text_bytes = *(volatile uint32_t *)&record->text_bytes;
    record->head.time_ns = bpf_ktime_get_ns();
    if (text_bytes > sizeof record->texts ||
        bpf_ringbuf_output(&ring, record, __builtin_offsetof(ProbeFileStep, texts) + text_bytes,
                           BPF_RB_NO_WAKEUP) != 0)
        count_loss(bpf_ktime_get_ns());
}

/*
 * Adds an operand's path to the record, and returns false if there is nothing to send. If a call
 * succeeded but its path cannot be read, the record goes without a path.
 */
static __always_inline bool add_path(ProbeFileStep *record, const PgFileOperand *operand,
                                     const PgFileArguments *call)
{
    long size_bytes = bpf_probe_read_user_str(record->texts, PG_FILE_PATH_BYTES,
                                              (void *)pg_file_path_address(operand, call));
    if (size_bytes <= 1)
        return size_bytes < 0 && call->result >= 0;
    record->text_bytes = record->path_bytes = size_bytes;
    if (record->texts[0] != '/')
        add_folder(record, pg_file_fd(operand, call));
    if (operand->action != PG_FILE_OPEN || call->result < 0)
        return true;
    struct file *file = file_at((int)call->result);
    identify_open(&record->step, file);
    record->step.created = (BPF_CORE_READ(file, f_mode) & FMODE_CREATED) != 0;
    if (BPF_CORE_READ(file, f_inode, i_nlink))
        add_names(record, place_of(&file->f_path));
    return true;
}

static __always_inline void send_operand(Draft *draft, const PgFileOperand *operand)
{
    ProbeFileStep *record = &draft->record;
    const PgFileArguments *call = &draft->call;
    uint64_t extra = PG_FILE_ARGUMENT(call, operand->extra);
    if (operand->traits & PG_FILE_INDIRECT)
        bpf_probe_read_user(&extra, sizeof extra, (void *)extra);
    if (!pg_file_step_init(&record->step, operand, call, extra))
        return;
    begin_step(record);
    if (operand->path) {
        if (!add_path(record, operand, call))
            return;
    } else if (operand->action == PG_FILE_LIST) {
        add_folder(record, pg_file_fd(operand, call));
    } else if (operand->fd) {
        struct file *file = file_at(pg_file_fd(operand, call));
        identify_open(&record->step, file);
        if (!record->step.inode)
            return;
        if (record->step.offset == PG_FILE_AT_POSITION)
            record->step.offset = BPF_CORE_READ(file, f_pos) - record->step.size_bytes;
    }
    send_step(record);
}

/*
 * This function is not static, so that the verifier does not check its callers once for each draft.
 */
__noinline uint32_t take_free_draft(void)
{
    for (uint32_t index = 0; index < DRAFT_COUNT; index++) {
        Draft *draft = bpf_map_lookup_elem(&drafts, &(uint32_t){index});
        if (draft && !__sync_lock_test_and_set(&draft->is_taken, true))
            return index;
    }
    count_loss(bpf_ktime_get_ns());
    return DRAFT_COUNT;
}

/* Returns a free draft. If all drafts are taken, counts a loss and returns NULL. */
static __always_inline Draft *take_draft(void)
{
    return bpf_map_lookup_elem(&drafts, &(uint32_t){take_free_draft()});
}

static __always_inline void send_left_folder(ProbeFileStep *record, WorkingFolder left)
{
    record->step = (PgFileStep){.action = PG_FILE_LEAVE};
    begin_step(record);
    record->folder_bytes = is_still_there(left) ? add_names(record, left.place) : 0;
    send_step(record);
}

/* The arguments are read at the call's return, when the kernel has just had the path in memory. */
GATED_PROGRAM("raw_tp", file_call_returned)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (!is_followed(pid_of_typed(task)))
        return 0;
    int64_t result = (int64_t)arguments[1];
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
    bool is_32_bit = task->thread_info.status & TS_COMPAT;
    const PgFileCall *kind = pg_file_call(regs->orig_ax, is_32_bit);
    bool is_chdir = kind && kind->operands[0].action == PG_FILE_ENTER;
    bool is_fchdir = regs->orig_ax == (is_32_bit ? 133 : 81);
    WorkingFolder left = note_working_folder((is_chdir || is_fchdir) && result == 0);
    if (!kind || (kind->operands[0].action == PG_FILE_EXECUTE && result == 0))
        return 0;
    Draft *draft = take_draft();
    if (!draft)
        return 0;
    if (is_chdir)
        send_left_folder(&draft->record, left);
    draft->call.result = result;
    draft->call.is_32_bit = is_32_bit;
    read_call_arguments(regs, is_32_bit, draft->call.arguments + 1);
    send_operand(draft, &kind->operands[0]);
    if (kind->operands[1].action)
        send_operand(draft, &kind->operands[1]);
    draft->is_taken = false;
    return 0;
}

static __always_inline void file_executed(struct linux_binprm *program)
{
    Draft *draft = is_followed(pid_of_typed(bpf_get_current_task_btf())) ? take_draft() : NULL;
    if (!draft)
        return;
    ProbeFileStep *record = &draft->record;
    record->step = (PgFileStep){.action = PG_FILE_EXECUTE, .follows = true};
    begin_step(record);
    long size_bytes = bpf_probe_read_kernel_str(record->texts, PG_FILE_PATH_BYTES,
                                                BPF_CORE_READ(program, filename));
    record->text_bytes = record->path_bytes = size_bytes > 0 ? size_bytes : 0;
    add_folder(record, PG_FILE_CWD);
    send_step(record);
    draft->is_taken = false;
}
