/*
 * An area is one heap, one mapping, one piece of shared memory or one file's code. This module
 * works out how much memory an area would take in 2 MiB pages. A region is an aligned 2 MiB part of
 * an area.
 */
#pragma once

#include "lib/analysis/huge/totals.h"
#include "lib/model/process.h"

#define PG_HUGE_SHIFT 21
#define PG_HUGE_BYTES (UINT64_C(1) << PG_HUGE_SHIFT)
#define PG_DENSITY_STEPS 4

/* `pagein huge run --text` leaves code alone if it is smaller than PG_LEAST_CODE_BYTES. */
/* A second-level TLB has 1024 to 3072 entries, and a first-level TLB for code has 64 to 256. */
#define PG_LEAST_DATA_BYTES (UINT64_C(4) << 20)
#define PG_LEAST_CODE_BYTES (UINT64_C(1) << 20)

typedef enum {
    PG_HUGE_AREA_HEAP,      /* all that glibc's malloc() has: the break, mapped blocks and arenas */
    PG_HUGE_AREA_ALLOCATOR, /* all mappings of a process whose malloc() is not glibc's */
    PG_HUGE_AREA_ANON,      /* a mapping of the program's own, or a .bss */
    PG_HUGE_AREA_PIECES, /* the program's mappings under PG_LEAST_DATA_BYTES that can be covered */
    PG_HUGE_AREA_SCATTERED, /* the program's mappings that no huge page fits into */
    PG_HUGE_AREA_SHARED,    /* one piece of shared memory, for all the processes that map it */
    PG_HUGE_AREA_TEXT,      /* one file's code, for all the processes that run it */
} PgAreaKind;

typedef enum {
    PG_VERDICT_YES,
    PG_VERDICT_SPARSE,    /* Huge pages would waste memory. */
    PG_VERDICT_RELEASED,  /* khugepaged would fill in what the program gives back. */
    PG_VERDICT_SMALL,     /* The TLB covers the area well enough with small pages. */
    PG_VERDICT_SCATTERED, /* No huge page fits into the mappings. */
    PG_VERDICT_COPIED, /* A forked child wrote to its parent's pages, which gives small copies. */
    PG_VERDICT_HIDDEN, /* The run had huge pages, which hide how much of them it used. */
} PgVerdict;

typedef struct {
    uint64_t now;
    uint64_t peak;
} PgHugeLevel;

/* What all the areas of one run have in common. */
typedef struct {
    unsigned page_shift;
    uint32_t max_ptes_none; /* khugepaged fills a region that lacks at most this many pages */
    PgHugeTotals totals;
    uint64_t table_bytes;
} PgAreaContext;

typedef struct PgHugeArea PgHugeArea;

/* Read the fields freely. */
struct PgHugeArea {
    PgAreaKind kind;
    const PgProcess *process; /* the first process that had the area */
    const PgMapping *mapping; /* the area's first mapping */
    PgAreaContext *context;

    /* In a forked child, these are the area that it inherited and the totals' clock at the fork. */
    const PgHugeArea *original;
    uint64_t forked_at;

    PgHugeLevel
        pages; /* Pages in use. A page of private data that was only read takes no memory. */
    PgHugeLevel
        huge_pages; /* The memory in use with each region rounded up, counted in small pages. */
    PgHugeLevel refilled_pages;
    uint64_t page_ins;
    uint64_t huge_page_ins;
    uint64_t copied_page_ins; /* page-ins into a region that the process had inherited */
    uint64_t hidden_page_ins; /* page-ins that came as a part of a huge page */
    uint64_t filled_regions;  /* how often a region got its first page */
    uint64_t lone_regions;    /* how many of the filled regions never got a second page */

    /*
     * These are the totals' clock at the area's first change and at its latest. Once the area is
     * empty, `changed_at` marks the end of its life.
     */
    uint64_t begun_at;
    uint64_t changed_at;

    /*
     * These are the TLB entries that one process needs for the area in its busiest interval, with
     * small and with huge pages. Both are 0 if the run has no intervals.
     */
    uint64_t small_entries;
    uint64_t huge_entries;

    /* Regions, counted by the quarter of density that each reached at its fullest. */
    uint64_t regions_by_density[PG_DENSITY_STEPS];
    PgTable *regions;
};

/* This stands in for the index of a region if a page lies where no huge page fits. */
#define PG_NO_REGION UINT32_MAX

/* Returns a new, empty area. The context must outlive it. */
PgHugeArea *pg_area_new(PgAreaKind kind, const PgProcess *process, const PgMapping *mapping,
                        PgAreaContext *context);
void pg_area_free(PgHugeArea *area);

PgHugeGroup pg_area_group(const PgHugeArea *area);

/*
 * Tells whether `pagein huge run` can give the area huge pages at all. The totals leave out the
 * areas for which it cannot.
 */
gboolean pg_area_can_be_covered(const PgHugeArea *area);

void pg_area_add_page(PgHugeArea *area, uint32_t index);

/* Takes a page out of a region. With `stays_mapped`, it leaves a hole that khugepaged may fill. */
void pg_area_remove_page(PgHugeArea *area, uint32_t index, gboolean stays_mapped);

/*
 * Adds `size_bytes` of huge pages to the area, or takes them away if it is negative. Shared memory
 * and code get their huge pages in this way, all at once, whether they are used or not.
 */
void pg_area_reserve(PgHugeArea *area, int64_t size_bytes);

/* Takes away all the pages that the area has now. The area's peaks stay. */
void pg_area_empty(PgHugeArea *area);

/* Returns the memory that the area took at its peak, without huge pages. */
uint64_t pg_area_used_bytes(const PgHugeArea *area);

/* Returns the memory that the area would take at its peak with huge pages. */
uint64_t pg_area_predicted_bytes(const PgHugeArea *area);

/* Returns the peak of the memory that the program had given back and khugepaged would refill. */
uint64_t pg_area_refilled_bytes(const PgHugeArea *area);

/* Returns the share of the area's huge pages that would be in use, from 0 to 1. */
double pg_area_density(const PgHugeArea *area);

PgVerdict pg_area_verdict(const PgHugeArea *area);

static inline gboolean pg_page_is_in_memory(const PgPage *page)
{
    return page->state == PG_PAGE_TOUCHED || page->state == PG_PAGE_RESIDENT;
}

/*
 * Returns the share of the aligned 2 MiB region around a page that is in memory now, from 0 to 1.
 */
double pg_region_density(const PgTable *pages, unsigned page_shift, uint64_t page_index);
