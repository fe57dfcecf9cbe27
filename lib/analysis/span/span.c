#include "lib/analysis/span/span.h"

/* What one process adds to the resident memory. */
typedef struct {
    uint64_t counted_bytes;
    /* The kernel counted this much more than the model, when it last said. */
    uint64_t unseen_bytes;
    uint64_t mapped_pages; /* The model had this many resident pages when they were last counted. */
    uint64_t zero_pages;   /* So many of those are the page of zeroes, which takes no memory. */
    int64_t held_change;   /* The other pages have changed by this many since then. */
} Resident;

static void *start(const PgPass *pass)
{
    PgSpan *span = g_new0(PgSpan, 1);
    span->pass = pass;
    pg_pass_want_holds(pass);
    span->samples = pg_samples_analysis.start(pass);
    span->samples->by_thread = TRUE;
    span->residents = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    span->missing_threads = g_ptr_array_new();
    for (GStrv entry = pass->filter ? pass->filter->threads : NULL; entry && *entry; entry++)
        g_ptr_array_add(span->missing_threads, *entry);
    return span;
}

static void free_span(void *data)
{
    PgSpan *span = data;
    pg_samples_analysis.free(span->samples);
    g_hash_table_unref(span->residents);
    g_ptr_array_unref(span->missing_threads);
    g_free(span->loss);
    g_free(span->earlier_loss);
    g_free(span);
}

/* A forked child has its parent's pages, including those that the model has not seen. */
static Resident *add_resident(PgSpan *span, const PgProcess *process)
{
    const Resident *parent = g_hash_table_lookup(
        span->residents, pg_model_process(span->pass->model, process->parent_space));
    Resident *resident = g_new0(Resident, 1);
    if (parent && process->origin == PAGEIN__ORIGIN__ORIGIN_FORK) {
        resident->unseen_bytes = parent->unseen_bytes;
        resident->zero_pages = parent->zero_pages;
    }
    g_hash_table_insert(span->residents, (void *)process, resident);
    return resident;
}

static Resident *resident_of(PgSpan *span, const PgProcess *process)
{
    return g_hash_table_lookup(span->residents, process) ?: add_resident(span, process);
}

/* `call` is the process's latest Populate note if that has just come, and otherwise NULL. */
static void count_resident(PgSpan *span, const PgProcess *process, const Pagein__Populate *call)
{
    Resident *resident = resident_of(span, process);
    uint64_t mapped_pages = process->pages_by_state[PG_PAGE_RESIDENT];
    int64_t zero_change = (int64_t)(mapped_pages - resident->mapped_pages) - resident->held_change;
    /* A forked child's pages appear without being held, so only an event adds a page of zeroes. */
    if (zero_change < 0)
        resident->zero_pages -= MIN(resident->zero_pages, (uint64_t)-zero_change);
    resident->mapped_pages = mapped_pages;
    resident->held_change = 0;
    uint64_t seen_bytes = (mapped_pages - MIN(resident->zero_pages, mapped_pages))
                          << span->pass->model->page_shift;
    if (call)
        resident->unseen_bytes = call->resident_bytes - MIN(seen_bytes, call->resident_bytes);
    gboolean counts = !process->ended && pg_filter_takes_process(span->pass->filter, process);
    span->resident_bytes -= resident->counted_bytes;
    resident->counted_bytes = counts ? seen_bytes + resident->unseen_bytes : 0;
    span->resident_bytes += resident->counted_bytes;
}

static void hold_changed(void *data, const PgHold *hold)
{
    resident_of(data, hold->process)->held_change += hold->change;
}

static gboolean is_zeroes(const PgSpan *span, PgPage page)
{
    return page.state == PG_PAGE_RESIDENT &&
           pg_memory_is_zero(&span->pass->model->memory, page.location);
}

static void page_changed(void *data, const PgProcess *process, PgPage before, PgPage after)
{
    PgSpan *span = data;
    if (is_zeroes(span, after) && !is_zeroes(span, before))
        resident_of(span, process)->zero_pages++;
    /* A process's own events are counted at their step, but reclaim belongs to no process. */
    if (process != span->pass->model->step.process && before.state != after.state)
        count_resident(span, process, NULL);
}

static void note_peak(PgSpan *span, uint64_t time_ns)
{
    if (span->resident_bytes > span->peak_bytes) {
        span->peak_bytes = span->resident_bytes;
        span->peak_time_ns = time_ns;
    }
}

static void meet_thread(void *tid, void *name, void *missing)
{
    for (guint i = ((GPtrArray *)missing)->len; i-- > 0;) {
        PgFilter one = {.threads = (char *[]){((GPtrArray *)missing)->pdata[i], NULL}};
        if (pg_filter_takes_thread(&one, GPOINTER_TO_UINT(tid), name))
            g_ptr_array_remove_index(missing, i);
    }
}

static gboolean has_all_chosen(const PgSpan *span)
{
    return span->has_process && !span->missing_threads->len;
}

static void look_for_chosen(PgSpan *span, const PgProcess *process)
{
    if (process->ended || !pg_filter_takes_process(span->pass->filter, process))
        return;
    span->has_process = TRUE;
    if (process->thread_names)
        g_hash_table_foreach(process->thread_names, meet_thread, span->missing_threads);
}

