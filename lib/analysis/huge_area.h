/* One heap, anonymous mapping or file's code, and what it would take in 2 MiB pages. */
#pragma once

#include "model/model.h"

#define PG_HUGE_SHIFT 21
#define PG_HUGE_BYTES (UINT64_C(1) << PG_HUGE_SHIFT)
#define PG_DENSITY_STEPS 4

typedef enum {
    PG_AREA_HEAP,      /* all that glibc's malloc() has: the break, mapped blocks and arenas */
    PG_AREA_ANON,      /* a mapping of the program's own, or a .bss */
    PG_AREA_SLICES,    /* all its own mappings of a half, a quarter or an eighth of a region */
    PG_AREA_SCATTERED, /* all its own mappings that no huge page fits */
    PG_AREA_TEXT,
} PgAreaKind;

typedef enum {
    PG_VERDICT_YES,
    PG_VERDICT_SPARSE,    /* they would waste memory */
    PG_VERDICT_SMALL,     /* the TLB covers it as it is */
    PG_VERDICT_SCATTERED, /* they are not to be had */
} PgVerdict;

typedef struct {
    uint64_t now;
    uint64_t peak;
} PgLevel;

/* Read the fields freely. */
typedef struct {
    PgAreaKind kind;
    const PgProcess *process;
    const PgMapping *mapping; /* its first */
    unsigned page_shift;

    PgLevel pages;      /* in use; a page of data that was only read takes no memory */
    PgLevel huge_pages; /* the same, counted in small pages, with each region rounded up */
    uint64_t page_ins;
    uint64_t huge_page_ins;

    /* The TLB entries for what one interval uses; 0 without intervals. */
    PgLevel small_entries;
    PgLevel huge_entries;

    uint64_t regions_by_density[PG_DENSITY_STEPS]; /* by quarters, each at its fullest */

    uint32_t interval;
    PgTable *regions;
} PgArea;

/* For a page in a part that no huge page fits. */
#define PG_NO_REGION UINT32_MAX

PgArea *pg_area_new(PgAreaKind kind, const PgProcess *process, const PgMapping *mapping,
                    unsigned page_shift, uint64_t *used_bytes);
void pg_area_free(PgArea *area);

void pg_area_add_page(PgArea *area, uint32_t region);
void pg_area_remove_page(PgArea *area, uint32_t region);

/* For a page's first access in an interval. They count from 1. */
void pg_area_use_page(PgArea *area, uint32_t region, uint32_t interval);

/* At the peak, without and with huge pages. */
uint64_t pg_area_used_bytes(const PgArea *area);
uint64_t pg_area_predicted_bytes(const PgArea *area);

/* From 0 to 1: how much of its huge pages would be in use. */
double pg_area_density(const PgArea *area);

PgVerdict pg_area_verdict(const PgArea *area);

static inline gboolean pg_page_is_in_memory(const PgPage *page)
{
    return page->state == PG_PAGE_TOUCHED || page->state == PG_PAGE_RESIDENT;
}

/* From 0 to 1: how much of the aligned 2 MiB region around a page is in memory now. */
double pg_region_density(const PgTable *pages, unsigned page_shift, uint64_t page_index);
