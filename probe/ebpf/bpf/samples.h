/*
 * Reads another process's page tables for probe/samples/. The daemon runs these programs itself,
 * and loads them only if it samples. It names an address space by a descriptor of its pagemap,
 * which keeps the top table alive. The programs take no lock, so the process never waits for them.
 */
#pragma once

#include "probe/ebpf/bpf/folios.h"
#include "probe/ebpf/bpf/page_tables.h"
#include "probe/ebpf/bpf/sample_tables.h"

#define SLICE_STEPS 4096
#define GIGABYTE (UINT64_C(1) << PUD_SHIFT)

enum pageflags___samples {
    PG_lru___samples,
    PG_unevictable___samples,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct file___samples {
    struct mm_struct___samples *private_data;
};

struct mm_struct___samples {
    atomic_t mm_users, tlb_flush_pending;
    int map_count;
    unsigned long locked_vm;
    struct {
        atomic_long_t tlb_gen;
    } context;
    void *notifier_subscriptions;
};

struct page___samples {
    atomic_t _mapcount;
    atomic_t compound_mapcount; /* in a huge page's second page, until Linux 6.2 */
};

struct folio___samples {
    atomic_t _entire_mapcount; /* since Linux 6.3 */
    atomic_t _large_mapcount;  /* since Linux 6.10 */
};

#pragma clang attribute pop

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, ProbeSlice);
} sample_slice SEC(".maps");

static __always_inline ProbeSlice *find_slice(void)
{
    uint32_t first = 0;
    return bpf_map_lookup_elem(&sample_slice, &first);
}

/* Returns the address space of an open pagemap, or NULL if it has ended. */
static __always_inline struct mm_struct___samples *memory_of_pagemap(uint64_t fd)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct file **files = BPF_CORE_READ(task, files, fdt, fd);
    struct file___samples *file = (struct file___samples *)read_word((uint64_t)(files + fd));
    struct mm_struct___samples *mm = BPF_CORE_READ(file, private_data);
    return BPF_CORE_READ(mm, mm_users.counter) > 0 ? mm : NULL;
}

/* Takes a pagemap, and fills in the slice's `memory`. Returns whether the address space lives. */
SEC("raw_tp")
int sample_state(uint64_t *arguments)
{
    struct mm_struct___samples *memory = memory_of_pagemap(arguments[0]);
    struct mm_struct *mm = (struct mm_struct *)memory;
    ProbeSlice *slice = find_slice();
    if (!memory || !slice)
        return 0;
    slice->memory = (ProbeMemoryState){
        .lock_count = BPF_CORE_READ(mm, mmap_lock.count.counter),
        .lock_owner = BPF_CORE_READ(mm, mmap_lock.owner.counter),
        .locked_pages = BPF_CORE_READ(memory, locked_vm),
        .area_count = BPF_CORE_READ(memory, map_count),
        .owner_pid = bpf_core_field_exists(mm->owner) ? pid_of(BPF_CORE_READ(mm, owner)) : 0,
        .has_mirrors = bpf_core_field_exists(memory->notifier_subscriptions) &&
                       BPF_CORE_READ(memory, notifier_subscriptions),
    };
    return 1;
}

/*
 * Takes a pagemap, and returns twice the number of flushes of any part of its TLB. It adds 1 if a
 * thread is at work on the tables now, in a way that lets another join it.
 */
SEC("raw_tp")
int sample_flushes(uint64_t *arguments)
{
    struct mm_struct___samples *memory = memory_of_pagemap(arguments[0]);
    uint64_t lock = BPF_CORE_READ((struct mm_struct *)memory, mmap_lock.count.counter);
    bool is_shared_work =
        BPF_CORE_READ(memory, tlb_flush_pending.counter) > 0 && !(lock & PROBE_LOCK_HAS_WRITER);
    return (int)((uint32_t)BPF_CORE_READ(memory, context.tlb_gen.counter) << 1 | is_shared_work);
}

