#include "preload/heap/reading.h"

#define PAGE_CELL_BYTES (HEAP_PAGE_CELLS * sizeof(uint16_t))
#define VIEW_PAGES (HEAP_PART_BYTES / PAGE_CELL_BYTES)
/* Looking at this many unchanged pages costs the probe less than a second system call. */
#define BRIDGED_PAGES 8
#define COUNTED_SITES 32
#define WORD_CELLS (sizeof(uint64_t) / sizeof(uint16_t))
#define WORD_STARTS (HEAP_CELL_START * UINT64_C(0x0001000100010001))

/* The live bytes of one page. Sites beyond the first COUNTED_SITES add only to the total. */
typedef struct {
    uint32_t total_bytes;
    uint32_t count;
    struct {
        uint32_t site;
        uint32_t bytes;
    } shares[COUNTED_SITES];
} Tally;

typedef struct {
    HeapReading *reading;
    uint64_t leaf;
    const HeapPage *pages;
    uint32_t since_epoch;
    /* Each plane's latest view holds the cells of the pages from `first` up to `end`. */
    struct {
        const uint16_t *cells;
        size_t first;
        size_t end;
    } views[HEAP_PLANES];
} SpanReading;

static inline void tally_add(Tally *tally, uint32_t site, uint32_t bytes)
{
    if (!bytes)
        return;
    tally->total_bytes += bytes;
    uint32_t i = 0;
    while (i < tally->count && tally->shares[i].site != site)
        i++;
    if (i < tally->count) {
        tally->shares[i].bytes += bytes;
    } else if (i < COUNTED_SITES) {
        tally->shares[i].site = site;
        tally->shares[i].bytes = bytes;
        tally->count++;
    }
}

static void tally_cells(Tally *tally, const uint16_t *cells)
{
    for (size_t first = 0; first < HEAP_PAGE_CELLS; first += WORD_CELLS) {
        uint64_t word;
        __builtin_memcpy(&word, cells + first, sizeof word);
        for (uint64_t starts = word & WORD_STARTS; starts; starts &= starts - 1) {
            size_t index = first + __builtin_ctzll(starts) / 16;
            uint32_t site;
            uint32_t bytes = heap_cell_read(cells + index, HEAP_PAGE_CELLS - index, &site);
            tally_add(tally, site, bytes);
        }
    }
}

static bool needs_cells(const SpanReading *span, size_t index, unsigned plane)
{
    const HeapPage *page = &span->pages[index];
    return page->stamp >= span->since_epoch && page->stamp >> plane & 1 &&
           page->head_bytes + page->tail_bytes < (int)HEAP_PAGE_BYTES;
}

static const uint16_t *view_cells(SpanReading *span, size_t index, unsigned plane)
{
    __typeof__(*span->views) *view = &span->views[plane];
    if (index >= view->end) {
        view->first = index;
        view->end = index + 1;
        for (size_t i = index + 1;
             i < HEAP_SPAN_PAGES && i < index + VIEW_PAGES && i <= view->end + BRIDGED_PAGES; i++)
            if (needs_cells(span, i, plane))
                view->end = i + 1;
        view->cells = span->reading->view(span->reading->data, HEAP_PART_CELLS + plane,
                                          span->leaf + offsetof(HeapLeaf, cells) +
                                              (plane * HEAP_SPAN_PAGES + index) * PAGE_CELL_BYTES,
                                          (view->end - index) * PAGE_CELL_BYTES);
    }
    return view->cells ? view->cells + (index - view->first) * HEAP_PAGE_CELLS : NULL;
}

/* Sets the site and the live bytes of `row`. Returns false if a view has failed. */
static bool sum_page(SpanReading *span, size_t index, HeapRow *row)
{
    Tally tally;
    tally.total_bytes = tally.count = 0;
    const HeapPage *page = &span->pages[index];
    tally_add(&tally, page->head_site, page->head_bytes);
    tally_add(&tally, page->tail_site, page->tail_bytes);
    for (unsigned plane = 0; plane < HEAP_PLANES; plane++) {
        if (!needs_cells(span, index, plane))
            continue;
        const uint16_t *cells = view_cells(span, index, plane);
        if (!cells)
            return false;
        tally_cells(&tally, cells);
    }
    row->live_bytes = tally.total_bytes < HEAP_PAGE_BYTES ? tally.total_bytes : HEAP_PAGE_BYTES;
    for (uint32_t i = 0, most_bytes = 0; i < tally.count; i++) {
        if (tally.shares[i].bytes > most_bytes) {
            most_bytes = tally.shares[i].bytes;
            row->site = tally.shares[i].site;
        }
    }
    return true;
}

static bool read_span(HeapReading *reading, HeapSpan span, uint64_t address)
{
    bool is_all_changed = span.whole_stamp >= reading->since_epoch;
    if (span.whole_site_plus_1 || (is_all_changed && !span.leaf_place)) {
        HeapRow whole = {address, span.whole_site_plus_1 ? span.whole_site_plus_1 - 1 : 0,
                         HEAP_SPAN_PAGES, span.whole_site_plus_1 ? HEAP_PAGE_BYTES : 0};
        reading->add_row(reading->data, &whole);
        return true;
    }
    if (!span.leaf_place)
        return true;
    SpanReading leaf = {.reading = reading,
                        .leaf = heap_place_address(span.leaf_place),
                        .since_epoch = is_all_changed ? 0 : reading->since_epoch};
    leaf.pages = reading->view(reading->data, HEAP_PART_PAGES, leaf.leaf,
                               HEAP_SPAN_PAGES * sizeof(HeapPage));
    if (!leaf.pages)
        return false;
    HeapRow run = {0};
    for (size_t i = 0; i < HEAP_SPAN_PAGES; i++) {
        if (leaf.pages[i].stamp < leaf.since_epoch)
            continue;
        HeapRow row = {.address = address + i * HEAP_PAGE_BYTES, .page_count = 1};
        if (!sum_page(&leaf, i, &row))
            return false;
        if (row.address == run.address + run.page_count * HEAP_PAGE_BYTES &&
            row.live_bytes == run.live_bytes && row.site == run.site) {
            run.page_count++;
            continue;
        }
        if (run.page_count)
            reading->add_row(reading->data, &run);
        run = row;
    }
    if (run.page_count)
        reading->add_row(reading->data, &run);
    return true;
}

bool heap_reading_go_on(HeapReading *reading)
{
    while (reading->zone_place) {
        const HeapZone *zone = reading->view(reading->data, HEAP_PART_ZONE,
                                             heap_place_address(reading->zone_place), sizeof *zone);
        if (!zone)
            return false;
        while (reading->span_index < HEAP_ZONE_SPANS) {
            uint32_t index = reading->span_index++;
            if (zone->spans[index].stamp < reading->since_epoch)
                continue;
            if (!read_span(reading, zone->spans[index], zone->address + index * HEAP_SPAN_BYTES))
                return false;
            if (reading->should_pause && reading->should_pause(reading->data))
                return true;
        }
        reading->zone_place = zone->next_place;
        reading->span_index = 0;
        if (reading->should_pause && reading->should_pause(reading->data))
            return true;
    }
    return true;
}
