/* Reads a process's page tables, through the programs in probe/ebpf/bpf/samples.h. */
#pragma once

#include "lib/recording/bounds.h"
#include "probe/ebpf/bpf/sample_tables.h"
#include "probe/ebpf/loader.h"

#define PROBE_TABLE_BLOCKS (PROBE_TABLE_PAGES / PG_SAMPLE_BLOCK_PAGES)

/* A set of the pages of one table. */
typedef struct {
    uint64_t blocks[PROBE_TABLE_BLOCKS];
} ProbePageSet;

/* What a table says of its pages. The zero page, and a page of a device, is in none of the sets. */
typedef struct {
    ProbePageSet resident;
    ProbePageSet accessed;
    ProbePageSet swapped;
    ProbePageSet empty;
    uint64_t digest; /* It changes with any entry, but not with the bits that an access sets. */
} ProbeTablePages;

typedef struct {
    uint32_t count;   /* It changes with each flush of any part of the TLB. */
    gboolean is_busy; /* A thread is at work on the tables, and another could join it. */
} ProbeFlushes;

typedef struct {
    ProbeSlice *slice; /* The functions below leave their results here. */
    int state_program, flushes_program, tables_program, effects_program;
} ProbeTables;

/* Fills in `tables`, which borrows from `programs`. */
gboolean probe_tables_open(ProbeTables *tables, const ProbePrograms *programs, GError **error);
void probe_tables_close(ProbeTables *tables);

/*
 * In the next three functions, `pagemap` is an open /proc/PID/pagemap, and stands for the address
 * space that the process had when it was opened. The first two return FALSE once that has ended.
 *
 * This one fills in the slice's `memory`.
 */
gboolean probe_tables_read_state(const ProbeTables *tables, int pagemap);

/*
 * Copies the first few tables between two multiples of PROBE_TABLE_BYTES. The slice's `next` tells
 * how far it got.
 */
gboolean probe_tables_read(const ProbeTables *tables, int pagemap, uint64_t start, uint64_t end);

/* Any thread may call this one. */
ProbeFlushes probe_tables_read_flushes(const ProbeTables *tables, int pagemap);

ProbeTablePages probe_table_pages(const ProbeTable *table);

/* Finds the pages of one of the slice's tables that MADV_COLD would clear, and would harm. */
void probe_tables_judge(const ProbeTables *tables, const ProbeTable *table, ProbePageSet *cleared,
                        ProbePageSet *harmed);

/* Adds the pages from `first` up to, but without, `end`. */
void probe_page_set_add(ProbePageSet *set, guint first, guint end);

/* Returns the first page from `first` on that is in the set, or else PROBE_TABLE_PAGES. */
guint probe_page_set_next(const ProbePageSet *set, guint first);
