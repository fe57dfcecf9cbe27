#include "lib/analysis/memory/residency.h"

#include "lib/model/apply.h"
#include "lib/model/visit.h"

typedef struct {
    uint32_t holder_count : 31; /* It is kept only if the filter chooses processes. */
    uint32_t counts : 1;
} Frame;

static void *start(const PgPass *pass)
{
    PgResidency *residency = g_new0(PgResidency, 1);
    residency->pass = pass;
    residency->now.time_ns = pass->model->header->start_time_ns;
    residency->peak = residency->end = residency->before = residency->now;
    if (pg_filter_chooses_processes(pass->filter))
        residency->chosen = g_hash_table_new(NULL, NULL);
    return residency;
}

static void free_residency(void *data)
{
    PgResidency *residency = data;
    g_clear_pointer(&residency->frames, pg_table_free);
    g_clear_pointer(&residency->chosen, g_hash_table_unref);
    g_free(residency);
}

static gboolean is_chosen(PgResidency *residency, const PgProcess *process)
{
    void *chosen;
    if (!residency->chosen)
        return TRUE;
    if (!g_hash_table_lookup_extended(residency->chosen, process, NULL, &chosen)) {
        chosen = GINT_TO_POINTER(pg_filter_takes_process(residency->pass->filter, process));
        g_hash_table_insert(residency->chosen, (void *)process, chosen);
    }
    return chosen != NULL;
}

static gboolean takes_page(PgResidency *residency, const PgProcess *process, uint64_t index)
{
    const PgFilter *filter = residency->pass->filter;
    if (!filter || !filter->mappings)
        return TRUE;
    const PgMapping *mapping = pg_process_mapping(
        process, pg_aliases_reverse(process->aliases, index) << residency->pass->model->page_shift);
    if (mapping && mapping != residency->judged_mapping) {
        residency->judged_mapping = mapping;
        residency->takes_mapping = pg_filter_takes_mapping(filter, pg_mapping_name(mapping));
    }
    return mapping && residency->takes_mapping;
}

static void count(PgResidency *residency, const PgHold *hold)
{
    gboolean counts;
    if (!hold->frame) {
        if (takes_page(residency, hold->process, hold->table_index) &&
            (hold->change > 0 || residency->page_count))
            residency->page_count += hold->change;
        return;
    }
    Frame *frame = pg_table_get(residency->frames, hold->frame);
    if (residency->chosen && (hold->change > 0 || frame->holder_count))
        frame->holder_count += hold->change;
    if (hold->change > 0)
        counts = frame->counts || takes_page(residency, hold->process, hold->table_index);
    else
        counts = frame->counts && (residency->chosen ? frame->holder_count : !hold->is_alone);
    if (counts == frame->counts)
        return;
    frame->counts = counts;
    residency->page_count += hold->change;
    if (residency->on_count)
        residency->on_count(residency->on_count_data, hold->frame, hold->change);
}

static void hold_changed(void *data, const PgHold *hold)
{
    PgResidency *residency = data;
    if (residency->frames && is_chosen(residency, hold->process))
        count(residency, hold);
}

typedef struct {
    PgResidency *residency;
    int change;
} Recount;

static void recount_page(void *data, const PgVisit *visit)
{
    const Recount *recount = data;
    if (visit->page->state == PG_PAGE_RESIDENT &&
        !pg_memory_is_zero(&recount->residency->pass->model->memory, visit->page->location))
        count(recount->residency, &(PgHold){visit->process, visit->index, visit->page->location,
                                            recount->change, FALSE});
}

static void recount(PgResidency *residency, const PgProcess *process, int change)
{
    PgModel *model = (PgModel *)residency->pass->model;
    model->step_count += process->pages_by_state[PG_PAGE_RESIDENT];
    pg_process_visit_pages(model, process, PG_OWN_PAGES, recount_page,
                           &(Recount){residency, change});
}

/* Counts what is there already, as after a checkpoint. */
static void prime(PgResidency *residency)
{
    const PgFilter *filter = residency->pass->filter;
    const GPtrArray *processes = residency->pass->model->processes;
    residency->is_primed = TRUE;
    if (!residency->chosen && !residency->on_count && !(filter && filter->mappings))
        return;
    if (residency->chosen)
        pg_model_settle((PgModel *)residency->pass->model, NULL);
    pg_pass_want_holds(residency->pass);
    residency->frames = pg_table_new(sizeof(Frame), &residency->table_bytes);
    for (guint i = 0; i < processes->len; i++) {
        const PgProcess *process = processes->pdata[i];
        if (!process->ended && is_chosen(residency, process))
            recount(residency, process, 1);
    }
}

/*
 * A page that a child has only borrowed is held by an ancestor. That will not do if the filter
 * takes the child and not the ancestor, so the model is settled before that can come about.
 */
static void follow_choice(PgResidency *residency, const PgProcess *process)
{
    PgModel *model = (PgModel *)residency->pass->model;
    gboolean was_chosen = is_chosen(residency, process);
    gboolean chosen = pg_filter_takes_process(residency->pass->filter, process);
    const PgProcess *parent = pg_model_process(model, process->parent_space);
    if (process->loans &&
        (chosen != was_chosen || (chosen && parent && !is_chosen(residency, parent))))
        pg_model_settle(model, NULL);
    if (chosen == was_chosen || process->ended)
        return;
    recount(residency, process, chosen ? 1 : -1);
    g_hash_table_insert(residency->chosen, (void *)process, GINT_TO_POINTER(chosen));
}

static void take_instant(PgResidency *residency, PgInstant instant)
{
    if (instant.resident_bytes >= residency->peak.resident_bytes)
        residency->peak = instant;
    if (instant.resident_bytes || !residency->end.resident_bytes)
        residency->end = instant;
}

static uint64_t resident_bytes(const PgResidency *residency)
{
    const PgModel *model = residency->pass->model;
    return (residency->frames ? residency->page_count : model->memory.resident_pages)
           << model->page_shift;
}

static void observe(void *data, const PgStep *step)
{
    PgResidency *residency = data;
    const PgPass *pass = residency->pass;
    if (!residency->is_primed)
        prime(residency);
    else if (residency->chosen && step->changes & PG_CHANGED_PROCESS)
        follow_choice(residency, step->process);
    residency->before = residency->now;
    residency->now =
        (PgInstant){residency->now.step_count + 1, step->model->time_ns, resident_bytes(residency)};
    /* What was there when a span began counts, even if nothing at all happened within it. */
    if (pass->span_count > residency->span_count) {
        residency->span_count = pass->span_count;
        PgInstant first = residency->before;
        first.time_ns = MAX(first.time_ns, pass->begin_ns);
        take_instant(residency, first);
    }
    if (!(step->left_out & PG_OTHER_TIME))
        take_instant(residency, residency->now);
}

static void finish(void *data)
{
    PgResidency *residency = data;
    if (residency->is_primed)
        return;
    prime(residency);
    residency->now = (PgInstant){0, residency->pass->model->time_ns, resident_bytes(residency)};
    take_instant(residency, residency->now);
}

const PgAnalysis pg_residency_analysis = {.needs = PG_FACT(FRAMES),
                                          .start = start,
                                          .observe = observe,
                                          .hold_changed = hold_changed,
                                          .finish = finish,
                                          .free = free_residency};
