/* CPython's small objects come from an allocator of its own, pymalloc, which this file wraps. */
#include "preload/heap/blocks.h"

#define LARGEST_OBJECT_BYTES 512 /* pymalloc passes a larger request on to malloc(). */

/* These mirror PyMemAllocatorEx and PyMemAllocatorDomain. */
typedef struct {
    void *context;
    void *(*malloc)(void *, size_t);
    void *(*calloc)(void *, size_t, size_t);
    void *(*realloc)(void *, void *, size_t);
    void (*free)(void *, void *);
} Allocator;

enum {
    DOMAIN_MEMORY = 1,
    DOMAIN_OBJECTS = 2,
};

extern WEAK void python_get_allocator(int, Allocator *) __asm__("PyMem_GetAllocator");
extern WEAK void python_set_allocator(int, Allocator *) __asm__("PyMem_SetAllocator");

static Allocator memory_allocator;
static Allocator object_allocator;

HOT bool is_small(size_t size_bytes)
{
    return LIKELY(size_bytes - 1 < LARGEST_OBJECT_BYTES && library.follows);
}

HOT void *add_object(void *block, size_t size_bytes, const uintptr_t *caller)
{
    if (UNLIKELY(!block))
        return NULL;
    uint32_t site = sites_find((SiteQuery){caller, python_hash_frames_of(python.running_thread()),
                                           shadow_is_tiny(size_bytes), false})
                        ->site;
    sites_check(site);
    shadow_add((uintptr_t)block, size_bytes, site);
    return block;
}

static void *object_malloc(void *context, size_t size_bytes)
{
    const Allocator *inner = context;
    if (!is_small(size_bytes))
        return inner->malloc(inner->context, size_bytes);
    return add_object(IN_ALLOCATOR(inner->malloc(inner->context, size_bytes)), size_bytes, CALLER);
}

/* The interpreter has already refused a size that overflows. */
static void *object_calloc(void *context, size_t count, size_t size_bytes)
{
    const Allocator *inner = context;
    if (!is_small(count * size_bytes))
        return inner->calloc(inner->context, count, size_bytes);
    return add_object(IN_ALLOCATOR(inner->calloc(inner->context, count, size_bytes)),
                      count * size_bytes, CALLER);
}

/* A block that pymalloc passes on is taken out twice, or added twice, which does no harm. */
static void *object_realloc(void *context, void *old_block, size_t size_bytes)
{
    const Allocator *inner = context;
    ShadowBlock old = blocks_remove(old_block);
    void *block = IN_ALLOCATOR(inner->realloc(inner->context, old_block, size_bytes));
    if (!block)
        blocks_restore(old_block, old);
    return size_bytes <= LARGEST_OBJECT_BYTES && library.follows
               ? add_object(block, size_bytes ?: 1, CALLER)
               : block;
}

static void object_free(void *context, void *block)
{
    const Allocator *inner = context;
    if (LIKELY(library.follows))
        shadow_remove((uintptr_t)block);
    inner->free(inner->context, block);
}

static void wrap(int domain, Allocator *inner)
{
    python_get_allocator(domain, inner);
    python_set_allocator(
        domain, &(Allocator){inner, object_malloc, object_calloc, object_realloc, object_free});
}

__attribute__((constructor)) static void on_load(void)
{
    if (!library_follows() || !python_set_allocator || !python_find())
        return;
    wrap(DOMAIN_MEMORY, &memory_allocator);
    wrap(DOMAIN_OBJECTS, &object_allocator);
}
