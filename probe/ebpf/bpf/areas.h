/*
 * Finds a mapping in the kernel's maple tree. bpf_find_vma() cannot do that for a thread that holds
 * the lock of its address space, and it costs an interrupt where interrupts are off.
 */
#pragma once

#include "probe/ebpf/bpf/common.h"

#define TREE_DEPTH 8
#define NODE_BYTES 256
#define MOST_PIVOTS 15
#define PIVOTS_BESIDE_GAPS 9

enum {
    MAPLE_LEAF = 1,
    MAPLE_WITH_GAPS = 3,

    VM_WRITE = 0x2,
    VM_MAYSHARE = 0x80,
    VM_HUGETLB = 0x400000,
};

/* A place in the tree: a node or a mapping, and the last address that it stands for. */
typedef struct TreePlace {
    uint64_t entry;
    uint64_t last;
} TreePlace;

/*
 * Moves from a node to its child for an address. A node is a word, its pivots, and one more slot
 * than pivots. This is not static, so that the verifier checks it once.
 */
__noinline int descend_tree(TreePlace *place, uint64_t address)
{
    if (!place)
        return 0;
    uint64_t pivots[MOST_PIVOTS];
    uint64_t first_pivot = (place->entry & -NODE_BYTES) + sizeof(uint64_t);
    uint32_t count = (place->entry >> 3) % 16 == MAPLE_WITH_GAPS ? PIVOTS_BESIDE_GAPS : MOST_PIVOTS;
    bpf_probe_read_kernel(pivots, sizeof pivots, (void *)first_pivot);
    uint32_t slot = 0;
    for (; slot < MOST_PIVOTS && is_below(slot, count) && (pivots[slot] || !slot); slot++)
        if (pivots[slot] >= address) {
            place->last = pivots[slot];
            break;
        }
    place->entry = read_word(first_pivot + (count + slot) * sizeof(uint64_t));
    return 0;
}

/* Returns the mapping at an address. In a gap, the entry is 0, and `last` is the gap's end. */
static __always_inline TreePlace find_in_tree(struct mm_struct *mm, uint64_t address)
{
    TreePlace place = {
        read_word((uint64_t)mm + bpf_core_field_offset(struct mm_struct, mm_mt.ma_root)),
        UINT64_MAX};
    for (uint32_t depth = 0; depth < TREE_DEPTH && place.entry >= PAGE_BYTES; depth++) {
        bool is_leaf = (place.entry >> 3) % 16 == MAPLE_LEAF;
        descend_tree(&place, address);
        if (is_leaf)
            return place;
    }
    return (TreePlace){0, UINT64_MAX};
}

/* Returns the address of the mapping's struct vm_area_struct, or 0. It is verified only once. */
__noinline uint64_t find_area(uint64_t mm, uint64_t address)
{
    return find_in_tree((struct mm_struct *)mm, address).entry;
}

/* Returns the first mapped address from `address` on, or 0 if there is none. */
__noinline uint64_t find_mapped(uint64_t mm, uint64_t address)
{
    TreePlace place = find_in_tree((struct mm_struct *)mm, address);
    return place.entry ? address : place.last + 1;
}

/* Tells whether the kernel has a number that changes whenever a process's mappings may have. */
static __always_inline bool has_layout_version(void)
{
    return bpf_core_field_exists(struct mm_struct___6_4, mm_lock_seq) ||
           bpf_core_field_exists(struct mm_struct, mm_lock_seq);
}

static __always_inline uint32_t layout_version(struct mm_struct *mm)
{
    if (bpf_core_field_exists(struct mm_struct___6_4, mm_lock_seq))
        return ((struct mm_struct___6_4 *)mm)->mm_lock_seq;
    return bpf_core_field_exists(mm->mm_lock_seq) ? mm->mm_lock_seq.sequence : 0;
}
