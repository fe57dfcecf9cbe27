#include "preload/huge/arenas.h"

#include <errno.h>
#include <sys/mman.h>

#include "preload/huge/blocks.h"
#include "preload/huge/heap.h"
#include "preload/huge/settings.h"

#define IN_THREAD_ARENA 4
#define KNOWN_COUNT 4096

/* Every part but an arena's first has a header shorter than this before its first block. */
#define PART_HEADER_BYTES 128

/* glibc keeps a freed block up to this size for its thread, and so keeps the block's part too. */
#define CACHED_BYTES 1040
#define TRUSTED_REPEATS 1024

/* The parts that have been advised. One that is forgotten is only advised again. */
static uintptr_t known[KNOWN_COUNT];

/*
 * glibc unmaps an empty part, and may map a new one at the same address. Such a new part has only
 * one block, which is what this looks for.
 */
static bool may_be_mapped_anew(const void *block, uintptr_t part)
{
    static __thread unsigned repeats __attribute__((tls_model("initial-exec")));
    if ((uintptr_t)block - part >= PART_HEADER_BYTES)
        return false;
    const char *after = (const char *)block + blocks_size_of(block);
    uintptr_t end = (uintptr_t)after + blocks_size_of(after) - 2 * sizeof(size_t);
    return end == part + HEAP_ARENA_PART_BYTES &&
           (blocks_size_of(block) > CACHED_BYTES || repeats++ % TRUSTED_REPEATS < 8);
}

void arenas_note_block(const void *block)
{
    if (!(((const size_t *)block)[-1] & IN_THREAD_ARENA))
        return;
    uintptr_t part = round_down((uintptr_t)block, HEAP_ARENA_PART_BYTES);
    uintptr_t *entry = &known[part / HEAP_ARENA_PART_BYTES % KNOWN_COUNT];
    if (__atomic_load_n(entry, __ATOMIC_RELAXED) == part && !may_be_mapped_anew(block, part))
        return;
    __atomic_store_n(entry, part, __ATOMIC_RELAXED);
    int saved_errno = errno;
    next.madvise((void *)part, HEAP_ARENA_PART_BYTES, MADV_HUGEPAGE);
    /* The headers of the part, and of what follows the block, have small pages by now. */
    uintptr_t after = round_down((uintptr_t)block + blocks_size_of(block), HUGE_PAGE);
    next.madvise((void *)part, HUGE_PAGE, MADV_COLLAPSE);
    next.madvise((void *)after, HUGE_PAGE, MADV_COLLAPSE);
    errno = saved_errno;
}
