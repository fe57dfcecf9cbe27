/*
 * The blocks that plain glibc would map one by one, and unmap when they are freed. Large ones now
 * lie packed in the heap. Giant ones keep a mapping each, aligned and rounded to huge pages. Call
 * these only if `library.shapes_blocks`.
 */
#pragma once

#include "preload/huge/heap.h"

/* glibc keeps a block's size, with three flags, in the word before it. */
static inline size_t blocks_size_of(const void *block)
{
    return ((const size_t *)block)[-1] & ~(size_t)7;
}

/*
 * Ends the streak of freed blocks, and returns whether the request is one for blocks_new_giant().
 * Call it before each request of a large size.
 */
bool blocks_note_request(size_t size_bytes);

/* Returns a new block that is aligned to a huge page, or NULL with errno set. */
void *blocks_new_giant(size_t size_bytes, bool is_zeroed);

/*
 * blocks_new_zeroed() does the work of calloc() from BLOCKS_LAZY_BYTES on, since glibc's calloc()
 * would write to all of a block that lies in a heap. It returns NULL on failure.
 */
#define BLOCKS_LAZY_BYTES (2 * HUGE_PAGE)
void *blocks_new_zeroed(size_t size_bytes);

/* Does the work of realloc() when the new size is giant. Returns NULL on failure. */
void *blocks_resize_giant(void *block, size_t size_bytes);

/* Returns whether a block is large, or is a small one that lies across a huge page's start. */
static inline bool blocks_is_notable(const void *block)
{
    size_t size_bytes = blocks_size_of(block);
    return size_bytes >= HEAP_LARGE_BYTES || (uintptr_t)block % HUGE_PAGE + size_bytes >= HUGE_PAGE;
}

/* Does the work of free() for a block of which blocks_is_notable() is true. */
void blocks_free(void *block);
