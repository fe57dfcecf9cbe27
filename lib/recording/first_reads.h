/* The coding of FileUse.first_reads, which tells when each range of a file was first read. */
#pragma once

#include "lib/base/ranges.h"
#include "pagein.pb-c.h"

/* First reads are counted in file blocks of this size, whatever the size of a page. */
#define PG_FILE_BLOCK_BYTES UINT64_C(4096)

typedef struct {
    PgRange blocks;
    uint64_t time_ns;
} PgFirstRead;

/* Returns the blocks in which some bytes lie. Bytes beyond 4 EiB are left out. */
static inline PgRange pg_blocks_of(uint64_t offset, uint64_t size_bytes)
{
    const uint64_t most_bytes = UINT64_C(1) << 62;
    offset = MIN(offset, most_bytes);
    uint64_t end = offset + MIN(size_bytes, most_bytes - offset);
    return (PgRange){offset / PG_FILE_BLOCK_BYTES,
                     (end + PG_FILE_BLOCK_BYTES - 1) / PG_FILE_BLOCK_BYTES};
}

/* Returns the bits that the blocks from `first` up to `end` have in the word of block `first`. */
static inline uint64_t pg_blocks_in_word(uint64_t first, uint64_t end)
{
    return UINT64_MAX >> (64 - MIN(end - first, 64)) << first % 64;
}

/* Appends a read to a note that has room for it. `last` is the read before, and starts zeroed. */
static inline void pg_first_reads_append(Pagein__FileUse *note, PgFirstRead *last, PgFirstRead read)
{
    note->first_reads[note->n_first_reads++] = (int64_t)(read.blocks.start - last->blocks.end);
    note->first_reads[note->n_first_reads++] = (int64_t)(read.blocks.end - read.blocks.start);
    note->first_reads[note->n_first_reads++] = (int64_t)(read.time_ns - last->time_ns);
    *last = read;
}

/* Makes `read` the note's next read, or returns FALSE. Both `at` and `read` start zeroed. */
static inline gboolean pg_first_reads_next(const Pagein__FileUse *note, size_t *at,
                                           PgFirstRead *read)
{
    if (*at + 3 > note->n_first_reads)
        return FALSE;
    read->blocks.start = read->blocks.end + (uint64_t)note->first_reads[(*at)++];
    read->blocks.end = read->blocks.start + (uint64_t)note->first_reads[(*at)++];
    read->time_ns += (uint64_t)note->first_reads[(*at)++];
    return TRUE;
}
