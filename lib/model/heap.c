#include "lib/model/heap.h"

PgHeap pg_heap_copy(const PgHeap *heap, uint64_t *used_bytes)
{
    return (PgHeap){g_strdup(heap->allocator), g_strdup(heap->obstacle), heap->own_bytes,
                    heap->pages ? pg_table_copy(heap->pages, used_bytes) : NULL};
}

void pg_heap_clear(PgHeap *heap)
{
    g_clear_pointer(&heap->allocator, g_free);
    g_clear_pointer(&heap->obstacle, g_free);
    g_clear_pointer(&heap->pages, pg_table_free);
}

void pg_heap_set(PgHeap *heap, uint64_t first, uint64_t count, PgHeapPage page,
                 uint64_t *used_bytes)
{
    if (!heap->pages)
        heap->pages = pg_table_new(sizeof(PgHeapPage), used_bytes);
    if (!page.live_bytes_plus_1)
        pg_table_clear(heap->pages, first, first + count);
    for (uint64_t n = 0; page.live_bytes_plus_1 && n < count; n++)
        *(PgHeapPage *)pg_table_get(heap->pages, first + n) = page;
}

uint64_t pg_heap_move(PgHeap *heap, uint64_t first, uint64_t new_first, uint64_t count)
{
    if (!heap->pages)
        return 0;
    uint64_t moved_count = 0;
    const PgHeapPage *page;
    for (uint64_t index = first; (page = pg_table_peek_next(heap->pages, &index, first + count));
         index++, moved_count++) {
        PgHeapPage moved = *page;
        *(PgHeapPage *)pg_table_get(heap->pages, index - first + new_first) = moved;
    }
    pg_table_clear(heap->pages, first, first + count);
    return moved_count;
}
