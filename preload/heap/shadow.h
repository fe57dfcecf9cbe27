/*
 * Writes blocks into the tables, and takes them out again. No two live blocks share a cell, a head
 * or a tail, so threads need no lock, and nearly every change is one plain store.
 */
#pragma once

#include "preload/heap/library.h"

#define PLANE_BITS (HEAP_EPOCH_STEP - 1)

/* What the tables held of a block. Its size is 0 if they held nothing. */
typedef struct {
    size_t size_bytes;
    uint32_t site;
} ShadowBlock;

/* These three serve the inline functions below. */
void shadow_stamp(uintptr_t address, uint32_t plane_bit);
void shadow_add_slowly(uintptr_t address, size_t size_bytes, uint32_t site);
ShadowBlock shadow_remove_tail(uintptr_t address);

HOT uint32_t shadow_epoch(void)
{
    return __atomic_load_n(&ROOT->header.probe_steps, __ATOMIC_ACQUIRE) +
           __atomic_load_n(&ROOT->header.own_steps, __ATOMIC_ACQUIRE);
}

HOT HeapSpan *shadow_span(uintptr_t address)
{
    uint32_t place = ROOT->zone_places[address / HEAP_ZONE_BYTES % ZONE_COUNT];
    HeapZone *zone = (HeapZone *)heap_place_address(place);
    return LIKELY(place) ? &zone->spans[address / HEAP_SPAN_BYTES % HEAP_ZONE_SPANS] : NULL;
}

HOT HeapLeaf *shadow_leaf(uintptr_t address)
{
    const HeapSpan *span = shadow_span(address);
    return LIKELY(span && span->leaf_place) ? (HeapLeaf *)heap_place_address(span->leaf_place)
                                            : NULL;
}

HOT HeapPage *shadow_page(HeapLeaf *leaf, uintptr_t address)
{
    return &leaf->pages[address / HEAP_PAGE_BYTES % HEAP_SPAN_PAGES];
}

HOT uint32_t shadow_plane(uintptr_t address)
{
    return address / (HEAP_CELL_BYTES / HEAP_PLANES) % HEAP_PLANES;
}

HOT uint16_t *shadow_cell(HeapLeaf *leaf, uintptr_t address)
{
    return (uint16_t *)leaf->cells[shadow_plane(address)] +
           address % HEAP_SPAN_BYTES / HEAP_CELL_BYTES;
}

/* Call it after a change to a cell. It stores something only once for each page and epoch. */
HOT void shadow_note_change(const HeapPage *page, uintptr_t address)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    uint32_t plane_bit = shadow_plane(address) + 1;
    if (UNLIKELY((page->stamp & (~PLANE_BITS | plane_bit)) != (shadow_epoch() | plane_bit)))
        shadow_stamp(address, plane_bit);
}

HOT bool shadow_is_tiny(size_t size_bytes)
{
    return size_bytes <= HEAP_CELL_BYTES;
}

/* Adds a block of at least one byte. A tiny block's site must be below HEAP_TINY_SITE_LIMIT. */
HOT void shadow_add(uintptr_t address, size_t size_bytes, uint32_t site)
{
    HeapLeaf *leaf = shadow_leaf(address);
    if (UNLIKELY(!leaf || address % HEAP_PAGE_BYTES + size_bytes >= HEAP_PAGE_BYTES)) {
        shadow_add_slowly(address, size_bytes, site);
        return;
    }
    uint16_t *cell = shadow_cell(leaf, address);
    if (shadow_is_tiny(size_bytes)) {
        *cell =
            HEAP_CELL_START | HEAP_CELL_TINY | (size_bytes > 8 ? HEAP_CELL_TINY_WIDE : 0) | site;
    } else {
        uint32_t second = site >> HEAP_CELL_SITE_BITS << HEAP_CELL_SIZE_BITS | (size_bytes - 1) / 8;
        uint32_t both = HEAP_CELL_START | site % (1u << HEAP_CELL_SITE_BITS) | second << 16;
        __builtin_memcpy(cell, &both, sizeof both);
    }
    shadow_note_change(shadow_page(leaf, address), address);
}

/*
 * Takes a block out, and returns it. Call it before the allocator gets the block back, since
 * another thread may then be given the address. An address that is not in the tables is ignored.
 */
HOT ShadowBlock shadow_remove(uintptr_t address)
{
    HeapLeaf *leaf = shadow_leaf(address);
    if (UNLIKELY(!leaf))
        return (ShadowBlock){0};
    const HeapPage *page = shadow_page(leaf, address);
    if (UNLIKELY(address % HEAP_PAGE_BYTES + page->tail_bytes == HEAP_PAGE_BYTES))
        return shadow_remove_tail(address);
    if (UNLIKELY(!(page->stamp & (shadow_plane(address) + 1))))
        return (ShadowBlock){0};
    uint16_t *cell = shadow_cell(leaf, address);
    ShadowBlock block = {0};
    if (*cell & HEAP_CELL_START)
        block.size_bytes = heap_cell_read(
            cell, HEAP_PAGE_CELLS - address % HEAP_PAGE_BYTES / HEAP_CELL_BYTES, &block.site);
    *cell = 0;
    shadow_note_change(page, address);
    return block;
}
