/* Answers the questions that a summary is asked. */
#include "lib/analysis/summary/extents.h"
#include "lib/analysis/summary/tallies.h"

/* Returns a new, empty tally like `tally`. Its `cause_faults` belong to the rows. */
static PgLabelTally *new_sum(const PgGather *gather, const PgLabelTally *tally)
{
    PgLabelTally *sum = g_new0(PgLabelTally, 1);
    sum->label = tally->label;
    if (tally->cause_faults)
        g_ptr_array_add(gather->result->stacks,
                        sum->cause_faults = g_new0(uint64_t, PG_CAUSE_COUNT));
    return sum;
}

static void gather_labels(PgGather *gather)
{
    g_autoptr(GHashTable) sums = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    GHashTableIter iterator;
    PgLabelTally *tally;
    for (guint i = 0; i < gather->processes->len; i++) {
        const PgProcessTally *process = g_ptr_array_index(gather->processes, i);
        g_hash_table_iter_init(&iterator, process->labels);
        while (g_hash_table_iter_next(&iterator, NULL, (void **)&tally)) {
            if (tally->label->view != gather->query->view || pg_counts_are_empty(&tally->counts))
                continue;
            PgLabelTally *sum = g_hash_table_lookup(sums, tally->label);
            if (!sum)
                g_hash_table_insert(sums, (void *)tally->label, sum = new_sum(gather, tally));
            pg_counts_add(&sum->counts, &tally->counts);
            for (int cause = 0; tally->cause_faults && cause < PG_CAUSE_COUNT; cause++)
                sum->cause_faults[cause] += tally->cause_faults[cause];
        }
    }

    g_hash_table_iter_init(&iterator, sums);
    while (g_hash_table_iter_next(&iterator, NULL, (void **)&tally)) {
        const PgLabel *label = tally->label;
        gboolean is_cause = label->view == PG_VIEW_CAUSE;
        pg_gather_add(gather, &(PgRow){.name = label->name,
                                       .file = label->file,
                                       .counts = tally->counts,
                                       .cause = is_cause ? label->detail : 0,
                                       .stack_end = is_cause ? 0 : label->detail,
                                       .depth = label->depth,
                                       .frames = label->frames,
                                       .cause_faults = tally->cause_faults});
    }
}

static void gather_cgroups(PgGather *gather)
{
    if (pg_model_knows_cgroups(gather->summary->model))
        gather_labels(gather);
}

static void gather_refaults_of(PgGather *gather, const PgProcess *process,
                               const PgMappingTally *tally)
{
    size_t count;
    uint64_t page = 0;
    gboolean has_file = tally->mapping && tally->mapping->file;
    for (const PgRefault *run; (run = pg_table_next(tally->refaults, &page, UINT64_MAX, &count));
         page += count) {
        for (size_t i = 0; i < count; i++) {
            if (!run[i].function)
                continue;
            uint64_t offset = (page + i) << gather->summary->model->page_shift;
            pg_gather_add(gather, &(PgRow){.name = run[i].function->name,
                                           .file = tally->name,
                                           .space = process->space,
                                           .pid = process->pid,
                                           .address = tally->base + offset,
                                           .has_offset = has_file,
                                           .offset = has_file ? offset : 0,
                                           .pages = 1,
                                           .counts.swap_refaults = run[i].from_swap,
                                           .counts.cache_refaults = run[i].from_cache});
        }
    }
}

static void gather_refaults(PgGather *gather)
{
    for (guint i = 0; i < gather->processes->len; i++) {
        const PgProcessTally *process = g_ptr_array_index(gather->processes, i);
        GHashTableIter each;
        g_hash_table_iter_init(&each, process->mappings);
        for (const PgMappingTally *tally; g_hash_table_iter_next(&each, NULL, (void **)&tally);)
            if (tally->refaults)
                gather_refaults_of(gather, process->process, tally);
    }
}

