/* Walking x86-64 page tables through the kernel's direct map of physical memory. */
#pragma once

#include "probe/ebpf/bpf/bundles.h"
#include "probe/ebpf/bpf/threads.h"

#define TABLE_ENTRIES 512
#define ENTRY_HUGE 0x80
#define PMD_SHIFT 21
#define PUD_SHIFT 30
/* Only a program that asks for higher addresses is given any. */
#define USUAL_ADDRESS_LIMIT (UINT64_C(1) << 47)

static __always_inline uint64_t place_in(uint64_t table, uint64_t address, uint32_t shift)
{
    return table + (address >> shift) % TABLE_ENTRIES * sizeof(uint64_t);
}

/* Returns the table that an entry leads to, or 0 if the entry is not present or is a huge page. */
static __always_inline uint64_t table_of(uint64_t entry)
{
    if ((entry & (PROBE_ENTRY_PRESENT | ENTRY_HUGE)) != PROBE_ENTRY_PRESENT)
        return 0;
    return state.direct_map + (entry & PROBE_ENTRY_ADDRESS);
}

/* The end of a walk through the upper levels. */
typedef struct {
    uint64_t place; /* the address of `entry` if that is a PMD, or else 0 */
    uint64_t entry;
    uint32_t shift; /* `entry` stands for 2^shift bytes. */
} Directory;

static __always_inline Directory find_directory(uint64_t pgd, uint64_t address)
{
    uint64_t table = state.five_levels ? table_of(read_word(place_in(pgd, address, 48))) : pgd;
    table = table ? table_of(read_word(place_in(table, address, 39))) : 0;
    uint64_t pud = table ? read_word(place_in(table, address, PUD_SHIFT)) : 0;
    table = table_of(pud);
    if (!table)
        return (Directory){0, pud, PUD_SHIFT};
    uint64_t place = place_in(table, address, PMD_SHIFT);
    return (Directory){place, read_word(place), PMD_SHIFT};
}

/* Returns the first address after those that `directory` stands for. */
static __always_inline uint64_t skip_directory(uint64_t pgd, Directory directory, uint64_t address)
{
    uint32_t shift = directory.shift;
    if (shift == PUD_SHIFT && !directory.entry) {
        uint64_t table = state.five_levels ? table_of(read_word(place_in(pgd, address, 48))) : pgd;
        shift = table && read_word(place_in(table, address, 39)) ? shift : 39;
    }
    return ((address >> shift) + 1) << shift;
}

/* Returns a page's entry. A part of a huge page gets the entry that it would have on its own. */
static __always_inline uint64_t entry_under(Directory directory, uint64_t address)
{
    uint64_t table = table_of(directory.entry);
    if (table)
        return read_word(place_in(table, address, PROBE_PAGE_SHIFT));
    uint64_t start = probe_entry_frame(directory.entry) << PROBE_PAGE_SHIFT;
    uint64_t inside = (UINT64_C(1) << directory.shift) - 1;
    return start ? (start & ~inside) | (address & inside & -PAGE_BYTES) | PROBE_ENTRY_PRESENT : 0;
}

static __always_inline uint64_t entry_at(uint64_t pgd, uint64_t address)
{
    return entry_under(find_directory(pgd, address), address);
}

/* A scan looks at a range of pages, and sends what it finds as runs. */
typedef struct {
    uint64_t pgd;
    uint64_t start;
    /*
     * If this is not 0, it is the first frame that the range had, and the scan looks for the pages
     * that the range has lost.
     */
    uint64_t first_frame;
    /* If this is not 0, the scan takes only the pages of the folio that would begin with it. */
    uint64_t folio_frame;
    uint64_t found_count;
    ProbePages run;
} Scan;

/*
 * Scans are kept in a map. If one were on the stack, the verifier would follow the run's length
 * through every turn of the loop.
 */
THREAD_SLOT_MAP(scans, Scan);

static __always_inline Scan *begin_scan(uint32_t pid, uint64_t pgd, uint64_t start)
{
    Scan *scan = thread_slot(&scans, bpf_get_current_pid_tgid());
    if (scan)
        *scan = (Scan){.pgd = pgd, .start = start, .run.head.pid = pid};
    return scan;
}

static long scan_page(uint32_t index, Scan **place)
{
    Scan *scan = *place;
    uint64_t address = scan->start + index * PAGE_BYTES;
    uint64_t entry = entry_at(scan->pgd, address);
    uint64_t frame = probe_entry_frame(entry);
    uint64_t swap = probe_entry_swap(entry);
    ProbeRecordType type = PROBE_MAP;
    if (scan->first_frame) {
        if (frame)
            return 0;
        frame = scan->first_frame + index;
        type = swap ? PROBE_SWAP_OUT : PROBE_UNMAP;
    } else if (!frame || (scan->folio_frame && frame != scan->folio_frame + index)) {
        return 0;
    }

    scan->found_count++;
    ProbePages *run = &scan->run;
    if (run->count && address == run->address + run->count * PAGE_BYTES &&
        frame == run->frame + run->count && swap == (run->swap ? run->swap + run->count : 0)) {
        run->count++;
        return 0;
    }
    if (run->count)
        send_pages(run);
    run->head.type = type;
    run->address = address;
    run->frame = frame;
    run->swap = swap;
    run->count = 1;
    return 0;
}

static __always_inline void scan_pages(Scan *scan, uint32_t count)
{
    bpf_loop(count, scan_page, &scan, 0);
    if (scan->run.count)
        send_pages(&scan->run);
}

/*
 * Sends the frames that a range has now, and returns their number. If `folio_frame` is not 0, the
 * range is that of a folio from this frame on, and any private copies within it are left out.
 */
static __noinline uint32_t send_folio(uint32_t pid, uint64_t pgd, uint64_t start, uint32_t count,
                                      uint64_t folio_frame)
{
    Scan *scan = begin_scan(pid, pgd, start);
    if (!scan)
        return 0;
    scan->folio_frame = folio_frame;
    scan_pages(scan, count);
    return scan->found_count;
}

static __always_inline uint32_t send_mapped(uint32_t pid, uint64_t pgd, uint64_t start,
                                            uint32_t count)
{
    return send_folio(pid, pgd, start, count, 0);
}
