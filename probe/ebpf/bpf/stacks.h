/*
 * Follows the frame pointers of the current thread's user stack. bpf_get_stack() would do so too,
 * but in buffers of the CPU, which it refuses or overwrites while a preempted program has them.
 */
#pragma once

#include "probe/ebpf/bpf/common.h"

typedef struct {
    uint64_t *ips;
    uint64_t frame;
    bool is_32_bit;
} StackWalk;

static long walk_frame(uint32_t index, StackWalk *walk)
{
    /* A frame begins with its caller's frame and the return address. A failed read gives zeroes. */
    uint64_t words[2] = {0, 0};
    if (walk->frame >= PAGE_BYTES)
        bpf_probe_read_user(words, walk->is_32_bit ? 8 : 16, (void *)walk->frame);
    uint64_t ip = walk->is_32_bit ? words[0] >> 32 : words[1];
    walk->frame = walk->is_32_bit ? (uint32_t)words[0] : words[0];
    uint64_t place = index + UINT64_C(1);
    asm volatile("" : "+r"(place)); /* This keeps the bound below visible to the verifier. */
    if (place >= settings.stack_bytes / sizeof ip)
        return 1;
    walk->ips[place] = ip;
    return ip == 0;
}

/*
 * Writes up to ProbeSettings.stack_bytes of addresses to `ips`. A shorter stack ends with a zero.
 */
static __always_inline void read_stack(struct pt_regs *regs, uint64_t *ips)
{
    StackWalk walk = {ips, regs->bp, (uint16_t)regs->cs == USER32_CS};
    if (walk.is_32_bit)
        walk.frame = (uint32_t)walk.frame;
    ips[0] = regs->ip;
    bpf_loop(settings.stack_bytes / sizeof *ips - 1, walk_frame, &walk, 0);
}
