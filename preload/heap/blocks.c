/* The entry points of C. */
#include "preload/heap/blocks.h"

#include <malloc.h>
#include <stdlib.h>

HOT void *add(void *block, size_t size_bytes, const uintptr_t *caller)
{
    if (UNLIKELY(!block || !library.follows))
        return block;
    size_bytes = size_bytes > library.least_block_bytes ? size_bytes : library.least_block_bytes;
    const SiteEntry *entry = sites_find((SiteQuery){
        caller, python.thread_frame ? python_hash_frames() : 0, shadow_is_tiny(size_bytes), true});
    uint32_t site = entry->site;
    if (UNLIKELY(size_bytes >= BLOCKS_DEEP_BYTES))
        site = sites_find_deep(entry, caller);
    sites_check(site);
    shadow_add((uintptr_t)block, size_bytes, site);
    return block;
}

void *blocks_add(void *block, size_t size_bytes, const uintptr_t *caller)
{
    return add(block, size_bytes, caller);
}

void blocks_restore(void *block, ShadowBlock old)
{
    if (old.size_bytes)
        shadow_add_slowly((uintptr_t)block, old.size_bytes, old.site);
}

/* Calls the next definition of a function that makes a block, and notes the block. */
#define MAKE(size_bytes, call)                                                                     \
    (library_follows(), blocks_add(IN_ALLOCATOR(next.call), size_bytes, CALLER))

EXPORTED void *malloc(size_t size)
{
    if (UNLIKELY(!library_follows()))
        return next.malloc(size);
    return add(IN_ALLOCATOR(next.malloc(size)), size, CALLER);
}

EXPORTED void free(void *ptr)
{
    if (LIKELY(library_follows()))
        shadow_remove((uintptr_t)ptr);
    next.free(ptr);
}

EXPORTED void *calloc(size_t nmemb, size_t size)
{
    return MAKE(nmemb * size, calloc(nmemb, size));
}

/* A request for no bytes frees the block, and may return NULL without having failed. */
EXPORTED void *realloc(void *ptr, size_t size)
{
    ShadowBlock old = blocks_remove(ptr);
    void *block = MAKE(size, realloc(ptr, size));
    if (!block && size)
        blocks_restore(ptr, old);
    return block;
}

EXPORTED void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
    ShadowBlock old = blocks_remove(ptr);
    void *block = MAKE(nmemb * size, reallocarray(ptr, nmemb, size));
    if (!block && nmemb && size)
        blocks_restore(ptr, old);
    return block;
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return MAKE(size, memalign(alignment, size));
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return MAKE(size, aligned_alloc(alignment, size));
}

EXPORTED int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    library_follows();
    int failure = IN_ALLOCATOR(next.posix_memalign(memptr, alignment, size));
    if (!failure)
        blocks_add(*memptr, size, CALLER);
    return failure;
}

EXPORTED void *valloc(size_t size)
{
    return MAKE(size, valloc(size));
}

EXPORTED void *pvalloc(size_t size)
{
    return MAKE((size + HEAP_PAGE_BYTES - 1) & -HEAP_PAGE_BYTES, pvalloc(size));
}
