/* Reading a folio: its frames, its swap slots and its file. */
#pragma once

#include "probe/ebpf/bpf/common.h"

#define LARGEST_MAPPED_ORDER 9

#define HAS_FLAG(folio, flag) (read_word(folio) >> bpf_core_enum_value(enum pageflags, flag) & 1)

static __always_inline uint64_t frame_of(uint64_t folio)
{
    return (folio - state.page_array) / bpf_core_type_size(struct page);
}

static __always_inline uint32_t page_count_of(uint64_t address)
{
    struct folio *folio = (struct folio *)address;
    if (!HAS_FLAG(address, PG_head))
        return 1;
    if (bpf_core_field_exists(folio->_folio_order))
        return 1u << BPF_CORE_READ(folio, _folio_order) % 32;
    return 1u << BPF_CORE_READ(folio, _flags_1) % 32;
}

/* Returns the number of pages in the folio that a frame lies in. */
static __always_inline uint32_t page_count_around(uint64_t frame)
{
    for (uint32_t order = 1; order <= LARGEST_MAPPED_ORDER; order++) {
        uint64_t head =
            state.page_array + (frame >> order << order) * bpf_core_type_size(struct page);
        if (page_count_of(head) == 1u << order)
            return 1u << order;
    }
    return 1;
}

static __always_inline uint64_t page_of(uint64_t frame)
{
    return state.page_array + frame * bpf_core_type_size(struct page);
}

/* Every page of a large folio but the first has the lowest bit of its second word set. */
static __always_inline bool is_tail(uint64_t page)
{
    return read_word(page + sizeof(uint64_t)) & 1;
}

/*
 * Returns the folio that a frame lies in. It is not static, so that the verifier checks it once for
 * all of its callers.
 */
__noinline uint64_t folio_of(uint64_t frame)
{
    return page_of(is_tail(page_of(frame)) ? frame & -(uint64_t)page_count_around(frame) : frame);
}

static __always_inline uint64_t mapping_of(uint64_t folio)
{
    return read_word(folio + bpf_core_field_offset(struct folio, mapping));
}

static __always_inline uint64_t index_of(uint64_t folio)
{
    return read_word(folio + bpf_core_field_offset(struct folio, index));
}

/* Converts the kernel's swp_entry_t to the `swap` of our records. */
static __always_inline uint64_t swap_of_entry(uint64_t entry)
{
    return entry ? entry + (UINT64_C(1) << PROBE_SWAP_SHIFT) : 0;
}

static __always_inline uint64_t swap_of(uint64_t folio)
{
    return swap_of_entry((uint64_t)BPF_CORE_READ((struct folio *)folio, private));
}

static __always_inline bool is_in_swap_cache(uint64_t folio)
{
    return HAS_FLAG(folio, PG_swapbacked) && HAS_FLAG(folio, PG_swapcache);
}

/* Returns a folio's inode, or NULL for anonymous memory, whose mapping has its low bits set. */
static __always_inline struct inode *inode_of(uint64_t folio)
{
    struct address_space *mapping = BPF_CORE_READ((struct folio *)folio, mapping);
    return (uint64_t)mapping & 3 ? NULL : BPF_CORE_READ(mapping, host);
}

/* The subvolumes of btrfs share a device, and each numbers its inodes from the start. */
static __always_inline ProbeInode identify(struct inode *inode)
{
    ProbeInode file = {BPF_CORE_READ(inode, i_ino), BPF_CORE_READ(inode, i_sb, s_dev),
                       BPF_CORE_READ(inode, i_generation)};
    if (settings.btrfs_root_offset && BPF_CORE_READ(inode, i_sb, s_magic) == BTRFS_SUPER_MAGIC) {
        uint64_t root = 0;
        bpf_probe_read_kernel(&root, sizeof root, (char *)inode + settings.btrfs_root_offset);
        uint32_t device = 0;
        bpf_probe_read_kernel(&device, sizeof device,
                              (void *)(root + settings.btrfs_device_offset));
        file.device = device ?: file.device;
    }
    return file;
}

static __always_inline ProbePages pages_of(ProbeRecordType type, uint64_t folio)
{
    ProbePages pages;
    __builtin_memset(&pages, 0, sizeof pages);
    pages.head.type = type;
    pages.frame = frame_of(folio);
    pages.count = page_count_of(folio);
    return pages;
}
