/*
 * What Sample notes have said of one process's pages. A sample costs one step for each block of
 * pages, and one more for each page that has just fallen idle, so a steady program costs little.
 * Indices are addresses divided by the page size, and times are those of pg_model_ms().
 */
#pragma once

#include "lib/base/table.h"
#include "lib/recording/bounds.h"
#include "lib/recording/item.h"

/* Each mask has a bit for each page of the block. The first two give its Pagein__Usage. */
typedef struct {
    uint64_t low_bits;
    uint64_t high_bits;
    uint32_t sampled_ms;
    uint64_t doubtful_bits; /* This has each page's `is_doubtful`. The model keeps it. */
} PgUsageBlock;

/* All zeroes is a process that has not been sampled. */
typedef struct {
    PgTable *blocks;     /* PgUsageBlock, by index / PG_SAMPLE_BLOCK_PAGES */
    PgTable *idle_since; /* uint32_t, by index */
} PgUsages;

typedef struct {
    Pagein__Usage usage; /* It is USAGE_ABSENT too if no sample has seen the page yet. */
    uint32_t sampled_ms;
    uint32_t idle_since_ms; /* An idle page was last accessed at this time, or earlier. */
    gboolean is_doubtful;   /* An idle page's usage was unknown up to `idle_since_ms`. */
} PgPageUsage;

PgPageUsage pg_usages_page(const PgUsages *usages, uint64_t index);

/* Walks over the blocks of a Sample note. Set the first member, and zero the rest. */
typedef struct {
    const Pagein__Sample *note;
    uint64_t first; /* This is the index of the present block's first page. */
    PgUsageBlock block;

    size_t range;
    uint64_t end;
    size_t offset;
} PgSampleWalk;

/* Moves on to the next block. Returns FALSE at the end, or where the note makes no sense. */
gboolean pg_sample_next(PgSampleWalk *walk);

/* ---- For the model ---- */

/* Returns a copy, which takes no time to make and is counted in `*used_bytes` already. */
PgUsages pg_usages_copy(const PgUsages *usages, uint64_t *used_bytes);
void pg_usages_clear(PgUsages *usages);
uint64_t pg_usages_bytes(const PgUsages *usages);

/* Takes the sample of the block that begins at `first`. Returns how many pages fell idle. */
unsigned pg_usages_take(PgUsages *usages, uint64_t first, PgUsageBlock block, uint64_t *used_bytes);

void pg_usages_restore(PgUsages *usages, uint64_t index, PgPageUsage page, uint64_t *used_bytes);

/* Moves what is known of `count` pages to a range apart from theirs. Returns the work that took. */
uint64_t pg_usages_move(PgUsages *usages, uint64_t first, uint64_t new_first, uint64_t count,
                        uint64_t *used_bytes);

/* Forgets what is known of the pages from `first` up to `end`. */
void pg_usages_forget(PgUsages *usages, uint64_t first, uint64_t end);
