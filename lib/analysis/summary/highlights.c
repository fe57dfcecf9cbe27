/* Chooses the rows of a view that a short report shows. */
#include "lib/analysis/summary/gather.h"
#include "lib/analysis/summary/tallies.h"
#include "lib/base/compare.h"

/*
 * A process is short-lived if it ended within this time, or within this share of the run. One that
 * lasted for half of the run never is, nor is one that had its pages before the run began.
 */
#define SHORT_LIFE_NS UINT64_C(1000000000)
#define SHORT_LIFE_SHARE 0.1

/* A figure rounds to nothing if it is less than this share of the largest of its kind. */
#define TRIFLE_SHARE 0.01

enum {
    PAGE_INS,
    LATENCY_NS,
    /* The remaining figures count pages or faults, as PAGE_INS does. */
    MAJOR_FAULTS,
    REFAULTS,
    EVICTIONS,
    PAGES,
    CACHED_PAGES,
    FIGURE_COUNT
};

typedef struct {
    double figures[FIGURE_COUNT];
} Figures;

static gboolean is_short_lived(const PgModel *model, const PgProcess *process)
{
    uint64_t life_ns = process->end_time_ns - MIN(process->start_time_ns, process->end_time_ns);
    uint64_t run_ns =
        pg_model_end_ns(model) - MIN(model->header->start_time_ns, pg_model_end_ns(model));
    return process->ended && !process->totals[PG_KIND(RESIDENT)] &&
           pg_run_holds(model->header, PG_FACT(TIMES)) && life_ns < run_ns / 2 &&
           (life_ns < SHORT_LIFE_NS || (double)life_ns < SHORT_LIFE_SHARE * (double)run_ns);
}

/* Returns a new key for a shared row. A process that was killed must not hide among the others. */
static char *key_of(const PgProcess *process, const char *name)
{
    gboolean has_chosen_end = process->ending == PAGEIN__ENDING__ENDING_EXIT ||
                              process->ending == PAGEIN__ENDING__ENDING_EXEC;
    g_autofree char *end = has_chosen_end ? NULL : pg_process_describe_end(process);
    return g_strconcat(end ?: "", "/", name, NULL);
}

static void join(const PgModel *model, PgRow *shared, const PgRow *row)
{
    const PgProcess *first = pg_model_process(model, shared->space);
    const PgProcess *process = pg_model_process(model, row->space);
    pg_row_add(shared, row);
    shared->has_mixed_ends |= first->ending != process->ending || first->status != process->status;
}

/* A process that runs a program of the same name again has two spaces, but counts once. */
static void share_rows(const PgPass *pass, PgRows *result)
{
    const PgModel *model = pass->model;
    uint64_t begin_ns;
    uint64_t end_ns;
    pg_pass_span(pass, &begin_ns, &end_ns);
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) by_space = g_hash_table_new(NULL, NULL);
    PgRow *rows = (PgRow *)result->rows->data;
    guint count = 0;
    for (guint i = 0; i < result->rows->len; i++) {
        PgRow row = rows[i];
        const PgProcess *process = pg_model_process(model, row.space);
        /* A process that lived outside the filter's span must not add to a shared row's count. */
        gboolean is_outside =
            process->start_time_ns > end_ns || (process->ended && process->end_time_ns < begin_ns);
        if (!row.name || is_outside || !is_short_lived(model, process)) {
            rows[count++] = row;
            continue;
        }
        g_autofree char *key = key_of(process, row.name);
        PgRow *shared = g_hash_table_lookup(by_name, key);
        if (shared) {
            join(model, shared, &row);
        } else {
            *(shared = &rows[count++]) = row;
            g_hash_table_insert(by_name, g_steal_pointer(&key), shared);
        }
        shared->process_count +=
            process->origin != PAGEIN__ORIGIN__ORIGIN_EXEC ||
            g_hash_table_lookup(by_space, GUINT_TO_POINTER(process->parent_space)) != shared;
        g_hash_table_insert(by_space, GUINT_TO_POINTER(row.space), shared);
    }
    g_array_set_size(result->rows, result->row_count = count);
}

static Figures figures_of(const PgRow *row)
{
    const PgCounts *counts = &row->counts;
    return (Figures){{
        [PAGE_INS] = (double)pg_counts_page_ins(counts),
        [LATENCY_NS] = (double)counts->latency_ns,
        [MAJOR_FAULTS] = (double)counts->major_faults,
        [REFAULTS] = (double)pg_counts_refaults(counts),
        [EVICTIONS] = (double)(counts->swap_outs + counts->cache_evictions),
        /* One fault on a huge page brings in many pages. */
        [PAGES] = (double)MAX(row->pages, row->cause ? counts->fault_pages : 0),
        [CACHED_PAGES] = (double)row->cached_pages,
    }};
}

/* Returns the largest share that any of a row's figures has of the largest of its kind. */
static double importance_of(const PgRow *row, const Figures *largest)
{
    Figures own = figures_of(row);
    double importance = 0;
    for (int i = 0; i < FIGURE_COUNT; i++)
        importance = MAX(importance, own.figures[i] / MAX(largest->figures[i], 1));
    return importance;
}

static int compare_importance(const void *left, const void *right, void *largest)
{
    return PG_COMPARE(importance_of(right, largest), importance_of(left, largest));
}

static void keep_important(PgRows *result, size_t max_rows)
{
    GArray *rows = result->rows;
    Figures largest = {0};
    for (guint n = 0; n < rows->len; n++) {
        Figures own = figures_of(&g_array_index(rows, PgRow, n));
        for (int i = 0; i < FIGURE_COUNT; i++)
            largest.figures[i] = MAX(largest.figures[i], own.figures[i]);
    }
    /* Where major faults are rare, for example, one of them does not make a row large. */
    for (int i = MAJOR_FAULTS; i < FIGURE_COUNT; i++)
        largest.figures[i] = MAX(largest.figures[i], TRIFLE_SHARE * largest.figures[PAGE_INS]);
    g_array_sort_with_data(rows, compare_importance, &largest);
    guint count = rows->len;
    double least = count ? TRIFLE_SHARE * importance_of((PgRow *)rows->data, &largest) : 0;
    while (count && importance_of(&g_array_index(rows, PgRow, count - 1), &largest) < least)
        count--;
    result->trifle_count = rows->len - count;
    g_array_set_size(rows, MIN(count, max_rows));
}

PgRows *pg_summary_highlights(PgSummary *summary, const PgQuery *query)
{
    /* These two views may have millions of rows, so only the first in their order are weighed. */
    gboolean is_vast = query->view == PG_VIEW_MAPPING || query->view == PG_VIEW_REFAULT;
    PgQuery all = *query;
    all.max_rows = is_vast ? query->max_rows : 0;
    if (query->view == PG_VIEW_PROCESS)
        all.order = PG_ORDER_PLACE;
    PgRows *result = pg_summary_rows(summary, &all);
    if (query->view == PG_VIEW_PROCESS)
        share_rows(summary->pass, result);
    keep_important(result, query->max_rows);
    if (is_vast)
        result->trifle_count = 0;
    pg_rows_sort(result, query->order);
    return result;
}
