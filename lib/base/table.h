/* A sparse array of fixed-size entries with 64-bit indices. An entry starts as all zeroes. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Entries are allocated this many at a time, aligned. */
#define PG_TABLE_CHUNK_ENTRIES 64

typedef struct PgTable PgTable;

/* The table adds what it allocates to `*used_bytes`, and takes off what it frees. */
PgTable *pg_table_new(size_t entry_bytes, uint64_t *used_bytes);
void pg_table_free(PgTable *table);

/*
 * The entry, or NULL if it lies in no chunk yet. What this and the next two return may be written
 * to, and stays where it is, until the table is copied or peeked into.
 */
void *pg_table_find(const PgTable *table, uint64_t index);

/* The entry, allocated if need be. */
void *pg_table_get(PgTable *table, uint64_t index);

/*
 * Finds the first allocated entry from `*index` on and before `end`, and sets `*index` to it.
 * Returns it, with the number that follow it in memory, itself included, in `*count`; or NULL.
 */
void *pg_table_next(const PgTable *table, uint64_t *index, uint64_t end, size_t *count);

/* Zeroes the entries from `first` up to `end`, in time that depends on those allocated. */
void pg_table_clear(PgTable *table, uint64_t first, uint64_t end);

/* Starts to load an entry into the processor's cache. */
void pg_table_prefetch(const PgTable *table, uint64_t index);

/* What it has added to `*used_bytes`. */
uint64_t pg_table_bytes(const PgTable *table);

/* ---- Copies ---- */

/*
 * A copy in constant time: the two share each chunk until one may write to it, so one thread at a
 * time may use either. `*used_bytes` must count the table's content already.
 */
PgTable *pg_table_copy(PgTable *table, uint64_t *used_bytes);

/* Like pg_table_find(), but for reading only, so that a shared chunk stays shared. */
const void *pg_table_peek(const PgTable *table, uint64_t index);

/* The first entry from `*index` on and before `end` that is not all zeroes, for reading only. */
const void *pg_table_peek_next(const PgTable *table, uint64_t *index, uint64_t end);

/* The memory of all of this process's tables, with what they share counted once. */
uint64_t pg_table_total_bytes(void);
