#include "lib/analysis/summary/line_counts.h"

#include "lib/base/compare.h"

static void *start(const PgPass *pass)
{
    pg_names_use_debug_files(pass->names);
    PgLineCounts *lines = g_new(PgLineCounts, 1);
    *lines = (PgLineCounts){g_ptr_array_new_with_free_func(g_free), pass->names,
                            g_hash_table_new(NULL, NULL)};
    return lines;
}

static void observe(void *data, const PgStep *step)
{
    PgLineCounts *lines = data;
    if (!step->process || !step->weight || !pg_kind_is(step->item->kind, PG_IS_PAGE_IN))
        return;
    uint64_t ip = step->item->event.ip;
    const PgStackFrame *frame =
        pg_names_source_frame(lines->names, pg_process_mapping(step->process, ip), ip);
    PgLineCount *row = g_hash_table_lookup(lines->by_frame, frame);
    if (!row) {
        row = g_memdup2(&(PgLineCount){.frame = frame}, sizeof *row);
        g_ptr_array_add(lines->rows, row);
        g_hash_table_insert(lines->by_frame, (void *)frame, row);
    }
    pg_counts_add_event(&row->counts, step->item, step->weight);
}

/* Ties go by name and place, since the order of first events differs from run to run. */
static int compare_rows(const void *left, const void *right)
{
    const PgLineCount *a = *(PgLineCount *const *)left;
    const PgLineCount *b = *(PgLineCount *const *)right;
    int sign = PG_COMPARE(pg_counts_page_ins(&b->counts), pg_counts_page_ins(&a->counts));
    const PgStackFrame *x = a->frame;
    const PgStackFrame *y = b->frame;
    for (; !sign && x && y; x = x->inlined_in, y = y->inlined_in) {
        sign = g_strcmp0(x->file, y->file) ?: g_strcmp0(x->source, y->source);
        sign = sign ?: PG_COMPARE(x->line, y->line) ?: g_strcmp0(x->function, y->function);
    }
    return sign ?: PG_COMPARE(x != NULL, y != NULL);
}

static void finish(void *lines)
{
    g_ptr_array_sort(((PgLineCounts *)lines)->rows, compare_rows);
}

static void free_lines(void *data)
{
    PgLineCounts *lines = data;
    g_hash_table_unref(lines->by_frame);
    g_ptr_array_unref(lines->rows);
    g_free(lines);
}

const PgAnalysis pg_line_counts_analysis = {.needs = PG_FACTS_OF_PAGES,
                                            .start = start,
                                            .observe = observe,
                                            .finish = finish,
                                            .free = free_lines};