static __always_inline uint64_t page_of_entry(uint64_t entry)
{
    return state.page_array + probe_entry_frame(entry) * bpf_core_type_size(struct page);
}

static __always_inline bool is_on_lru(uint64_t flags)
{
    return flags >> bpf_core_enum_value(enum pageflags___samples, PG_lru___samples) & 1;
}

static __always_inline bool is_locked_in(uint64_t flags)
{
    return flags >> bpf_core_enum_value(enum pageflags___samples, PG_unevictable___samples) & 1;
}

/* Adds what a PMD, or a huge PUD, leads to. The huge zero page and PFN maps are left out. */
static __always_inline void take_table(ProbeSlice *slice, uint64_t start, uint64_t entry)
{
    uint64_t index = slice->table_count;
    if (index >= PROBE_SLICE_TABLES)
        return;
    ProbeTable *table = &slice->tables[index];
    table->start = start;
    if (table_of(entry)) {
        table->kind = PROBE_TABLE_OF_PAGES;
        bpf_probe_read_kernel(table->entries, sizeof table->entries, (void *)table_of(entry));
        slice->table_count++;
    } else if (probe_entry_frame(entry) && !(entry & PROBE_ENTRY_SPECIAL) &&
               BPF_CORE_READ((struct folio *)page_of_entry(entry), mapping)) {
        table->kind =
            is_on_lru(read_word(page_of_entry(entry))) ? PROBE_TABLE_HUGE : PROBE_TABLE_FROM_POOL;
        table->entries[0] = entry;
        slice->table_count++;
    }
}

static __always_inline void skip_level(ProbeSlice *slice, uint32_t shift)
{
    slice->next = ((slice->next >> shift) + 1) << shift;
}

static long walk_step(uint32_t step __attribute__((unused)), ProbeSlice **place)
{
    ProbeSlice *slice = *place;
    uint64_t address = slice->next;
    if (address >= slice->end || slice->table_count >= PROBE_SLICE_TABLES)
        return 1;
    uint64_t entry = 0;
    if (!slice->directory || address % GIGABYTE == 0) {
        slice->directory = 0;
        uint64_t top = slice->pgd;
        top = state.five_levels ? table_of(read_word(place_in(top, address, 48))) : top;
        uint64_t upper = top ? table_of(read_word(place_in(top, address, 39))) : 0;
        entry = upper ? read_word(place_in(upper, address, PUD_SHIFT)) : 0;
        if (!entry) {
            skip_level(slice, !top ? 48 : !upper ? 39 : PUD_SHIFT);
            return 0;
        }
        slice->directory = table_of(entry);
        slice->directory_count += slice->directory != 0;
    }
    if (slice->directory)
        entry = read_word(place_in(slice->directory, address, PMD_SHIFT));
    if (entry)
        take_table(slice, address, entry);
    skip_level(slice, PMD_SHIFT);
    return 0;
}

/*
 * Takes a pagemap, and copies the tables from the slice's `next` towards its `end`, as far as one
 * short walk gets. Returns whether the address space lives.
 */
SEC("raw_tp")
int sample_tables(uint64_t *arguments)
{
    struct mm_struct *mm = (struct mm_struct *)memory_of_pagemap(arguments[0]);
    ProbeSlice *slice = find_slice();
    if (!mm || !slice)
        return 0;
    slice->pgd = (uint64_t)BPF_CORE_READ(mm, pgd);
    slice->directory = slice->directory_count = slice->table_count = 0;
    bpf_loop(SLICE_STEPS, walk_step, &slice, 0);
    return memory_of_pagemap(arguments[0]) != NULL;
}

/* The kernel's counts of mappings start from -1. */
static __always_inline int32_t mappings_at(const void *counter)
{
    return (int32_t)read_word((uint64_t)counter) + 1;
}

