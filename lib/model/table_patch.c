/*
 * A patch is a list of blocks, each of which zstd has compressed. A block has a record for each
 * chunk: a Head, and then the entries that differ. Each word of an entry is given as its difference
 * from the entry before, since pages and frames come in runs.
 */
#include "lib/model/table_patch.h"

#include <string.h>
#include <zstd.h>

#define BLOCK_BYTES (128u << 10)
#define MAX_ENTRY_WORDS 16
#define MAX_RECORD_BYTES                                                                           \
    (sizeof(Head) + sizeof(uint32_t) * MAX_ENTRY_WORDS * PG_TABLE_CHUNK_ENTRIES)
#define ZSTD_LEVEL 1

/* A chunk's first index has this added if the chunk is to be removed. */
#define REMOVED 1

typedef struct {
    uint64_t first;
    uint64_t changed; /* This has a bit for each entry that follows. */
} Head;

struct PgTablePatch {
    GPtrArray *blocks; /* GBytes */
    uint64_t size_bytes;
    uint64_t chunk_count;
};

typedef struct {
    PgTablePatch *patch;
    size_t entry_words;
    ZSTD_CCtx *compressor;
    uint32_t previous[MAX_ENTRY_WORDS];
    size_t used_words;
    uint32_t *block;
} Writer;

static void end_block(Writer *writer)
{
    size_t plain_bytes = writer->used_words * sizeof(uint32_t);
    if (!plain_bytes)
        return;
    void *packed = g_malloc(ZSTD_compressBound(plain_bytes));
    writer->compressor = writer->compressor ?: ZSTD_createCCtx();
    size_t size_bytes =
        ZSTD_compressCCtx(writer->compressor, packed, ZSTD_compressBound(plain_bytes),
                          writer->block, plain_bytes, ZSTD_LEVEL);
    if (ZSTD_isError(size_bytes))
        g_error("cannot compress a table: %s", ZSTD_getErrorName(size_bytes));
    g_ptr_array_add(writer->patch->blocks, g_bytes_new(packed, size_bytes));
    g_free(packed);
    writer->patch->size_bytes += size_bytes;
    writer->used_words = 0;
    memset(writer->previous, 0, sizeof writer->previous);
}

static void add_chunk(uint64_t first, const void *earlier, const void *later, void *data)
{
    static const uint32_t zeroes[MAX_ENTRY_WORDS * PG_TABLE_CHUNK_ENTRIES];
    Writer *writer = data;
    size_t count = writer->entry_words;
    writer->block = writer->block ?: g_malloc(BLOCK_BYTES);
    if (writer->used_words * sizeof(uint32_t) + MAX_RECORD_BYTES > BLOCK_BYTES)
        end_block(writer);
    Head head = {earlier ? first : first + REMOVED, 0};
    uint32_t *out = writer->block + writer->used_words + sizeof head / sizeof(uint32_t);
    for (size_t i = 0; earlier && i < PG_TABLE_CHUNK_ENTRIES; i++) {
        const char *entry = (const char *)earlier + i * count * sizeof(uint32_t);
        if (!memcmp(entry, (const uint32_t *)(later ?: zeroes) + i * count,
                    count * sizeof(uint32_t)))
            continue;
        head.changed |= UINT64_C(1) << i;
        for (size_t n = 0; n < count; n++) {
            uint32_t word;
            memcpy(&word, entry + n * sizeof word, sizeof word);
            *out++ = word - writer->previous[n];
            writer->previous[n] = word;
        }
    }
    if (earlier && later && !head.changed)
        return;
    memcpy(writer->block + writer->used_words, &head, sizeof head);
    writer->used_words = out - writer->block;
    writer->patch->chunk_count++;
}

PgTablePatch *pg_table_patch_new(const PgTable *earlier, const PgTable *later)
{
    size_t entry_bytes = pg_table_entry_bytes(earlier);
    g_assert(entry_bytes % sizeof(uint32_t) == 0 &&
             entry_bytes <= MAX_ENTRY_WORDS * sizeof(uint32_t));
    PgTablePatch *patch = g_new0(PgTablePatch, 1);
    patch->blocks = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    Writer writer = {.patch = patch, .entry_words = entry_bytes / sizeof(uint32_t)};
    pg_table_compare(earlier, later, add_chunk, &writer);
    end_block(&writer);
    ZSTD_freeCCtx(writer.compressor);
    g_free(writer.block);
    if (!patch->chunk_count)
        g_clear_pointer(&patch, pg_table_patch_free);
    return patch;
}

void pg_table_patch_free(PgTablePatch *patch)
{
    g_ptr_array_unref(patch->blocks);
    g_free(patch);
}

uint64_t pg_table_patch_bytes(const PgTablePatch *patch)
{
    return patch->size_bytes;
}

uint64_t pg_table_patch_chunk_count(const PgTablePatch *patch)
{
    return patch->chunk_count;
}

static void apply_block(const uint32_t *words, const uint32_t *end, PgTable *table)
{
    size_t count = pg_table_entry_bytes(table) / sizeof(uint32_t);
    uint32_t previous[MAX_ENTRY_WORDS] = {0};
    while (words < end) {
        Head head;
        memcpy(&head, words, sizeof head);
        words += sizeof head / sizeof(uint32_t);
        const uint32_t *next = words + __builtin_popcountll(head.changed) * count;
        if (next < end) {
            Head ahead;
            memcpy(&ahead, next, sizeof ahead);
            pg_table_prefetch(table, ahead.first);
        }
        if (head.first & REMOVED) {
            pg_table_remove_chunk(table, head.first - REMOVED);
            continue;
        }
        char *entries = pg_table_get(table, head.first);
        for (uint64_t rest = head.changed; rest; rest &= rest - 1) {
            char *entry = entries + __builtin_ctzll(rest) * count * sizeof(uint32_t);
            for (size_t n = 0; n < count; n++) {
                previous[n] += *words++;
                memcpy(entry + n * sizeof(uint32_t), &previous[n], sizeof(uint32_t));
            }
        }
    }
}

void pg_table_patch_apply(const PgTablePatch *patch, PgTable *table)
{
    g_autofree uint32_t *block = g_malloc(BLOCK_BYTES);
    ZSTD_DCtx *decompressor = ZSTD_createDCtx();
    for (guint i = 0; i < patch->blocks->len; i++) {
        GBytes *packed = patch->blocks->pdata[i];
        size_t size_bytes =
            ZSTD_decompressDCtx(decompressor, block, BLOCK_BYTES, g_bytes_get_data(packed, NULL),
                                g_bytes_get_size(packed));
        if (ZSTD_isError(size_bytes))
            g_error("cannot decompress a table: %s", ZSTD_getErrorName(size_bytes));
        apply_block(block, block + size_bytes / sizeof *block, table);
    }
    ZSTD_freeDCtx(decompressor);
}
