#include "preload/heap/shadow.h"

static bool replace(uint32_t *word, uint32_t *expected, uint32_t value)
{
    return __atomic_compare_exchange_n(word, expected, value, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
}

/* Returns the span of an address, or NULL if there is no room. A race wastes only addresses. */
static HeapSpan *make_span(uintptr_t address)
{
    HeapSpan *span = shadow_span(address);
    uint32_t place = span ? 0 : library_map(sizeof(HeapZone));
    if (!place)
        return span;
    HeapZone *zone = (HeapZone *)heap_place_address(place);
    zone->address = address & -HEAP_ZONE_BYTES;
    while (!replace(&ROOT->header.first_zone_place, &zone->next_place, place))
        continue;
    replace(&ROOT->zone_places[address / HEAP_ZONE_BYTES % ZONE_COUNT], &(uint32_t){0}, place);
    return shadow_span(address);
}

static HeapLeaf *make_leaf(uintptr_t address)
{
    HeapSpan *span = make_span(address);
    if (span && !span->leaf_place)
        replace(&span->leaf_place, &(uint32_t){0}, library_map(sizeof(HeapLeaf)));
    return shadow_leaf(address);
}

/* A stamp never goes back, however long its writer was held up. */
static void raise_stamp(uint32_t *stamp, uint32_t epoch, uint32_t plane_bit)
{
    uint32_t old = __atomic_load_n(stamp, __ATOMIC_RELAXED);
    uint32_t raised;
    do
        raised = (old > epoch ? old : epoch) | (old & PLANE_BITS) | plane_bit;
    while (raised != old && !replace(stamp, &old, raised));
}

/*
 * Stamps `count` pages of one span, or the whole span if `pages` is NULL. A reader may begin an
 * epoch and pass by before the stamps are written, so they are then written again.
 */
static void stamp(HeapSpan *span, HeapPage *pages, size_t count, uint32_t plane_bit)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    for (uint32_t done = 0, epoch; (epoch = shadow_epoch()) != done; done = epoch) {
        raise_stamp(&ROOT->header.stamp, epoch, 0);
        raise_stamp(&span->stamp, epoch, 0);
        if (!pages)
            raise_stamp(&span->whole_stamp, epoch, 0);
        for (size_t i = 0; i < count; i++)
            raise_stamp(&pages[i].stamp, epoch, plane_bit);
    }
}

void shadow_stamp(uintptr_t address, uint32_t plane_bit)
{
    stamp(shadow_span(address), shadow_page(shadow_leaf(address), address), 1, plane_bit);
}

/* Marks the part of a block from `start`, which begins a page, up to `end`. */
static void add_heads(uintptr_t start, uintptr_t end, uint32_t site)
{
    while (start < end) {
        HeapSpan *span = make_span(start);
        if (span && start % HEAP_SPAN_BYTES == 0 && end - start >= HEAP_SPAN_BYTES) {
            span->whole_site_plus_1 = site + 1;
            stamp(span, NULL, 0, 0);
            start += HEAP_SPAN_BYTES;
            continue;
        }
        HeapLeaf *leaf = span ? make_leaf(start) : NULL;
        if (!leaf)
            return;
        HeapPage *pages = shadow_page(leaf, start);
        size_t count = 0;
        do {
            pages[count].head_site = site;
            pages[count++].head_bytes =
                end - start < HEAP_PAGE_BYTES ? end - start : HEAP_PAGE_BYTES;
            start += HEAP_PAGE_BYTES;
        } while (start < end && start % HEAP_SPAN_BYTES != 0);
        stamp(span, pages, count, 0);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): shadow_add() comes back here only if there is no leaf. */
void shadow_add_slowly(uintptr_t address, size_t size_bytes, uint32_t site)
{
    HeapLeaf *leaf = make_leaf(address);
    size_t tail_bytes = HEAP_PAGE_BYTES - address % HEAP_PAGE_BYTES;
    if (!leaf)
        return;
    if (size_bytes < tail_bytes) {
        shadow_add(address, size_bytes, site);
        return;
    }
    HeapPage *page = shadow_page(leaf, address);
    page->tail_site = site;
    page->tail_bytes = tail_bytes;
    stamp(shadow_span(address), page, 1, 0);
    add_heads(address + tail_bytes, address + size_bytes, site);
}

/*
 * Clears the heads from `start` on, and returns their bytes. A head belongs to the block that has
 * the last byte before it, so the block goes on for as long as its heads fill their pages.
 */
static size_t remove_heads(uintptr_t start)
{
    uintptr_t end = start;
    for (HeapSpan *span; (span = shadow_span(end));) {
        if (span->whole_site_plus_1) {
            span->whole_site_plus_1 = 0;
            stamp(span, NULL, 0, 0);
            end += HEAP_SPAN_BYTES;
            continue;
        }
        HeapLeaf *leaf = shadow_leaf(end);
        if (!leaf)
            break;
        HeapPage *pages = shadow_page(leaf, end);
        size_t count = 0;
        bool goes_on = true;
        for (HeapPage *page = pages; goes_on && page < leaf->pages + HEAP_SPAN_PAGES; page++) {
            goes_on = page->head_bytes == HEAP_PAGE_BYTES;
            if (page->head_bytes) {
                end += page->head_bytes;
                page->head_bytes = 0;
                count++;
            }
        }
        if (count)
            stamp(span, pages, count, 0);
        if (!goes_on)
            break;
    }
    return end - start;
}

ShadowBlock shadow_remove_tail(uintptr_t address)
{
    HeapPage *page = shadow_page(shadow_leaf(address), address);
    ShadowBlock block = {page->tail_bytes, page->tail_site};
    page->tail_bytes = 0;
    stamp(shadow_span(address), page, 1, 0);
    block.size_bytes += remove_heads(address + block.size_bytes);
    return block;
}
