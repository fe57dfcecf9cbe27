#include "server/forward/events.h"

#include <string.h>

#include "lib/base/compare.h"
#include "lib/clickhouse/binary.h"

/* A block has few enough rows to stay in the cache while each column is picked from them. */
#define BLOCK_ROWS 8192

typedef struct {
    uint64_t copy;
    size_t first;
    size_t count;
} Span;

struct EventRows {
    GArray *rows;  /* EventRow */
    GArray *spans; /* Span */
    GString *block;
    size_t column_count; /* The table has this many of `columns`, from the first on. */
};

#define COLUMN(field)                                                                              \
    {                                                                                              \
#field, offsetof(EventRow, field), sizeof(((EventRow *)NULL)->field)                       \
    }

static const struct {
    const char *name;
    size_t offset;
    size_t size_bytes;
} columns[] = {
    COLUMN(number), COLUMN(time_ns),    COLUMN(site),   COLUMN(address),
    COLUMN(ip),     COLUMN(latency_ns), COLUMN(pid),    COLUMN(tid),
    COLUMN(pages),  COLUMN(kind),       COLUMN(access), COLUMN(count),
};

EventRows *event_rows_new(gboolean has_counts)
{
    EventRows *rows = g_new(EventRows, 1);
    *rows = (EventRows){g_array_new(FALSE, FALSE, sizeof(EventRow)),
                        g_array_new(FALSE, FALSE, sizeof(Span)), g_string_new(NULL),
                        G_N_ELEMENTS(columns) - !has_counts};
    return rows;
}

void event_rows_free(EventRows *rows)
{
    g_array_unref(rows->rows);
    g_array_unref(rows->spans);
    g_string_free(rows->block, TRUE);
    g_free(rows);
}

void event_rows_clear(EventRows *rows)
{
    g_array_set_size(rows->rows, 0);
    g_array_set_size(rows->spans, 0);
}

void event_rows_begin_run(EventRows *rows, uint64_t copy)
{
    g_array_append_val(rows->spans, ((Span){copy, rows->rows->len, 0}));
}

EventRow *event_rows_add(EventRows *rows)
{
    g_array_index(rows->spans, Span, rows->spans->len - 1).count++;
    g_array_set_size(rows->rows, rows->rows->len + 1);
    return &g_array_index(rows->rows, EventRow, rows->rows->len - 1);
}

size_t event_rows_count(const EventRows *rows)
{
    return rows->rows->len;
}

static int compare_spans(const void *one, const void *other)
{
    const Span *a = one;
    const Span *b = other;
    return PG_COMPARE(a->copy, b->copy);
}

static inline void gather_of(char *to, const char *from, size_t stride, size_t count,
                             size_t size_bytes)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size_bytes, from + i * stride, size_bytes);
}

/* Appends values that lie `stride` apart. With a constant size, each copy is one instruction. */
static void gather(GString *block, const void *from, size_t stride, size_t count, size_t size_bytes)
{
    char *to = g_string_set_size(block, block->len + count * size_bytes)->str;
    to += block->len - count * size_bytes;
    if (size_bytes == 8)
        gather_of(to, from, stride, count, 8);
    else if (size_bytes == 4)
        gather_of(to, from, stride, count, 4);
    else if (size_bytes == 2)
        gather_of(to, from, stride, count, 2);
    else
        gather_of(to, from, stride, count, 1);
}

static void begin_column(GString *block, const char *name, const char *type)
{
    pg_binary_put_text(block, name);
    pg_binary_put_text(block, type);
}

static void put_block(GString *block, size_t column_count, uint64_t copy, const EventRow *rows,
                      size_t count, uint16_t day, uint64_t insert_id)
{
    static const char *const types[] = {
        [1] = "UInt8", [2] = "UInt16", [4] = "UInt32", [8] = "UInt64"};
    pg_binary_put_length(block, 3 + column_count);
    pg_binary_put_length(block, count);
    begin_column(block, "day", "Date");
    gather(block, &day, 0, count, sizeof day);
    begin_column(block, "insert_id", "UInt64");
    gather(block, &insert_id, 0, count, sizeof insert_id);
    begin_column(block, "copy", "UInt64");
    gather(block, &copy, 0, count, sizeof copy);
    for (size_t i = 0; i < column_count; i++) {
        begin_column(block, columns[i].name, types[columns[i].size_bytes]);
        gather(block, (const char *)rows + columns[i].offset, sizeof *rows, count,
               columns[i].size_bytes);
    }
}

const GString *event_rows_encode(EventRows *rows, uint16_t day, uint64_t insert_id)
{
    /*
     * The blocks are sent in the table's order, which saves the server from sorting. The server
     * joins them again.
     */
    g_array_sort(rows->spans, compare_spans);
    g_string_truncate(rows->block, 0);
    for (guint i = 0; i < rows->spans->len; i++) {
        const Span *span = &g_array_index(rows->spans, Span, i);
        for (size_t done = 0; done < span->count; done += BLOCK_ROWS)
            put_block(rows->block, rows->column_count, span->copy,
                      &g_array_index(rows->rows, EventRow, span->first + done),
                      MIN(span->count - done, BLOCK_ROWS), day, insert_id);
    }
    return rows->block;
}
