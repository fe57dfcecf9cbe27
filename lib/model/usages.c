#include "lib/model/usages.h"

#include <string.h>

#define BLOCK_PAGES PG_SAMPLE_BLOCK_PAGES
#define BLOCK_BYTES (BLOCK_PAGES / 4)
#define INDEX_LIMIT (UINT64_C(1) << 52)

PgPageUsage pg_usages_page(const PgUsages *usages, uint64_t index)
{
    const PgUsageBlock *block =
        usages->blocks ? pg_table_peek(usages->blocks, index / BLOCK_PAGES) : NULL;
    if (!block)
        return (PgPageUsage){0};
    unsigned bit = index % BLOCK_PAGES;
    Pagein__Usage usage = (block->low_bits >> bit & 1) | (block->high_bits >> bit & 1) << 1;
    const uint32_t *since_ms =
        usage == PG_USAGE(IDLE) ? pg_table_peek(usages->idle_since, index) : NULL;
    return (PgPageUsage){usage, usage ? block->sampled_ms : 0, since_ms ? *since_ms : 0,
                         usage == PG_USAGE(IDLE) && block->doubtful_bits >> bit & 1};
}

/* Gathers the 32 even bits of a word into its low half. */
static uint64_t even_bits(uint64_t word)
{
    word &= UINT64_C(0x5555555555555555);
    word = (word | word >> 1) & UINT64_C(0x3333333333333333);
    word = (word | word >> 2) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    word = (word | word >> 4) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word | word >> 8) & UINT64_C(0x0000ffff0000ffff);
    return (word | word >> 16) & UINT32_MAX;
}

gboolean pg_sample_next(PgSampleWalk *walk)
{
    const Pagein__Sample *note = walk->note;
    walk->first += walk->offset ? BLOCK_PAGES : 0;
    for (; walk->first == walk->end; walk->range += 2) {
        if (walk->range + 2 > note->n_ranges)
            return FALSE;
        uint64_t gap = note->ranges[walk->range];
        uint64_t length = note->ranges[walk->range + 1];
        if ((gap | length) % BLOCK_PAGES || (gap | length) >= INDEX_LIMIT ||
            walk->end + gap + length > INDEX_LIMIT)
            return FALSE;
        walk->first = walk->end + gap;
        walk->end = walk->first + length;
    }
    if (walk->offset + BLOCK_BYTES > note->usages.len)
        return FALSE;
    uint64_t words[2];
    memcpy(words, note->usages.data + walk->offset, sizeof words);
    walk->offset += BLOCK_BYTES;
    uint64_t lower = GUINT64_FROM_LE(words[0]);
    uint64_t upper = GUINT64_FROM_LE(words[1]);
    walk->block.low_bits = even_bits(lower) | even_bits(upper) << 32;
    walk->block.high_bits = even_bits(lower >> 1) | even_bits(upper >> 1) << 32;
    return TRUE;
}

PgUsages pg_usages_copy(const PgUsages *usages, uint64_t *used_bytes)
{
    return usages->blocks ? (PgUsages){pg_table_copy(usages->blocks, used_bytes),
                                       pg_table_copy(usages->idle_since, used_bytes)}
                          : (PgUsages){0};
}

void pg_usages_clear(PgUsages *usages)
{
    g_clear_pointer(&usages->blocks, pg_table_free);
    g_clear_pointer(&usages->idle_since, pg_table_free);
}

uint64_t pg_usages_bytes(const PgUsages *usages)
{
    return usages->blocks ? pg_table_bytes(usages->blocks) + pg_table_bytes(usages->idle_since) : 0;
}

static PgUsageBlock *block_at(PgUsages *usages, uint64_t index, uint64_t *used_bytes)
{
    if (!usages->blocks)
        *usages = (PgUsages){pg_table_new(sizeof(PgUsageBlock), used_bytes),
                             pg_table_new(sizeof(uint32_t), used_bytes)};
    return pg_table_get(usages->blocks, index / BLOCK_PAGES);
}

unsigned pg_usages_take(PgUsages *usages, uint64_t first, PgUsageBlock block, uint64_t *used_bytes)
{
    PgUsageBlock *place = block_at(usages, first, used_bytes);
    PgUsageBlock before = *place;
    *place = block;
    uint64_t fallen = block.low_bits & ~block.high_bits & ~(before.low_bits & ~before.high_bits);
    place->doubtful_bits =
        (before.doubtful_bits & ~fallen) | (fallen & before.low_bits & before.high_bits);
    for (uint64_t bits = fallen; bits; bits &= bits - 1) {
        unsigned bit = __builtin_ctzll(bits);
        /* A page that the sample before did not have has come at some time since then. */
        *(uint32_t *)pg_table_get(usages->idle_since, first + bit) =
            before.high_bits >> bit & 1 ? before.sampled_ms : block.sampled_ms;
    }
    return __builtin_popcountll(fallen);
}

void pg_usages_restore(PgUsages *usages, uint64_t index, PgPageUsage page, uint64_t *used_bytes)
{
    PgUsageBlock *block = block_at(usages, index, used_bytes);
    block->low_bits |= (uint64_t)(page.usage & 1) << index % BLOCK_PAGES;
    block->high_bits |= (uint64_t)(page.usage >> 1 & 1) << index % BLOCK_PAGES;
    block->doubtful_bits |= (uint64_t)page.is_doubtful << index % BLOCK_PAGES;
    block->sampled_ms = page.sampled_ms;
    if (page.usage == PG_USAGE(IDLE))
        *(uint32_t *)pg_table_get(usages->idle_since, index) = page.idle_since_ms;
}

/* Forgets some pages that lie within one block. */
static void forget_part(PgUsages *usages, uint64_t first, uint64_t end)
{
    PgUsageBlock *block = first < end ? pg_table_find(usages->blocks, first / BLOCK_PAGES) : NULL;
    if (!block)
        return;
    uint64_t bits = UINT64_MAX >> (BLOCK_PAGES - (end - first)) << first % BLOCK_PAGES;
    block->low_bits &= ~bits;
    block->high_bits &= ~bits;
    block->doubtful_bits &= ~bits;
}

void pg_usages_forget(PgUsages *usages, uint64_t first, uint64_t end)
{
    if (!usages->blocks || first >= end)
        return;
    uint64_t whole_first = MIN((first + BLOCK_PAGES - 1) & -(uint64_t)BLOCK_PAGES, end);
    uint64_t whole_end = MAX(end & -(uint64_t)BLOCK_PAGES, whole_first);
    forget_part(usages, first, whole_first);
    forget_part(usages, whole_end, end);
    if (whole_first < whole_end)
        pg_table_clear(usages->blocks, whole_first / BLOCK_PAGES, whole_end / BLOCK_PAGES);
    pg_table_clear(usages->idle_since, first, end);
}

uint64_t pg_usages_move(PgUsages *usages, uint64_t first, uint64_t new_first, uint64_t count,
                        uint64_t *used_bytes)
{
    uint64_t step_count = 0;
    uint64_t end = first + count;
    for (uint64_t block = first / BLOCK_PAGES;
         usages->blocks && pg_table_peek_next(usages->blocks, &block, (end - 1) / BLOCK_PAGES + 1);
         block++) {
        for (uint64_t index = MAX(first, block * BLOCK_PAGES);
             index < MIN(end, (block + 1) * BLOCK_PAGES); index++) {
            PgPageUsage page = pg_usages_page(usages, index);
            if (page.usage)
                pg_usages_restore(usages, index - first + new_first, page, used_bytes);
        }
        step_count += BLOCK_PAGES / 8;
    }
    pg_usages_forget(usages, first, end);
    return step_count;
}
