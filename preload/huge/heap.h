/* Tunes glibc's allocator, so that the break and the threads' arenas grow by whole huge pages. */
#pragma once

#include "preload/huge/library.h"

/* From this size on, plain glibc would map a block by itself. */
#define HEAP_LARGE_BYTES ((size_t)128 << 10)

/* From this size on, a block has a mapping of its own. Plain glibc's limit rises to the same. */
#define HEAP_GIANT_BYTES (32 * MIB)

/* The size and the alignment of each part of a thread's arena, in a 64-bit program. */
#define HEAP_ARENA_PART_BYTES (64 * MIB)

extern void *__curbrk;
extern INTERNAL void *heap_seen_break;

/* A request below this size needs nothing of the library, as long as the break has not moved. */
extern INTERNAL size_t heap_routine_bytes;

/*
 * Tunes the allocator, but leaves alone whatever the user has tuned. Call it before the first
 * allocation.
 */
void heap_start(void);

/* Returns whether address space is limited, by `ulimit -v` or `ulimit -d`. */
bool heap_is_limited(void);

/* Tunes the threads' arenas. Call it before the first thread starts. Later calls do nothing. */
void heap_expect_threads(void);

/* Returns whether heap_follow_break() has work to do. It is true until the library has started. */
static inline bool heap_break_has_moved(void)
{
    return __atomic_load_n(&__curbrk, __ATOMIC_RELAXED) !=
           __atomic_load_n(&heap_seen_break, __ATOMIC_RELAXED);
}

void heap_follow_break(void);
