#include "lib/analysis/order/layout.h"

#include "lib/base/compare.h"

/*
 * What BOLT adds to the bytes that ran, on average, as measured on x86-64. A branch to a block that
 * is now far away takes its long form, and each function is aligned.
 */
#define BOLT_BYTES_PER_SPAN 5
#define BOLT_BYTES_PER_FUNCTION 2

typedef struct {
    uint64_t address;
    uint64_t size_bytes;
    uint64_t new_address;
} Move;

struct PgLayout {
    GArray *moves; /* Move, by address. Bytes that lie in no move stay where they are. */
};

static int compare_moves(const void *left, const void *right)
{
    const Move *a = left;
    const Move *b = right;
    return PG_COMPARE(a->address, b->address);
}

/*
 * Returns the index of the first element that ends after `address`. The elements may be Move or
 * PgSpan, since both begin with an address and a size.
 */
static guint search(const GArray *array, uint64_t address)
{
    size_t stride = g_array_get_element_size((GArray *)array) / sizeof(uint64_t);
    const uint64_t *fields = (const uint64_t *)array->data;
    return PG_FIRST_WHERE(i, array->len, fields[i * stride] + fields[i * stride + 1] > address);
}

/* Returns the span from the start of an area's first orderable section to the end of its last. */
static PgSpan find_extent(const PgPieces *pieces, PgArea area)
{
    PgSpan extent = {0};
    for (guint i = 0; i < pieces->sections->len; i++) {
        const PgSection *section = &g_array_index(pieces->sections, PgSection, i);
        if (section->area != area || !section->orderable)
            continue;
        if (!extent.size_bytes)
            extent.address = section->address;
        extent.size_bytes = section->address + section->size_bytes - extent.address;
    }
    return extent;
}

static void predict_link(GArray *moves, const PgLinkOrder *order, PgArea area)
{
    const GArray *moved = order->moved[area];
    uint64_t moved_bytes = 0;
    for (guint i = 0; i < moved->len; i++) {
        const PgPiece *piece = pg_piece(order->pieces, g_array_index(moved, uint32_t, i));
        g_array_append_vals(moves, &(Move){piece->address, piece->padded_bytes, moved_bytes}, 1);
        moved_bytes += piece->padded_bytes;
    }
    g_array_sort(moves, compare_moves);

    /* The ordered pieces go to one end, and the rest closes up. */
    PgSpan extent = find_extent(order->pieces, area);
    uint64_t end = extent.address + extent.size_bytes;
    gboolean last = pg_order_goes_last(order->linker, area);
    Move rest = {extent.address, 0, extent.address + (last ? 0 : moved_bytes)};
    for (guint i = 0; i <= moved->len; i++) {
        uint64_t next = end;
        rest.size_bytes = end - rest.address;
        if (i < moved->len) {
            Move *move = &g_array_index(moves, Move, i);
            move->new_address += last ? end - moved_bytes : extent.address;
            rest.size_bytes = move->address - rest.address;
            next = move->address + move->size_bytes;
        }
        if (rest.size_bytes)
            g_array_append_val(moves, rest);
        rest = (Move){next, 0, rest.new_address + rest.size_bytes};
    }
}

/* BOLT copies what ran to a new segment. */
static void predict_bolt(GArray *moves, const PgLinkOrder *order)
{
    g_autoptr(GArray) hot = g_array_new(FALSE, FALSE, sizeof(PgSpan));
    for (guint i = 0; i < order->usages->len; i++) {
        g_autoptr(GArray) spans = pg_used_file_spans(order->usages->pdata[i], order->pieces);
        g_array_append_vals(hot, spans->data, spans->len);
    }
    pg_spans_merge(hot);

    PgSpan extent = find_extent(order->pieces, PG_AREA_TEXT);
    uint64_t cursor =
        ((extent.address + extent.size_bytes) / PG_LAYOUT_PAGE_BYTES + 2) * PG_LAYOUT_PAGE_BYTES;
    const GArray *moved = order->moved[PG_AREA_TEXT];
    for (guint i = 0; i < moved->len; i++) {
        const PgPiece *piece = pg_piece(order->pieces, g_array_index(moved, uint32_t, i));
        uint64_t end = piece->address + piece->size_bytes;
        cursor += BOLT_BYTES_PER_FUNCTION;
        if (order->only_starts) {
            g_array_append_vals(moves, &(Move){piece->address, piece->size_bytes, cursor}, 1);
            cursor += piece->size_bytes;
            continue;
        }
        for (guint k = search(hot, piece->address); k < hot->len; k++) {
            const PgSpan *span = &g_array_index(hot, PgSpan, k);
            if (span->address >= end)
                break;
            uint64_t start = MAX(span->address, piece->address);
            uint64_t size_bytes = MIN(span->address + span->size_bytes, end) - start;
            g_array_append_vals(moves, &(Move){start, size_bytes, cursor}, 1);
            cursor += size_bytes + BOLT_BYTES_PER_SPAN;
        }
    }
}

