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
    uint64_t shift;      /* added to an address, gives the area's own */
    uint64_t huge_start; /* what lies outside these stays in small pages */
    uint64_t huge_end;
    gboolean is_packed;
    uint64_t reach; /* of a stand-in for the break: the end of what is packed of it; otherwise 0 */
} PgPlacement;

/* It starts as all zeroes after an exec, and as a copy of the parent's after a fork. */
typedef struct {
    const char *allocator;  /* the name of the library that replaces malloc(), or NULL */
    uint64_t library_start; /* of the highest code of a library, or 0 */
    uint64_t break_start;
    uint64_t break_bytes;
    uint64_t block_bytes; /* packed so far */
    uint64_t slice_bytes;
    uint32_t apart_count;
} PgHugeLayout;

/* Whether a mapping is placed as it is made. The others are placed at their first event. */
gboolean pg_layout_places_at_once(const PgMapping *mapping);

/*
 * `first` is the mapping's first event, or NULL for one that is placed at once. `below` is the
 * placement of what ends where the mapping starts, or NULL.
 */
PgPlacement pg_layout_place(PgHugeLayout *layout, const PgModel *model, const PgProcess *process,
                            const PgMapping *mapping, const PgEvent *first,
                            const PgPlacement *below);

/* The placement of the break, which grows and shrinks without being placed again. */
PgPlacement pg_layout_place_break(PgHugeLayout *layout, const PgMapping *mapping);

/* The index of the region that a page would lie in, or PG_NO_REGION. */
uint32_t pg_layout_region(PgHugeLayout *layout, const PgModel *model, const PgMapping *mapping,
                          PgPlacement *placement, uint64_t address);
