/* What HeapPages notes have said of one process's allocator and its pages. */
#pragma once

#include "lib/base/table.h"

/* All zeroes is a page that is not the allocator's. */
typedef struct {
    uint32_t live_bytes_plus_1;
    uint32_t maker; /* This code allocated most of the live bytes. */
} PgHeapPage;

/* All zeroes is a process of which no note has said anything. */
typedef struct {
    char *allocator; /* It is NULL unless the process's allocations have been followed. */
    char *obstacle;  /* This says why they are not followed, and is otherwise NULL. */
    uint64_t own_bytes;
    PgTable *pages; /* PgHeapPage, by address / page size. It may be NULL. */
} PgHeap;

static inline PgHeapPage pg_heap_page(const PgHeap *heap, uint64_t index)
{
    const PgHeapPage *page = heap->pages ? pg_table_peek(heap->pages, index) : NULL;
    return page ? *page : (PgHeapPage){0};
}

/* ---- For the model ---- */

/* Returns a copy, whose table takes no time to make and is counted in `*used_bytes` already. */
PgHeap pg_heap_copy(const PgHeap *heap, uint64_t *used_bytes);
void pg_heap_clear(PgHeap *heap);

/* Says the same of `count` pages. */
void pg_heap_set(PgHeap *heap, uint64_t first, uint64_t count, PgHeapPage page,
                 uint64_t *used_bytes);

/* Moves what is known of `count` pages to a range apart from theirs. Returns how many it moved. */
uint64_t pg_heap_move(PgHeap *heap, uint64_t first, uint64_t new_first, uint64_t count);