PgLayout *pg_layout_predict(const PgLinkOrder *order, PgArea area)
{
    PgLayout *layout = g_new(PgLayout, 1);
    layout->moves = g_array_new(FALSE, FALSE, sizeof(Move));
    if (order->linker != PG_LINKER_BOLT)
        predict_link(layout->moves, order, area);
    else if (area == PG_AREA_TEXT)
        predict_bolt(layout->moves, order);
    g_array_sort(layout->moves, compare_moves);
    return layout;
}

void pg_layout_free(PgLayout *layout)
{
    g_array_unref(layout->moves);
    g_free(layout);
}

static void add_moved(GArray *placed, const PgLayout *layout, uint64_t start, uint64_t end)
{
    for (guint i = layout ? search(layout->moves, start) : 0; start < end;) {
        const Move *move =
            layout && i < layout->moves->len ? &g_array_index(layout->moves, Move, i) : NULL;
        PgSpan span = {start, (move ? MIN(end, move->address) : end) - start};
        if (move && move->address <= start) {
            span.address = move->new_address + (start - move->address);
            span.size_bytes = MIN(end, move->address + move->size_bytes) - start;
            i++;
        }
        g_array_append_val(placed, span);
        start += span.size_bytes;
    }
}

static GArray *count_by_page(GArray *spans)
{
    pg_spans_merge(spans);
    GArray *pages = g_array_new(FALSE, FALSE, sizeof(PgUsedPage));
    for (guint i = 0; i < spans->len; i++) {
        for (PgSpan left = g_array_index(spans, PgSpan, i); left.size_bytes;) {
            PgUsedPage page = {left.address / PG_LAYOUT_PAGE_BYTES, 0};
            if (!pages->len || g_array_index(pages, PgUsedPage, pages->len - 1).index != page.index)
                g_array_append_val(pages, page);
            uint64_t length =
                MIN(left.size_bytes, PG_LAYOUT_PAGE_BYTES - left.address % PG_LAYOUT_PAGE_BYTES);
            g_array_index(pages, PgUsedPage, pages->len - 1).used_bytes += length;
            left = (PgSpan){left.address + length, left.size_bytes - length};
        }
    }
    return pages;
}

GArray *pg_layout_pages(const PgLayout *layout, const PgPieces *pieces, PgArea area,
                        const GArray *spans)
{
    g_autoptr(GArray) placed = g_array_new(FALSE, FALSE, sizeof(PgSpan));
    for (guint i = 0; i < pieces->sections->len; i++) {
        const PgSection *section = &g_array_index(pieces->sections, PgSection, i);
        uint64_t end = section->address + section->size_bytes;
        for (guint k = search(spans, section->address); section->area == area && k < spans->len;
             k++) {
            const PgSpan *span = &g_array_index(spans, PgSpan, k);
            if (span->address >= end)
                break;
            add_moved(placed, layout, MAX(span->address, section->address),
                      MIN(span->address + span->size_bytes, end));
        }
    }
    return count_by_page(placed);
}

uint64_t pg_pages_used_bytes(const GArray *pages)
{
    uint64_t used_bytes = 0;
    for (guint i = 0; i < pages->len; i++)
        used_bytes += g_array_index(pages, PgUsedPage, i).used_bytes;
    return used_bytes;
}

uint64_t pg_layout_relocated_pages(const PgPieces *pieces, PgArea area)
{
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(PgSpan));
    for (guint i = 0; i < pieces->relocated->len; i++)
        g_array_append_vals(spans, &(PgSpan){g_array_index(pieces->relocated, uint64_t, i), 1}, 1);
    g_autoptr(GArray) pages = pg_layout_pages(NULL, pieces, area, spans);
    return pages->len;
}
