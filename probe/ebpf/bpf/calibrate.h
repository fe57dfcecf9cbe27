/*
 * Finds where this boot put the direct map and the array of page structures, without kallsyms.
 * The daemon maps one page of a memfd, writes a random word there, and runs this with guesses
 * until the page tables lead to that word.
 */
#pragma once

#include "probe/ebpf/bpf/page_tables.h"

SEC("raw_tp")
int calibrate(uint64_t *arguments)
{
    uint64_t address = arguments[0], word = arguments[1], fd = arguments[2];
    uint64_t gigabytes_below = arguments[3];
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    uint64_t pgd = (uint64_t)BPF_CORE_READ(task, mm, pgd);

    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    state.pid_level = BPF_CORE_READ(pid, level);
    struct upid *own = (struct upid *)pid_entry(pid, state.pid_level);
    state.pid_namespace = (uint64_t)BPF_CORE_READ(own, ns);

    /* The top table lies in the direct map, which starts at a multiple of a gigabyte. */
    state.direct_map = ((pgd >> PUD_SHIFT) - gigabytes_below) << PUD_SHIFT;
    state.five_levels = pgd >> 47 != UINT64_MAX >> 47;
    uint64_t frame = probe_entry_frame(entry_at(pgd, address));
    if (!frame || read_word(state.direct_map + frame * PAGE_BYTES) != word)
        return 0;

    /* A file's only page stands at the very head of its tree. */
    struct file **files = BPF_CORE_READ(task, files, fdt, fd);
    struct file *file = (struct file *)read_word((uint64_t)(files + fd));
    uint64_t page = (uint64_t)BPF_CORE_READ(file, f_mapping, i_pages.xa_head);
    state.page_array = page - frame * bpf_core_type_size(struct page);
    return state.page_array % PAGE_BYTES == 0;
}
