/*
 * Where the mappings of one process would lie under `pagein huge run`: the break aligned, malloc's
 * mapped blocks packed into it, and other mappings aligned.
 */
#pragma once

#include "lib/analysis/huge/area.h"
#include "lib/analysis/huge/origin.h"
#include "lib/model/model.h"
#include "lib/recording/item.h"

/* Where one mapping would lie. */
typedef struct {
    gboolean is_of_interest;
    PgAreaKind kind;
    PgMappingOrigin origin;
    uint64_t shift; /* Adding this to an address of the process gives the area's own address. */
    /* Addresses before `huge_start`, or from `huge_end` on, stay in small pages. */
    uint64_t huge_start;
    uint64_t huge_end;
    gboolean is_packed;
    /* In a stand-in for the break, this is where the part packed so far ends. Otherwise it is 0. */
    uint64_t reach;
} PgPlacement;

/* A layout starts as all zeroes after an exec, and as a copy of the parent's after a fork. */
typedef struct {
    const char *allocator;  /* the name of the library that replaces malloc(), or NULL */
    uint64_t library_start; /* the start of the highest mapping of a library's code, or 0 */
    uint64_t break_start;
    uint64_t break_bytes;
    uint64_t block_bytes; /* the size of the blocks that have been packed so far */
    uint64_t slice_bytes;
    uint32_t apart_count;
} PgHugeLayout;

/* Tells whether a mapping is placed when it is made. Any other is placed at its first event. */
gboolean pg_layout_places_at_once(const PgMapping *mapping);

/*
 * Returns where a mapping would lie. `first` is the mapping's first event, or NULL for a mapping
 * that is placed at once. `below` is the placement of the mapping that ends where this one starts,
 * or NULL.
 */
PgPlacement pg_layout_place(PgHugeLayout *layout, const PgModel *model, const PgProcess *process,
                            const PgMapping *mapping, const PgEvent *first,
                            const PgPlacement *below);

/* Returns the placement of the break, which grows and shrinks without being placed again. */
PgPlacement pg_layout_place_break(PgHugeLayout *layout, const PgMapping *mapping);

/* Returns the index of the region that a page would lie in, or PG_NO_REGION if it lies in none. */
uint32_t pg_layout_region(PgHugeLayout *layout, const PgModel *model, const PgMapping *mapping,
                          PgPlacement *placement, uint64_t address);
