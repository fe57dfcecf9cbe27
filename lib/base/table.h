/* A sparse array of fixed-size entries with 64-bit indices. An entry starts as all zeroes. */
#pragma once

#include <glib.h>
#include <stdatomic.h>
#include <stdint.h>

/* Entries are allocated in chunks of this many. A chunk's first index is a multiple of it. */
#define PG_TABLE_CHUNK_ENTRIES 64

typedef struct PgTable PgTable;

/* The table adds what it allocates to `*used_bytes`, and takes off what it frees. */
PgTable *pg_table_new(size_t entry_bytes, uint64_t *used_bytes);
void pg_table_free(PgTable *table);

/*
 * Returns the entry at `index`, or NULL if its chunk has not been allocated.
 *
 * The caller may write to an entry from pg_table_find(), pg_table_get() or pg_table_next(). The
 * pointer may be used in that way only until the table is copied or peeked into.
 */
void *pg_table_find(const PgTable *table, uint64_t index);

/* Returns the entry at `index`, and allocates its chunk if need be. */
void *pg_table_get(PgTable *table, uint64_t index);

/*
 * Returns the first allocated entry from `*index` on and before `end`, or NULL if there is none.
 * Sets `*index` to that entry's index. Sets `*count` to the number of entries that lie together in
 * memory from there, the returned one included.
 */
void *pg_table_next(const PgTable *table, uint64_t *index, uint64_t end, size_t *count);

/* Zeroes the entries from `first` up to `end`. Only the allocated ones take any time. */
void pg_table_clear(PgTable *table, uint64_t first, uint64_t end);

/* Frees the chunk that holds `index`, which must have been allocated. */
void pg_table_remove_chunk(PgTable *table, uint64_t index);

/* Starts to load an entry into the processor's cache. */
void pg_table_prefetch(const PgTable *table, uint64_t index);

/* Returns the number of bytes that the table has added to `*used_bytes`. */
uint64_t pg_table_bytes(const PgTable *table);

/* ---- Copies ---- */

/*
 * Returns a new copy of the table, in constant time. The two tables share each chunk until one of
 * them asks to write to it, so only one thread at a time may use either table. `*used_bytes` must
 * count the table's content already.
 */
PgTable *pg_table_copy(PgTable *table, uint64_t *used_bytes);

/*
 * Returns the entry at `index` for reading only, or NULL if its chunk has not been allocated. A
 * chunk that is shared with a copy stays shared.
 */
const void *pg_table_peek(const PgTable *table, uint64_t index);

/*
 * Returns, for reading only, the first entry from `*index` on and before `end` that is not all
 * zeroes, and sets `*index` to its index. Returns NULL if there is none.
 */
const void *pg_table_peek_next(const PgTable *table, uint64_t *index, uint64_t end);

/* Gives a table the content of `other`, shared as by a copy. If that is NULL, it becomes empty. */
void pg_table_adopt(PgTable *table, PgTable *other);

/* From now on the table counts in `*used_bytes`. What it has counted so far stays where it is. */
void pg_table_count_in(PgTable *table, uint64_t *used_bytes);

size_t pg_table_entry_bytes(const PgTable *table);

/* This gets the entries of a chunk in two tables. Either is NULL if its table lacks the chunk. */
typedef void (*PgChunkVisitor)(uint64_t first, const void *entries, const void *other_entries,
                               void *data);

/*
 * Visits the chunks that two tables do not share, in rising order. While nothing writes to or frees
 * these two, other threads may go on using them and their copies.
 */
void pg_table_compare(const PgTable *table, const PgTable *other, PgChunkVisitor visit, void *data);

/* All of this process's tables take this many bytes, with shared memory counted once. */
extern atomic_uint_fast64_t pg_table_total_bytes;
