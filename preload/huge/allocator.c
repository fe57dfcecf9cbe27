/* The allocator's entry points. A small request costs two comparisons and a jump. */
#include <malloc.h>
#include <stdlib.h>
#include <sys/single_threaded.h>

#include "preload/huge/arenas.h"
#include "preload/huge/blocks.h"
#include "preload/huge/heap.h"
#include "preload/huge/start.h"

#define SLOW __attribute__((noinline))

static inline bool is_routine(size_t size_bytes)
{
    return __builtin_expect(size_bytes < heap_routine_bytes && !heap_break_has_moved(), 1);
}

static void follow_break(void)
{
    library_start();
    if (library.started)
        heap_follow_break();
}

/* Prepares for a request that is not routine. Returns whether it is for a giant block. */
static bool prepare(size_t size_bytes)
{
    if (heap_break_has_moved())
        follow_break();
    return library.shapes_blocks && size_bytes >= HEAP_LARGE_BYTES &&
           blocks_note_request(size_bytes);
}

static void *finish(void *block)
{
    if (heap_break_has_moved())
        follow_break();
    if (library.advises_arenas && block)
        arenas_note_block(block);
    return block;
}

/*
 * Returns a giant block, or NULL if the caller is to pass the request on to glibc. A giant block is
 * rounded up, so it may fail where the bare size would not.
 */
static void *try_giant(size_t size_bytes, size_t alignment, bool is_zeroed)
{
    bool fits = alignment >= sizeof(void *) && HUGE_PAGE % alignment == 0;
    return prepare(size_bytes) && fits ? blocks_new_giant(size_bytes, is_zeroed) : NULL;
}

SLOW static void *slow_malloc(size_t size_bytes)
{
    void *block = try_giant(size_bytes, sizeof(void *), false);
    return finish(block ? block : next.malloc(size_bytes));
}

EXPORTED void *malloc(size_t size)
{
    return is_routine(size) ? next.malloc(size) : slow_malloc(size);
}

EXPORTED void *calloc(size_t nmemb, size_t size)
{
    /* pthread_create() comes here before it starts a thread. */
    if (!__libc_single_threaded)
        heap_expect_threads();
    size_t size_bytes;
    if (__builtin_mul_overflow(nmemb, size, &size_bytes))
        size_bytes = SIZE_MAX;
    if (is_routine(size_bytes))
        return next.calloc(nmemb, size);
    void *block = try_giant(size_bytes, sizeof(void *), true);
    if (library.shapes_blocks && size_bytes >= BLOCKS_LAZY_BYTES && size_bytes < HEAP_GIANT_BYTES)
        block = blocks_new_zeroed(size_bytes);
    return finish(block ? block : next.calloc(nmemb, size));
}

SLOW static void *slow_realloc(void *block, size_t size_bytes)
{
    return finish(prepare(size_bytes) ? blocks_resize_giant(block, size_bytes)
                                      : next.realloc(block, size_bytes));
}

EXPORTED void *realloc(void *ptr, size_t size)
{
    return is_routine(size) ? next.realloc(ptr, size) : slow_realloc(ptr, size);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    void *block = is_routine(size) ? NULL : try_giant(size, alignment, false);
    return finish(block ? block : next.memalign(alignment, size));
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    void *block = is_routine(size) ? NULL : try_giant(size, alignment, false);
    return finish(block ? block : next.aligned_alloc(alignment, size));
}

EXPORTED int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    void *block = is_routine(size) ? NULL : try_giant(size, alignment, false);
    int failure = block ? 0 : next.posix_memalign(&block, alignment, size);
    if (!failure)
        *memptr = finish(block);
    return failure;
}

SLOW static void slow_free(void *block)
{
    if (library.shapes_blocks) {
        blocks_free(block);
        finish(NULL);
        return;
    }
    if (!library.started)
        library_start();
    next.free(block);
}

EXPORTED void free(void *ptr)
{
    if (!ptr)
        return;
    if (__builtin_expect(library.shapes_blocks && !blocks_is_notable(ptr), 1))
        next.free(ptr);
    else
        slow_free(ptr);
}