PgRows *pg_summary_rows(PgSummary *summary, const PgQuery *query)
{
    static void (*const gatherers[PG_VIEW_COUNT])(PgGather *) = {
        [PG_VIEW_PROCESS] = pg_gather_processes, [PG_VIEW_FILE] = pg_gather_files,
        [PG_VIEW_MAPPING] = pg_gather_mappings,  [PG_VIEW_FUNCTION] = gather_labels,
        [PG_VIEW_STACK] = gather_labels,         [PG_VIEW_VARIABLE] = gather_labels,
        [PG_VIEW_SECTION] = gather_labels,       [PG_VIEW_CODE_PAGE] = pg_gather_code_pages,
        [PG_VIEW_REFAULT] = gather_refaults,     [PG_VIEW_CGROUP] = gather_cgroups,
        [PG_VIEW_CAUSE] = gather_labels,         [PG_VIEW_TITLE] = gather_labels,
        [PG_VIEW_THREAD] = gather_labels,
    };
    PgGather gather;
    pg_gather_begin(&gather, summary, query);
    gatherers[query->view](&gather);
    return pg_gather_end(&gather);
}

/* Returns the tally of the model's process at `index`, or NULL if it has none or is not chosen. */
static const PgProcessTally *selected(const PgSummary *summary, guint index,
                                      const PgFilter *processes)
{
    const PgProcess *process = g_ptr_array_index(summary->model->processes, index);
    if (!pg_summary_has_process(summary, processes, process))
        return NULL;
    return g_hash_table_lookup(summary->processes, GUINT_TO_POINTER(process->space));
}

GArray *pg_summary_intervals(const PgSummary *summary, const PgFilter *processes)
{
    GArray *intervals = g_array_new(FALSE, FALSE, sizeof(PgInterval));
    for (guint i = 0; summary->has_intervals && i < summary->model->processes->len; i++) {
        const PgProcessTally *tally = selected(summary, i, processes);
        if (!tally)
            continue;
        g_array_append_vals(intervals, tally->intervals->data, tally->intervals->len);
        const PgProcess *process = tally->process;
        PgInterval last = tally->interval;
        last.end_instructions = process->instructions;
        last.end_time_ns = process->ended ? process->end_time_ns : summary->model->time_ns;
        if (last.pages)
            g_array_append_val(intervals, last);
    }
    return intervals;
}

PgLatencies pg_summary_latencies(const PgSummary *summary, const PgFilter *processes)
{
    PgLatencies sum = {0};
    for (guint i = 0; i < summary->model->processes->len; i++) {
        const PgProcessTally *tally = selected(summary, i, processes);
        for (int bucket = 0; tally && bucket < PG_LATENCY_BUCKETS; bucket++) {
            sum.minor[bucket] += tally->latencies.minor[bucket];
            sum.major[bucket] += tally->latencies.major[bucket];
        }
    }
    return sum;
}

PgStackEnds pg_summary_stack_ends(const PgSummary *summary)
{
    PgStackEnds sum = {0};
    for (guint i = 0; i < summary->model->processes->len; i++) {
        const PgProcessTally *tally = selected(summary, i, NULL);
        for (int end = 0; tally && end < PG_STACK_END_COUNT; end++)
            sum.counts[end] += tally->stack_ends.counts[end];
    }
    return sum;
}

static gboolean has_unnamed_generated_code(void *key, void *value G_GNUC_UNUSED,
                                           void *data G_GNUC_UNUSED)
{
    const PgLabel *label = key;
    for (uint32_t i = 0; i < label->depth; i++)
        if (!label->frames[i]->function && pg_names_is_generated(label->frames[i]->file))
            return TRUE;
    return label->view == PG_VIEW_FUNCTION && !label->name && pg_names_is_generated(label->file);
}

gboolean pg_summary_has_unnamed_generated_code(const PgSummary *summary)
{
    return g_hash_table_find(summary->labels, has_unnamed_generated_code, NULL) != NULL;
}
