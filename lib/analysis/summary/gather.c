#include "lib/analysis/summary/gather.h"

#include "lib/analysis/summary/tallies.h"
#include "lib/base/compare.h"

#define SLACK_ROWS 1024

void pg_row_add(PgRow *sum, const PgRow *row)
{
    sum->pages += row->pages;
    sum->filled_pages += row->filled_pages;
    sum->mapped_pages += row->mapped_pages;
    sum->code_pages += row->code_pages;
    sum->executed_bytes += row->executed_bytes;
    sum->instructions += row->instructions;
    sum->cached_pages += row->cached_pages;
    sum->peak_resident_bytes = MAX(sum->peak_resident_bytes, row->peak_resident_bytes);
    pg_counts_add(&sum->counts, &row->counts);
}

static uint64_t activity(const PgRow *row)
{
    uint64_t faults = row->counts.minor_faults + row->counts.major_faults;
    return faults ? faults : row->pages ? row->pages : row->counts.touches;
}

static uint64_t weight(const PgRow *row, PgOrder order)
{
    if (order == PG_ORDER_LATENCY)
        return row->counts.latency_ns;
    if (order == PG_ORDER_REFAULTS)
        return pg_counts_refaults(&row->counts);
    return activity(row);
}

/* Ties are broken by everything that tells rows apart, so that equal runs give equal reports. */
static int compare_rows(const void *left, const void *right, void *data)
{
    const PgRow *a = left;
    const PgRow *b = right;
    PgOrder order = *(const PgOrder *)data;
    int sign = 0;
    if (order != PG_ORDER_PLACE)
        sign =
            PG_COMPARE(weight(b, order), weight(a, order)) ?: PG_COMPARE(activity(b), activity(a));
    sign = sign ?: PG_COMPARE(a->space, b->space) ?: PG_COMPARE(a->address, b->address);
    sign = sign ?: g_strcmp0(a->file, b->file) ?: PG_COMPARE(a->offset, b->offset);
    sign = sign ?: g_strcmp0(a->name, b->name);
    for (uint32_t i = 1; !sign && i < MIN(a->depth, b->depth); i++) {
        sign = g_strcmp0(a->frames[i]->function, b->frames[i]->function);
        sign = sign ?: g_strcmp0(a->frames[i]->file, b->frames[i]->file);
        sign = sign ?: PG_COMPARE(a->frames[i]->line, b->frames[i]->line);
    }
    sign = sign ?: PG_COMPARE(a->depth, b->depth) ?: PG_COMPARE(a->stack_end, b->stack_end);
    /*
     * Rows that are sorted by place were added in the order of time, which the sort keeps. Other
     * rows were added in no fixed order, so their ties must be broken further.
     */
    if (sign || order == PG_ORDER_PLACE)
        return sign;
    sign = PG_COMPARE(b->pages, a->pages) ?: PG_COMPARE(b->mapped_pages, a->mapped_pages);
    sign = sign ?: PG_COMPARE(b->executed_bytes, a->executed_bytes);
    return sign ?: memcmp(&b->counts, &a->counts, sizeof a->counts);
}

void pg_rows_sort(PgRows *rows, PgOrder order)
{
    g_array_sort_with_data(rows->rows, compare_rows, &order);
}

static void keep_best(PgGather *gather)
{
    GArray *rows = gather->result->rows;
    pg_rows_sort(gather->result, gather->query->order);
    if (gather->query->max_rows && rows->len > gather->query->max_rows)
        g_array_set_size(rows, gather->query->max_rows);
}

void pg_gather_begin(PgGather *gather, PgSummary *summary, const PgQuery *query)
{
    *gather = (PgGather){summary, query, g_ptr_array_new(), g_new0(PgRows, 1)};
    gather->result->rows = g_array_new(FALSE, FALSE, sizeof(PgRow));
    gather->result->strings = g_string_chunk_new(1 << 12);
    gather->result->stacks = g_ptr_array_new_with_free_func(g_free);
    gather->result->frames = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    const PgProcess *only = pg_model_process(summary->model, query->space);
    if (only && pg_summary_has_process(summary, query->processes, only))
        g_ptr_array_add(gather->processes, pg_tally_process(summary, query->space));
    for (guint i = 0; !query->space && i < summary->model->processes->len; i++) {
        const PgProcess *process = g_ptr_array_index(summary->model->processes, i);
        if (pg_summary_has_process(summary, query->processes, process))
            g_ptr_array_add(gather->processes, pg_tally_process(summary, process->space));
    }
}

void pg_gather_add(PgGather *gather, const PgRow *row)
{
    PgRows *result = gather->result;
    size_t max_rows = gather->query->max_rows;
    pg_row_add(&result->total, row);
    /* After a cut, the last of the rows that were kept is the one to beat. */
    gboolean was_cut = result->row_count++ > result->rows->len;
    if (was_cut && compare_rows(row, &g_array_index(result->rows, PgRow, max_rows - 1),
                                (void *)&gather->query->order) > 0)
        return;
    g_array_append_vals(result->rows, row, 1);
    if (max_rows && result->rows->len > 2 * max_rows + SLACK_ROWS)
        keep_best(gather);
}

static const char *own(PgRows *result, const char *text)
{
    return text ? g_string_chunk_insert_const(result->strings, text) : NULL;
}

static const PgStackFrame *own_frame(PgRows *result, const PgStackFrame *frame)
{
    PgStackFrame *copy = g_hash_table_lookup(result->frames, frame);
    if (!copy) {
        copy = g_new(PgStackFrame, 1);
        *copy = (PgStackFrame){.function = own(result, frame->function),
                               .source = own(result, frame->source),
                               .line = frame->line,
                               .kind = frame->kind,
                               .file = own(result, frame->file),
                               .label = own(result, frame->label)};
        g_hash_table_insert(result->frames, (void *)frame, copy);
    }
    return copy;
}

PgRows *pg_gather_end(PgGather *gather)
{
    keep_best(gather);
    PgRows *result = gather->result;
    PgView view = gather->query->view;
    gboolean has_places = pg_run_is_counted(gather->summary->model->header) &&
                          (view == PG_VIEW_FILE || view == PG_VIEW_MAPPING ||
                           view == PG_VIEW_VARIABLE || view == PG_VIEW_SECTION);
    for (guint i = 0; i < result->rows->len; i++) {
        PgRow *row = &g_array_index(result->rows, PgRow, i);
        row->name = own(result, row->name);
        row->file = own(result, row->file);
        row->lacks_counted = has_places && g_strcmp0(row->file, PG_COUNTED_NAME) != 0;
        if (!row->depth)
            continue;
        const PgStackFrame **frames = g_new(const PgStackFrame *, row->depth);
        for (uint32_t n = 0; n < row->depth; n++)
            frames[n] = own_frame(result, row->frames[n]);
        row->frames = frames;
        g_ptr_array_add(result->stacks, frames);
    }
    g_ptr_array_unref(gather->processes);
    return result;
}

void pg_rows_free(PgRows *rows)
{
    g_array_unref(rows->rows);
    g_string_chunk_free(rows->strings);
    g_ptr_array_unref(rows->stacks);
    g_hash_table_unref(rows->frames);
    g_free(rows);
}
