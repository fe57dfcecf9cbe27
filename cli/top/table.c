#include "cli/top/table.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/compare.h"

#define MAX_PAGE_ROWS 10000 /* A machine that swaps has millions of pages to list. */
#define ROOMY_WIDTH 110

typedef struct {
    const PgRow *row;
    uint64_t rate;
} Rated;

void cli_top_table_clear(CliTopTable *table)
{
    g_clear_pointer(&table->rows, pg_rows_free);
    g_clear_pointer(&table->rated, g_array_unref);
    g_clear_pointer(&table->counts, g_hash_table_unref);
}

static uint64_t events_of(const PgRow *row)
{
    return pg_counts_page_ins(&row->counts) ?: pg_counts_refaults(&row->counts);
}

/*
 * Returns a row's key as a new string. Two builds at one path would have the same key, so they are
 * told apart by their order.
 */
static char *key_of(const PgRow *row, GHashTable *taken)
{
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%u %" PRIx64 " %s\n%s", row->space, row->address,
                    row->name && !row->space ? row->name : "", row->file ? row->file : "");
    while (g_hash_table_contains(taken, key->str))
        g_string_append_c(key, '\n');
    return g_string_free(key, FALSE);
}

void cli_top_table_update(CliTopTable *table, const PgModel *model, PgSummary *summary,
                          const PgSummaryView *view, gboolean is_live)
{
    g_autoptr(GHashTable) before = g_steal_pointer(&table->counts);
    cli_top_table_clear(table);
    gint64 now_us = g_get_monotonic_time();
    double elapsed_s = (double)MAX(now_us - table->taken_us, 1) / G_USEC_PER_SEC;
    /* A counted run comes in few batches, so the time of their arrival says little. */
    if (pg_run_is_counted(model->header))
        elapsed_s = (double)MAX(model->time_ns - table->run_time_ns, PG_COUNT_PERIOD_NS) / 1e9;
    table->run_time_ns = model->time_ns;
    table->has_rates = before && is_live && view == table->view && view->view != PG_VIEW_REFAULT;
    table->view = view;
    table->taken_us = now_us;
    PgQuery query = {.view = view->view};
    if (view->view == PG_VIEW_REFAULT)
        query = (PgQuery){view->view, PG_ORDER_REFAULTS, .max_rows = MAX_PAGE_ROWS};
    table->rows = pg_summary_rows(summary, &query);
    table->rated = g_array_new(FALSE, FALSE, sizeof(Rated));
    if (is_live)
        table->counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < table->rows->rows->len; i++) {
        Rated rated = {&g_array_index(table->rows->rows, PgRow, i), 0};
        uint64_t events = events_of(rated.row);
        char *key = is_live ? key_of(rated.row, table->counts) : NULL;
        if (table->has_rates) {
            uint64_t earlier = MIN(GPOINTER_TO_SIZE(g_hash_table_lookup(before, key)), events);
            uint64_t rate = (uint64_t)((double)(events - earlier) / elapsed_s + 0.5);
            rated.rate = MAX(rate, events > earlier);
        }
        if (key)
            g_hash_table_insert(table->counts, key, GSIZE_TO_POINTER(events));
        g_array_append_val(table->rated, rated);
    }
}

static uint64_t weight(const Rated *rated, CliSort sort)
{
    return sort == CLI_SORT_RATE       ? rated->rate
           : sort == CLI_SORT_TIME     ? rated->row->counts.latency_ns
           : sort == CLI_SORT_REFAULTS ? pg_counts_refaults(&rated->row->counts)
                                       : 0; /* The summary's own order is by total. */
}

static int compare(const void *left, const void *right, void *sort)
{
    const Rated *a = left;
    const Rated *b = right;
    uint64_t weight_a = weight(a, *(CliSort *)sort);
    uint64_t weight_b = weight(b, *(CliSort *)sort);
    if (weight_a != weight_b)
        return weight_a > weight_b ? -1 : 1;
    return PG_COMPARE(a->row, b->row);
}

void cli_top_table_put(PgDocument *document, CliTopTable *table, const PgModel *model, CliSort sort,
                       size_t first, size_t count, size_t width)
{
    static const char *const luxuries[] = {"max_latency_ns", "cache_fill_bytes", "end", NULL};
    g_array_sort_with_data(table->rated, compare, &sort);
    PgViewWriter writer = {document, model, &table->rows->total, TRUE};
    PG_PUT_TABLE (document, .indent = 1, .omitted = width < ROOMY_WIDTH ? luxuries : NULL) {
        for (size_t i = first; i < MIN(table->rated->len, first + count); i++) {
            const Rated *rated = &g_array_index(table->rated, Rated, i);
            pg_put_row(document);
            pg_put(document, NULL, "Now/s", pg_if(table->has_rates, pg_count(rated->rate)));
            table->view->put_cells(&writer, rated->row);
        }
    }
}
