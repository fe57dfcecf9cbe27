/* What every entry point does around its call of the allocator. */
#pragma once

#include "preload/heap/python.h"
#include "preload/heap/shadow.h"
#include "preload/heap/sites.h"

/* A block of this size owns whole pages, so it is worth telling its stack from others in full. */
#define BLOCKS_DEEP_BYTES 16384

/* Evaluates a call of the allocator that may map memory. */
#define IN_ALLOCATOR(call)                                                                         \
    ({                                                                                             \
        thread.is_in_allocator = true;                                                             \
        __auto_type result = (call);                                                               \
        thread.is_in_allocator = false;                                                            \
        result;                                                                                    \
    })

/* Notes a block of the allocator's, unless it is NULL, and returns it. `caller` is CALLER. */
void *blocks_add(void *block, size_t size_bytes, const uintptr_t *caller);

/* Forgets a block that is about to be freed or resized. It may be NULL. */
HOT ShadowBlock blocks_remove(void *block)
{
    return block && library_follows() ? shadow_remove((uintptr_t)block) : (ShadowBlock){0};
}

/* Takes back blocks_remove(), after the allocator has failed to resize the block. */
void blocks_restore(void *block, ShadowBlock old);
