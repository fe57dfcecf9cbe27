/* One heap, mapping, piece of shared memory or file's code, and what it would take in 2 MiB pages.
 */
#pragma once

#include "lib/analysis/huge/totals.h"
#include "lib/model/process.h"

#define PG_HUGE_SHIFT 21
#define PG_HUGE_BYTES (UINT64_C(1) << PG_HUGE_SHIFT)
#define PG_DENSITY_STEPS 4

/* `pagein huge run --text` leaves less code than this alone. */
/* A second-level TLB has 1024 to 3072 entries; the first level for code, 64 to 256. */
#define PG_LEAST_DATA_BYTES (UINT64_C(4) << 20)
#define PG_LEAST_CODE_BYTES (UINT64_C(1) << 20)

typedef enum {
    PG_HUGE_AREA_HEAP,      /* all that glibc's malloc() has: the break, mapped blocks and arenas */
    PG_HUGE_AREA_ALLOCATOR, /* all that a process maps whose malloc() is another library's */
    PG_HUGE_AREA_ANON,      /* a mapping of the program's own, or a .bss */
    PG_HUGE_AREA_PIECES,    /* all its own mappings under PG_LEAST_DATA_BYTES that can be covered */
    PG_HUGE_AREA_SCATTERED, /* all its own mappings that no huge page fits */
    PG_HUGE_AREA_SHARED,    /* one piece of shared memory, for all the processes that map it */
    PG_HUGE_AREA_TEXT,      /* one file's code, for all the processes that run it */
} PgAreaKind;

typedef enum {
    PG_VERDICT_YES,
    PG_VERDICT_SPARSE,    /* they would waste memory */
    PG_VERDICT_RELEASED,  /* khugepaged would fill in what the program gives back */
    PG_VERDICT_SMALL,     /* the TLB covers it as it is */
    PG_VERDICT_SCATTERED, /* they are not to be had */
    PG_VERDICT_COPIED,    /* a forked child wrote to its parent's pages, which gives small copies */
    PG_VERDICT_HIDDEN,    /* the recorded run had huge pages, which hide what it used of them */
} PgVerdict;

typedef struct {
    uint64_t now;
    uint64_t peak;
} PgLevel;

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
    const PgProcess *process; /* its first */
    const PgMapping *mapping; /* its first */
    PgAreaContext *context;

    /* In a forked child, the area that it inherited, and the totals' clock at the fork. */
    const PgHugeArea *original;
    uint64_t forked_at;

    PgLevel pages;      /* in use; a page of private data that was only read takes no memory */
    PgLevel huge_pages; /* the same, counted in small pages, with each region rounded up */
    PgLevel refilled_pages;
    uint64_t page_ins;
    uint64_t huge_page_ins;
    uint64_t copied_page_ins; /* those into a region that the process had inherited */
    uint64_t hidden_page_ins; /* those that came as a part of a huge page */
    uint64_t filled_regions;  /* how often a region got its first page */
    uint64_t lone_regions;    /* how many of those never got a second page */

    /* The totals' clock at its first change and its last. The second counts once it is empty. */
    uint64_t begun_at;
    uint64_t changed_at;

    /* The TLB entries for what one process uses in its busiest interval; 0 without intervals. */
    uint64_t small_entries;
    uint64_t huge_entries;

    uint64_t regions_by_density[PG_DENSITY_STEPS]; /* by quarters, each at its fullest */
    PgTable *regions;
};

/* The index of a region, for a page in a part that no huge page fits. */
#define PG_NO_REGION UINT32_MAX

/* The context must outlive the area. */
PgHugeArea *pg_area_new(PgAreaKind kind, const PgProcess *process, const PgMapping *mapping,
                        PgAreaContext *context);
void pg_area_free(PgHugeArea *area);

PgHugeGroup pg_area_group(const PgHugeArea *area);

/* Whether `pagein huge run` can change it at all. The totals leave out the other areas. */
gboolean pg_area_can_be_covered(const PgHugeArea *area);

void pg_area_add_page(PgHugeArea *area, uint32_t index);

/* With `stays_mapped`, the page leaves a hole that khugepaged may fill. */
void pg_area_remove_page(PgHugeArea *area, uint32_t index, gboolean stays_mapped);

/* Shared memory and code get their huge pages all at once, used or not. This adds or takes some. */
void pg_area_reserve(PgHugeArea *area, int64_t size_bytes);

/* Takes away all that the area has now. Its peaks stay. */
void pg_area_empty(PgHugeArea *area);

/* At the peak, without and with huge pages. */
uint64_t pg_area_used_bytes(const PgHugeArea *area);
uint64_t pg_area_predicted_bytes(const PgHugeArea *area);

/* The most that the program had given back at one moment, and khugepaged would fill in again. */
uint64_t pg_area_refilled_bytes(const PgHugeArea *area);

/* From 0 to 1: how much of its huge pages would be in use. */
double pg_area_density(const PgHugeArea *area);

PgVerdict pg_area_verdict(const PgHugeArea *area);

static inline gboolean pg_page_is_in_memory(const PgPage *page)
{
    return page->state == PG_PAGE_TOUCHED || page->state == PG_PAGE_RESIDENT;
}

/* From 0 to 1: how much of the aligned 2 MiB region around a page is in memory now. */
double pg_region_density(const PgTable *pages, unsigned page_shift, uint64_t page_index);
