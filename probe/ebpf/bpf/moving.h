/*
 * Follows pages to other frames without fentry. The tracepoints of migration name no process, and
 * those of a collapse into a huge page name no address. But a page keeps its mapping and its index
 * when it moves, and is known by those.
 */
#pragma once

#include "probe/ebpf/bpf/reclaim.h"
#include "probe/ebpf/bpf/searching.h"

/* ---- Migration ---- */

typedef struct {
    uint64_t mapping, index;
} Content;

/* This has the old frame of each wanted folio that is on its way. A thread moves 512 at a time. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, Content);
    __type(value, uint64_t);
} departures SEC(".maps");

/* `entry` is the one that stands in a page table while the page moves. */
static __always_inline int begin_migration(uint64_t entry)
{
    uint64_t frame = (~entry << 5 >> 14) & PROBE_ENTRY_ADDRESS >> PROBE_PAGE_SHIFT;
    uint64_t folio = folio_of(frame);
    Content content = {mapping_of(folio), index_of(folio)};
    frame = frame_of(folio);
    if (is_wanted(frame, page_count_of(folio)))
        bpf_map_update_elem(&departures, &content, &frame, 0);
    else if (bpf_map_lookup_elem(&departures, &content))
        bpf_map_delete_elem(&departures, &content);
    return 0;
}

static __always_inline int end_migration(uint64_t entry)
{
    uint64_t folio = folio_of(probe_entry_frame(entry));
    Content content = {mapping_of(folio), index_of(folio)};
    uint64_t *old_frame = bpf_map_lookup_elem(&departures, &content);
    if (!old_frame)
        return 0;
    ProbePages pages = pages_of(PROBE_MIGRATE, folio);
    pages.old_frame = *old_frame;
    bpf_map_delete_elem(&departures, &content);
    /* A migration that fails, or that only splits a folio, leaves the page where it was. */
    if (pages.frame == pages.old_frame)
        return 0;
    set_wanted(pages.frame, pages.count, true);
    send_pages(&pages);
    return 0;
}

GATED_PROGRAM("raw_tp", migration_began)
{
    return begin_migration(arguments[1]);
}

GATED_PROGRAM("raw_tp", migration_ended)
{
    return end_migration(arguments[1]);
}

GATED_PROGRAM("raw_tp", huge_migration_began)
{
    return begin_migration(arguments[1]);
}

GATED_PROGRAM("raw_tp", huge_migration_ended)
{
    return end_migration(arguments[1]);
}

/* ---- Collapse ---- */

/* This many steps cover 256 GiB of mapped addresses. */
#define COLLAPSE_SEARCH_STEPS (1 << 17)

/* An anonymous page's index is its address in pages, unless mremap() has moved it. */
GATED_PROGRAM("raw_tp", collapse_began)
{
    Reclaim *reclaim = current_reclaim();
    if (reclaim)
        reclaim->collapsing_address = index_of(folio_of(frame_of(arguments[0]))) * PAGE_BYTES;
    return 0;
}

typedef struct {
    RangeSearch *range;
    uint64_t index;
} HugeSearch;

/* Sends the huge page at an address if it holds the index, and returns whether it does. */
static __always_inline bool send_if_collapsed(const HugeSearch *search, Directory directory,
                                              uint64_t address)
{
    uint64_t frame = probe_entry_frame(directory.entry) & -TABLE_ENTRIES;
    if (!frame || table_of(directory.entry) ||
        search->index - index_of(page_of(frame)) >= TABLE_ENTRIES ||
        !(mapping_of(page_of(frame)) & 1))
        return false;
    send_huge(search->range->pid, address >> PMD_SHIFT << PMD_SHIFT, frame, TABLE_ENTRIES);
    return true;
}

/* Several moved blocks can have the same indices, so the search does not stop at the first. */
static long search_for_collapsed(uint32_t step __attribute__((unused)), HugeSearch *search)
{
    RangeSearch *range = search->range;
    Directory directory = find_directory(range->pgd, range->at);
    send_if_collapsed(search, directory, range->at);
    range->at = skip_directory(range->pgd, directory, range->at);
    return range->at >= USUAL_ADDRESS_LIMIT;
}

GATED_PROGRAM("raw_tp", collapse_ended)
{
    struct mm_struct *mm = (struct mm_struct *)arguments[0];
    uint32_t pid = pid_of_memory(mm);
    Reclaim *reclaim = current_reclaim();
    RangeSearch *range = thread_slot(&range_searches, bpf_get_current_pid_tgid());
    if (!reclaim || !range || (int)arguments[2] != SCAN_SUCCEED || !is_followed(pid))
        return 0;
    uint64_t address = reclaim->collapsing_address;
    *range = (RangeSearch){.pgd = (uint64_t)BPF_CORE_READ(mm, pgd), .pid = pid};
    HugeSearch search = {range, address / PAGE_BYTES};
    if (send_if_collapsed(&search, find_directory(range->pgd, address), address))
        return 0;
    /* The newest kernels also collapse pages into folios that are smaller than a huge page. */
    uint64_t frame = probe_entry_frame(entry_at(range->pgd, address));
    uint64_t folio = folio_of(frame);
    uint32_t count = frame ? page_count_of(folio) : 1;
    if (count > 1 && search.index - index_of(folio) < count)
        send_huge(pid, address - (frame - frame_of(folio)) * PAGE_BYTES, frame_of(folio), count);
    else
        bpf_loop(COLLAPSE_SEARCH_STEPS, search_for_collapsed, &search, 0);
    return 0;
}
