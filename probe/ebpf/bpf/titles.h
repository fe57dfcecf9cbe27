/* Notices when a process writes a title over its arguments, in time for the faults that follow. */
#pragma once

#include "probe/ebpf/bpf/threads.h"

/* A thread that faults without a pause looks at the title only this often. */
#define TITLE_PAUSE_NS 20000
#define TITLE_PART_WORDS 8

static __always_inline uint64_t title_bytes(struct mm_struct *mm)
{
    uint64_t size_bytes = mm->env_end - mm->arg_start;
    return size_bytes < PROBE_TITLE_RECORD_BYTES ? size_bytes : PROBE_TITLE_RECORD_BYTES;
}

/* Returns 0 if the title cannot be read, as while its page is swapped out. */
static __noinline uint64_t hash_title(uint64_t start, uint64_t size_bytes)
{
    uint64_t hash = start;
    for (uint64_t done = 0; done < PROBE_TITLE_RECORD_BYTES && is_below(done, size_bytes);
         done += TITLE_PART_WORDS * sizeof hash) {
        uint64_t words[TITLE_PART_WORDS] = {0};
        uint64_t part_bytes = size_bytes - done;
        asm volatile("" : "+r"(part_bytes));
        if (part_bytes > sizeof words)
            part_bytes = sizeof words;
        if (bpf_probe_read_user(words, part_bytes, (void *)(start + done)) != 0)
            return 0;
        for (uint32_t i = 0; i < TITLE_PART_WORDS; i++)
            hash = probe_mix(hash, words[i]);
    }
    return hash;
}

static __always_inline void follow_title(Thread *thread, struct task_struct *task, uint32_t pid,
                                         uint64_t now_ns)
{
    if (now_ns - thread->title_ns < TITLE_PAUSE_NS)
        return;
    thread->title_ns = now_ns;
    struct mm_struct *mm = task->mm;
    uint64_t size_bytes = title_bytes(mm);
    uint64_t hash = mm->env_end ? hash_title(mm->arg_start, size_bytes) : 0;
    ProbeTitle *title =
        hash && hash != thread->title_hash ? reserve(sizeof *title, PROBE_TITLE, pid) : NULL;
    if (!title)
        return;
    thread->title_hash = hash;
    __builtin_memset(title->text, 0, sizeof title->text);
    title->argument_bytes = mm->arg_end - mm->arg_start;
    asm volatile("" : "+r"(size_bytes));
    if (size_bytes <= sizeof title->text)
        bpf_probe_read_user(title->text, size_bytes, (void *)mm->arg_start);
    submit(title);
}