static void add_loss(PgSpan *span, const PgStep *step)
{
    const PgPass *pass = span->pass;
    const PgMilestone *loss =
        &g_array_index(step->model->losses, PgMilestone, step->model->losses->len - 1);
    /* A loss that nobody can count may go on, as when a process can no longer be followed. */
    gboolean is_before = !pass->has_begun && loss->lost_count;
    char **cause = is_before ? &span->earlier_loss : &span->loss;
    if (!*cause && (!pass->has_ended || loss->from_ns < pass->end_ns))
        *cause = g_strdup(loss->text);
}

static void add_call(PgSpan *span, const PgStep *step, const Pagein__Populate *call)
{
    PgKinds kinds =
        span->pass->filter && span->pass->filter->kinds ? span->pass->filter->kinds : ~(PgKinds)0;
    PgCounts counts = {.minor_faults = kinds & PG_KIND_BIT(MINOR) ? call->minor_count : 0,
                       .major_faults = kinds & PG_KIND_BIT(MAJOR) ? call->major_count : 0};
    if (pg_counts_are_empty(&counts))
        return;
    PgTrigger trigger = {.ip = call->ip, .stack = call->stack};
    pg_counts_add(&pg_samples_find(span->samples, step, call->tid, trigger, NULL)->counts, &counts);
    pg_counts_add(&span->counts, &counts);
}

/* A count comes after its faults, and may lack their file and their cause. */
static void add_doubtful(PgSpan *span, const PgStep *step)
{
    const PgPass *pass = span->pass;
    const PgItem *item = step->item;
    PgLeftOut unknown = item->event.file ? 0 : PG_OTHER_MAPPING;
    if (pass->has_ended && item->time_ns <= pass->end_ns + PG_MAX_COUNT_LAG_NS)
        unknown |= PG_OTHER_TIME;
    if (!item->event.cause && (!pass->filter->kinds || pass->filter->kinds >> item->kind & 1))
        unknown |= PG_OTHER_KIND;
    if (!(step->left_out & ~unknown))
        pg_counts_add_event(&span->doubtful, item, item->event.count);
}

static void observe(void *data, const PgStep *step)
{
    PgSpan *span = data;
    const PgPass *pass = span->pass;
    const PgItem *item = step->item;
    const Pagein__Populate *call =
        pg_item_note(item, PG_NOTE(POPULATE)) ? item->note->populate : NULL;
    /* What was there when a span began counts, even if nothing at all happened within it. */
    if (pass->span_count > span->searched_span_count) {
        span->searched_span_count = pass->span_count;
        note_peak(span, item->time_ns);
        for (guint i = 0; !has_all_chosen(span) && i < step->model->processes->len; i++)
            look_for_chosen(span, step->model->processes->pdata[i]);
    }
    if (pg_item_note(item, PG_NOTE(LOSS)))
        add_loss(span, step);
    if (!step->process)
        return;
    if (step->left_out && pg_kind_is_fault(item->kind) && item->event.count)
        add_doubtful(span, step);
    count_resident(span, step->process, call);
    /* Nobody knows when a long call took its faults, so they all count if it began in a span. */
    gboolean began_in_span = call && step->left_out == PG_OTHER_TIME && pass->has_ended &&
                             item->time_ns - MIN(call->duration_ns, item->time_ns) < pass->end_ns;
    if (step->left_out & PG_OTHER_TIME && !began_in_span)
        return;
    note_peak(span, item->time_ns);
    if (!has_all_chosen(span) && step->changes & (PG_CHANGED_PROCESS | PG_CHANGED_THREADS))
        look_for_chosen(span, step->process);
    if (!step->weight && !began_in_span)
        return;
    if (call)
        add_call(span, step, call);
    if (pg_kind_is_fault(item->kind)) {
        span->has_process = TRUE;
        meet_thread(GUINT_TO_POINTER(item->event.tid), NULL, span->missing_threads);
        pg_samples_analysis.observe(span->samples, step);
        pg_counts_add_event(&span->counts, item, step->weight);
    }
}

static void finish(void *data)
{
    PgSpan *span = data;
    const PgFilter *filter = span->pass->filter;
    const GPtrArray *processes = span->pass->model->processes;
    span->has_mapping = !filter || !filter->mappings;
    for (guint i = 0; !span->has_mapping && i < processes->len; i++) {
        const PgProcess *process = processes->pdata[i];
        uint32_t count = pg_filter_ever_takes_process(filter, process)
                             ? pg_address_space_mapping_count(process->mappings)
                             : 0;
        for (uint32_t n = 0; n < count; n++)
            span->has_mapping |= pg_filter_takes_mapping(
                filter, pg_mapping_name(pg_address_space_mapping(process->mappings, n)));
    }
}

const PgAnalysis pg_span_analysis = {.needs = PG_FACT(FAULTS),
                                     .start = start,
                                     .observe = observe,
                                     .page_changed = page_changed,
                                     .hold_changed = hold_changed,
                                     .finish = finish,
                                     .free = free_span};
