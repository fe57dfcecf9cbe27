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

/* Call before each request of a large size. Returns whether it is for blocks_new_giant(). */
bool blocks_note_request(size_t size_bytes);

/* Aligned to a huge page. NULL, with errno set, on failure. */
void *blocks_new_giant(size_t size_bytes, bool is_zeroed);

/* calloc(), from this size on. glibc's would write to all of a block that lies in a heap. */
#define BLOCKS_LAZY_BYTES (2 * HUGE_PAGE)
void *blocks_new_zeroed(size_t size_bytes);

/* realloc(), to a giant size. */
void *blocks_resize_giant(void *block, size_t size_bytes);

/* Whether it is large, or the one small block that lies across the start of a huge page. */
static inline bool blocks_is_notable(const void *block)
{
    size_t size_bytes = blocks_size_of(block);
    return size_bytes >= HEAP_LARGE_BYTES || (uintptr_t)block % HUGE_PAGE + size_bytes >= HUGE_PAGE;
}

/* free(), for a notable block. */
void blocks_free(void *block);
