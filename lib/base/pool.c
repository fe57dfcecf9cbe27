#include "lib/base/pool.h"

#include <errno.h>
#include <glib.h>
#include <stdint.h>
#include <sys/mman.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#define SANITIZED(call) call
#else
#define SANITIZED(call)
#endif

#define SLAB_BYTES ((size_t)2 << 20)
#define GRAIN_BYTES 32

/* A pool holds all the blocks of one size. */
typedef struct {
    GMutex lock;
    GQueue roomy; /* the slabs that have a block to give */
} Pool;

/* A slab's header lies at the start of its huge page, so a block's address leads to it. */
typedef struct {
    GList entry;
    Pool *pool;
    size_t block_bytes;
    size_t used_count;
    size_t fresh_offset; /* No block from this offset on has been used yet. */
    void *freed;         /* A list of freed blocks. Each begins with the address of the next. */
} Slab;

static Pool pools[PG_POOL_MAX_BYTES / GRAIN_BYTES + 1];

static size_t round_up(size_t size_bytes)
{
    return (size_bytes + GRAIN_BYTES - 1) / GRAIN_BYTES * GRAIN_BYTES;
}

static Slab *slab_new(Pool *pool, size_t block_bytes)
{
    char *area =
        mmap(NULL, 2 * SLAB_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        g_error("cannot map %zu bytes: %s", 2 * SLAB_BYTES, g_strerror(errno));
    /*
     * The slab takes the highest aligned address in the area. It then adjoins the slab that was
     * mapped before it, so the kernel merges the two and mappings stay few.
     */
    char *start = area + SLAB_BYTES - (uintptr_t)area % SLAB_BYTES;
    munmap(area, start - area);
    munmap(start + SLAB_BYTES, area + SLAB_BYTES - start);
    madvise(start, SLAB_BYTES, MADV_HUGEPAGE);

    Slab *slab = (Slab *)start;
    *slab = (Slab){.entry.data = slab,
                   .pool = pool,
                   .block_bytes = block_bytes,
                   .fresh_offset = round_up(sizeof *slab)};
    SANITIZED(__lsan_register_root_region(slab, SLAB_BYTES));
    SANITIZED(ASAN_POISON_MEMORY_REGION(slab + 1, SLAB_BYTES - sizeof *slab));
    return slab;
}

static void slab_free(Slab *slab)
{
    SANITIZED(ASAN_UNPOISON_MEMORY_REGION(slab, SLAB_BYTES));
    SANITIZED(__lsan_unregister_root_region(slab, SLAB_BYTES));
    munmap(slab, SLAB_BYTES);
}

static gboolean has_room(const Slab *slab)
{
    return slab->freed || slab->fresh_offset + slab->block_bytes <= SLAB_BYTES;
}

void *pg_pool_alloc(size_t size_bytes)
{
    g_assert(size_bytes >= sizeof(void *) && size_bytes <= PG_POOL_MAX_BYTES);
    Pool *pool = &pools[round_up(size_bytes) / GRAIN_BYTES];
    g_mutex_lock(&pool->lock);
    if (!pool->roomy.head)
        g_queue_push_head_link(&pool->roomy, &slab_new(pool, round_up(size_bytes))->entry);
    Slab *slab = pool->roomy.head->data;
    void **block = slab->freed ? slab->freed : (char *)slab + slab->fresh_offset;
    SANITIZED(ASAN_UNPOISON_MEMORY_REGION(block, size_bytes));
    if (slab->freed)
        slab->freed = *block;
    else
        slab->fresh_offset += slab->block_bytes;
    slab->used_count++;
    if (!has_room(slab))
        g_queue_unlink(&pool->roomy, &slab->entry);
    g_mutex_unlock(&pool->lock);
    return block;
}

void pg_pool_free(void *block)
{
    Slab *slab = (Slab *)((char *)block - (uintptr_t)block % SLAB_BYTES);
    Pool *pool = slab->pool;
    g_mutex_lock(&pool->lock);
    if (!has_room(slab))
        g_queue_push_tail_link(&pool->roomy, &slab->entry);
    *(void **)block = slab->freed;
    slab->freed = block;
    SANITIZED(ASAN_POISON_MEMORY_REGION(block, slab->block_bytes));
    /*
     * The last slab with room is kept even when it is empty. Otherwise, a single block that comes
     * and goes would make the kernel clear a huge page each time.
     */
    if (--slab->used_count == 0 && pool->roomy.length > 1) {
        g_queue_unlink(&pool->roomy, &slab->entry);
        slab_free(slab);
    }
    g_mutex_unlock(&pool->lock);
}
