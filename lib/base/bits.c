#include "lib/base/bits.h"

#define WORD_BITS 64

void pg_bits_clear(PgBits *bits)
{
    g_clear_pointer(&bits->words, pg_table_free);
    bits->count = 0;
}

static uint64_t *word_at(PgBits *bits, uint64_t index)
{
    if (!bits->words)
        bits->words = pg_table_new(sizeof(uint64_t), &bits->used_bytes);
    return pg_table_get(bits->words, index);
}

static void add_word(PgBits *bits, uint64_t index, uint64_t members)
{
    uint64_t *word = word_at(bits, index);
    uint64_t added = members & ~*word;
    /* Most calls add one member, and without a popcount instruction, counting is a slow call. */
    bits->count += added & (added - 1) ? (uint64_t)__builtin_popcountll(added) : added != 0;
    *word |= members;
}

void pg_bits_add(PgBits *bits, uint64_t first, uint64_t count)
{
    while (count) {
        unsigned shift = first % WORD_BITS;
        uint64_t length = MIN(count, WORD_BITS - shift);
        add_word(bits, first / WORD_BITS, UINT64_MAX >> (WORD_BITS - length) << shift);
        first += length;
        count -= length;
    }
}

void pg_bits_add_all(PgBits *bits, const PgBits *other)
{
    size_t count;
    uint64_t index = 0;
    for (const uint64_t *words;
         other->count && (words = pg_table_next(other->words, &index, UINT64_MAX, &count));
         index += count)
        for (size_t i = 0; i < count; i++)
            if (words[i])
                add_word(bits, index + i, words[i]);
}

gboolean pg_bits_take(PgBits *bits, uint64_t number)
{
    uint64_t bit = UINT64_C(1) << number % WORD_BITS;
    const uint64_t *word = bits->count ? pg_table_find(bits->words, number / WORD_BITS) : NULL;
    if (!word || !(*word & bit))
        return FALSE;
    *word_at(bits, number / WORD_BITS) &= ~bit;
    bits->count--;
    return TRUE;
}

gboolean pg_bits_next(const PgBits *bits, uint64_t *number)
{
    size_t count;
    uint64_t index = *number / WORD_BITS;
    for (const uint64_t *words;
         bits->count && (words = pg_table_next(bits->words, &index, UINT64_MAX, &count));
         index += count) {
        for (size_t i = 0; i < count; i++) {
            unsigned skipped = index + i == *number / WORD_BITS ? *number % WORD_BITS : 0;
            if (words[i] >> skipped) {
                *number = (index + i) * WORD_BITS + skipped + __builtin_ctzll(words[i] >> skipped);
                return TRUE;
            }
        }
    }
    return FALSE;
}

uint64_t pg_bits_count(const PgBits *bits, uint64_t first, uint64_t count)
{
    uint64_t total = 0;
    size_t length;
    uint64_t index = first / WORD_BITS;
    uint64_t end = index + count / WORD_BITS;
    for (const uint64_t *words;
         bits->count && (words = pg_table_next(bits->words, &index, end, &length)); index += length)
        for (size_t i = 0; i < length; i++)
            total += __builtin_popcountll(words[i]);
    return total;
}
