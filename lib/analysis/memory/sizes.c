#include "lib/analysis/memory/sizes.h"

typedef struct {
    PgResidency residency;
    GHashTable *counted; /* This has the bytes that each process adds to the sum, by PgProcess. */
} Sizes;

static void *start(const PgPass *pass)
{
    Sizes *sizes = g_new0(Sizes, 1);
    sizes->residency.pass = pass;
    sizes->counted = g_hash_table_new(NULL, NULL);
    return sizes;
}

static void free_sizes(void *sizes)
{
    g_hash_table_unref(((Sizes *)sizes)->counted);
    g_free(sizes);
}

static void recount(void *data, void *result)
{
    const PgProcess *process = data;
    Sizes *sizes = result;
    PgResidency *residency = &sizes->residency;
    gboolean counts = !process->ended && pg_filter_takes_process(residency->pass->filter, process);
    uint64_t size_bytes = counts ? process->resident_bytes : 0;
    residency->now.resident_bytes +=
        size_bytes - GPOINTER_TO_SIZE(g_hash_table_lookup(sizes->counted, process));
    if (size_bytes)
        g_hash_table_insert(sizes->counted, data, GSIZE_TO_POINTER(size_bytes));
    else
        g_hash_table_remove(sizes->counted, process);
}

static void take_instant(PgResidency *residency, uint64_t time_ns)
{
    residency->now.time_ns = time_ns;
    if (residency->now.resident_bytes > residency->peak.resident_bytes)
        residency->peak = residency->now;
    if (residency->now.resident_bytes)
        residency->end = residency->now;
}

static void observe(void *data, const PgStep *step)
{
    PgResidency *residency = data;
    const PgPass *pass = residency->pass;
    /* A checkpoint brings processes that no step has told of. */
    if (!residency->is_primed)
        g_ptr_array_foreach(step->model->processes, recount, data);
    residency->is_primed = TRUE;
    /* What was there when the span began counts, even if nothing at all happened within it. */
    if (pass->span_count > residency->span_count)
        take_instant(residency, MAX(pass->begin_ns, step->model->previous_time_ns));
    residency->span_count = pass->span_count;
    if (step->process && step->item->kind == PG_KIND(NOTE))
        recount((void *)step->process, data);
    /* The processes' sizes at one moment come in a row, so a sum amid them mixes two moments. */
    gboolean is_amid_sizes = step->next && pg_item_note(step->item, PG_NOTE(SIZE)) &&
                             pg_item_note(step->next, PG_NOTE(SIZE)) &&
                             step->next->time_ns == step->item->time_ns &&
                             step->next->space != step->item->space;
    if (!(step->left_out & PG_OTHER_TIME) && !is_amid_sizes)
        take_instant(residency, step->model->time_ns);
}

const PgAnalysis pg_sizes_analysis = {
    .needs = PG_FACT(COUNTED), .start = start, .observe = observe, .free = free_sizes};
