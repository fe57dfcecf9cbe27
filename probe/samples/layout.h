/* Tells where in an address space to look for pages, and which half each belongs to. */
#pragma once

#include "probe/samples/handle.h"

/* The pages of one table that lie in known mappings. */
typedef struct {
    ProbePageSet halves[PROBE_HALF_COUNT];
    ProbePageSet special;   /* The kernel made these mappings, and may refuse advice for them. */
    ProbePageSet old_files; /* the pages of PROBE_HALF_FILES whose mappings are not new */
    uint32_t mapping_limit; /* The indexes of the table's mappings are all below this. */
} ProbeTableLayout;

/* Describes the table at `start`. A mapping is new if its index is `first_new` or more. */
ProbeTableLayout probe_layout_of_table(const PgAddressSpace *mappings, uint64_t start,
                                       uint32_t first_new);

/*
 * Finds the next stretch of whole tables, from `*start` on, that holds mappings of one half, or of
 * either if `half` is PROBE_HALF_COUNT. Returns FALSE if there is none.
 */
gboolean probe_layout_next_stretch(const PgAddressSpace *mappings, ProbeHalf half, uint64_t *start,
                                   uint64_t *end);

/* Returns the address of the vDSO, or 0 if there is none. */
uint64_t probe_layout_find_vdso(const PgAddressSpace *mappings);

/*
 * Returns whether a process has a private mapping of /dev/zero. The recording calls that anonymous
 * memory, but the kernel counts it in PROBE_HALF_FILES.
 */
gboolean probe_layout_has_misplaced_memory(pid_t pid);