static __always_inline ProbeColdEffect effect_on_huge_page(uint64_t page)
{
    struct folio___samples *folio = (struct folio___samples *)page;
    struct page___samples *second = (void *)(page + bpf_core_type_size(struct page));
    if (is_locked_in(read_word(page)))
        return PROBE_COLD_HARMS;
    int32_t count = bpf_core_field_exists(folio->_entire_mapcount)
                        ? mappings_at(&folio->_entire_mapcount)
                        : mappings_at(&second->compound_mapcount);
    return count == 1 ? PROBE_COLD_CLEARS : PROBE_COLD_SKIPS;
}

typedef struct {
    ProbeSlice *slice;
    ProbeTable *table;
} Judging;

/*
 * Returns how many pages the large folio has that begins at an entry, if this table maps all of it
 * and nothing else maps any. Otherwise returns 0. Until Linux 6.10, MADV_COLD split even those.
 */
static __always_inline uint32_t count_whole_folio(const ProbeTable *table, uint64_t index)
{
    uint64_t entry = table->entries[index % PROBE_TABLE_PAGES];
    struct folio___samples *folio = (struct folio___samples *)page_of_entry(entry);
    if (!bpf_core_field_exists(folio->_large_mapcount))
        return 0;
    uint32_t count = page_count_of((uint64_t)folio);
    uint64_t last = index + count - 1;
    if (last >= PROBE_TABLE_PAGES || mappings_at(&folio->_large_mapcount) != (int32_t)count)
        return 0;
    asm volatile("" : "+r"(last));
    uint64_t last_frame = probe_entry_frame(table->entries[last % PROBE_TABLE_PAGES]);
    return last_frame == probe_entry_frame(entry) + count - 1 ? count : 0;
}

static long judge_page(uint32_t step, Judging *judging)
{
    uint64_t index = step;
    asm volatile("" : "+r"(index));
    index %= PROBE_TABLE_PAGES;
    uint64_t entry = judging->table->entries[index];
    ProbeColdEffect effect = PROBE_COLD_SKIPS;
    if (probe_entry_frame(entry) && !(entry & PROBE_ENTRY_SPECIAL)) {
        struct page___samples *page = (struct page___samples *)page_of_entry(entry);
        uint64_t words[2]; /* the flags, and a word whose lowest bit marks a folio's later pages */
        read_pair((uint64_t)page, words);
        if (words[1] & 1) {
            effect = index < judging->slice->judged_count ? PROBE_COLD_CLEARS : PROBE_COLD_HARMS;
        } else if (is_locked_in(words[0])) {
            effect = PROBE_COLD_HARMS;
        } else if (words[0] >> bpf_core_enum_value(enum pageflags, PG_head) & 1) {
            uint32_t count = is_on_lru(words[0]) ? count_whole_folio(judging->table, index) : 0;
            judging->slice->judged_count = index + count;
            effect = count ? PROBE_COLD_CLEARS : PROBE_COLD_HARMS;
        } else if (is_on_lru(words[0]) && mappings_at(&page->_mapcount) == 1) {
            effect = PROBE_COLD_CLEARS;
        }
    }
    judging->table->effects[index] = effect;
    return 0;
}

/* Takes the index of one of the slice's tables, and fills in its `effects`. */
SEC("raw_tp")
int sample_effects(uint64_t *arguments)
{
    uint64_t index = arguments[0];
    ProbeSlice *slice = find_slice();
    if (!slice || index >= PROBE_SLICE_TABLES)
        return 0;
    Judging judging = {slice, &slice->tables[index]};
    slice->judged_count = 0;
    if (judging.table->kind == PROBE_TABLE_OF_PAGES)
        bpf_loop(PROBE_TABLE_PAGES, judge_page, &judging, 0);
    else if (judging.table->kind == PROBE_TABLE_HUGE)
        judging.table->effects[0] = effect_on_huge_page(page_of_entry(judging.table->entries[0]));
    else
        judging.table->effects[0] = PROBE_COLD_HARMS;
    return 1;
}
