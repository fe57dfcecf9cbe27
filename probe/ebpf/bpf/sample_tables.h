/* What the programs in samples.h and the daemon's probe/samples/ tell each other. */
#pragma once

#include "probe/ebpf/bpf/shared.h"

#define PROBE_TABLE_PAGES 512
#define PROBE_TABLE_BYTES ((uint64_t)PROBE_TABLE_PAGES << PROBE_PAGE_SHIFT)
#define PROBE_SLICE_TABLES 8
#define PROBE_ENTRY_ACCESSED 0x20
#define PROBE_ENTRY_DIRTY 0x40

/* These are bits of the count of the kernel's rw_semaphore. */
#define PROBE_LOCK_HAS_WRITER 1
#define PROBE_LOCK_HAS_WAITERS 2

/* What MADV_COLD would do to a page. */
typedef enum {
    PROBE_COLD_SKIPS,  /* It leaves the page alone, and its accessed bit too. */
    PROBE_COLD_CLEARS, /* It clears the accessed bit. */
    PROBE_COLD_HARMS,  /* It may split the page's folio, or refuse the whole range. */
} ProbeColdEffect;

typedef enum {
    PROBE_TABLE_OF_PAGES,
    PROBE_TABLE_HUGE,      /* a transparent huge page */
    PROBE_TABLE_FROM_POOL, /* all or part of a page of hugetlbfs, whose bit nothing clears */
} ProbeTableKind;

/* A copy of the entries for PROBE_TABLE_BYTES of addresses. A huge page has only the first. */
typedef struct {
    uint64_t start;
    uint64_t kind; /* ProbeTableKind */
    uint64_t entries[PROBE_TABLE_PAGES];
    uint8_t effects[PROBE_TABLE_PAGES]; /* ProbeColdEffect, once `sample_effects` has run */
} ProbeTable;

typedef struct {
    uint64_t lock_count, lock_owner;
    uint64_t locked_pages;
    uint32_t area_count;
    uint32_t owner_pid;   /* This is 0 if the kernel does not keep it. */
    uint32_t has_mirrors; /* A virtual machine or a device has page tables of its own for it. */
} ProbeMemoryState;

typedef struct {
    ProbeMemoryState memory;
    uint64_t next; /* The walk goes on from this address. */
    uint64_t end;
    uint64_t pgd;
    uint64_t directory;       /* the table of PMDs that the walk is in, or 0 */
    uint64_t directory_count; /* how many of those the walk has entered */
    uint64_t table_count;
    uint64_t judged_count; /* This many entries of the table at hand have their effects. */
    ProbeTable tables[PROBE_SLICE_TABLES];
} ProbeSlice;
