/*
 * Clears the accessed bits of one slice's tables with MADV_COLD. Each call interrupts the process
 * for a flush, so a range takes in the idle pages between accessed ones. It stops short of any page
 * that the advice would harm.
 */
#pragma once

#include "probe/samples/handle.h"

/* Set `handle`, and leave the rest zero. */
typedef struct {
    ProbeHandle *handle;
    uint64_t start, end; /* the range that has yet to be cleared */
    guint table_count;
    struct {
        uint64_t start;
        ProbePageSet clearable;
        ProbePageSet *set_bits;
    } tables[PROBE_SLICE_TABLES];
} ProbeCooling;

/* What is remembered of a table in which MADV_COLD would clear every page. Zeroes are nothing. */
typedef struct {
    uint64_t digest;
    guint rounds_left;
} ProbePlainness;

/*
 * Adds the slice's next table, of which only the pages in `allowed` may be touched. `set_bits` has
 * the pages whose bits are set. It is borrowed until the end, and loses those that get cleared.
 * `plainness` is the caller's to keep for the table, and must be NULL unless all of that is
 * anonymous memory.
 */
void probe_cooling_add(ProbeCooling *cooling, const ProbeTable *table, const ProbeTablePages *pages,
                       const ProbePageSet *allowed, ProbePageSet *set_bits,
                       ProbePlainness *plainness);

void probe_cooling_finish(ProbeCooling *cooling);
