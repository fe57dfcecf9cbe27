/* Counts steps into a summary's tallies. rows.c and extents.c read them out. */
#include "lib/analysis/summary/summary.h"

#include "lib/analysis/summary/tallies.h"

/* One page event, and the tallies of the process and the mapping in which it happened. */
typedef struct {
    PgSummary *summary;
    const PgStep *step;
    PgProcessTally *process;
    PgMappingTally *mapping;
    uint64_t page;    /* This is the event's first page, as the mapping's sets number it. */
    uint64_t refault; /* It is 1 for a fault on a page that had left the page cache. */
} Event;

__attribute__((always_inline)) static inline void count(const Event *event, PgCounts *counts)
{
    pg_counts_add_event(counts, event->step->item, event->step->weight);
    counts->cache_refaults += event->refault;
}

static void count_symbols(const Event *event, PgTrigger trigger)
{
    PgLabelTally *section = pg_tally_symbol(event->summary, event->process, event->mapping,
                                            PG_SYMBOL_SECTION, trigger.address);
    if (section)
        count(event, &section->counts);
    if (trigger.access == PG_ACCESS(EXEC))
        return;
    PgLabelTally *data = pg_tally_symbol(event->summary, event->process, event->mapping,
                                         PG_SYMBOL_VARIABLE, trigger.address);
    if (!data && section)
        data = pg_tally_unnamed_data(event->summary, event->process, section);
    if (data)
        count(event, &data->counts);
}

static void count_stack_of_fault(const Event *event, const PgLabelTally *stack)
{
    event->process->stack_ends.counts[stack->label->detail] += event->step->weight;
    if (stack->cause_faults)
        stack->cause_faults[event->step->item->event.cause] += event->step->weight;
}

/* Charges an event to its mapping, its code and its data, and returns its function. */
static const PgLabel *charge(const Event *event, PgTrigger trigger)
{
    count(event, &event->mapping->counts);
    PgLabelTally *function = pg_tally_function(event->summary, event->process, trigger.ip);
    count(event, &function->counts);
    PgLabelTally *stack =
        trigger.stack ? pg_tally_stack(event->summary, event->process, trigger) : NULL;
    if (stack) {
        count(event, &stack->counts);
        if (pg_kind_is_fault(event->step->item->kind))
            count_stack_of_fault(event, stack);
    }
    const PgMapping *mapping = event->mapping->mapping;
    if (mapping && (mapping->image || mapping->file))
        count_symbols(event, trigger);
    return function->label;
}

static PgRefault *refault_at(const Event *event, uint64_t page, const PgLabel *function)
{
    if (!event->mapping->refaults)
        event->mapping->refaults = pg_table_new(sizeof(PgRefault), &event->summary->used_bytes);
    PgRefault *refault = pg_table_get(event->mapping->refaults, page);
    refault->function = function;
    return refault;
}

static void add_touch(const Event *event, const PgItem *item)
{
    charge(event, pg_trigger_of(&item->event));
    event->process->interval.pages += item->kind != PG_KIND(DIRTY);
    if (item->kind == PG_KIND(TOUCH)) {
        event->process->interval.new_pages++;
        pg_bits_add(&event->mapping->pages, event->page, 1);
    }
}

static void add_fault(const Event *event, const PgItem *item)
{
    const PgLabel *function = charge(event, pg_trigger_of(&item->event));
    if (item->event.count)
        return;
    if (!pg_run_is_counted(event->summary->model->header))
        pg_bits_add(&event->mapping->pages, event->page, item->event.extra_pages + 1);
    if (event->refault)
        refault_at(event, event->page, function)->from_cache++;
    if (item->event.latency_ns) {
        PgLatencies *latencies = &event->process->latencies;
        uint64_t *buckets = item->kind == PG_KIND(MAJOR) ? latencies->major : latencies->minor;
        buckets[MIN(63 - __builtin_clzll(item->event.latency_ns), PG_LATENCY_BUCKETS - 1)] +=
            event->step->weight;
    }
}

/*
 * Keeps track of which pages of a file are out of memory, even in events that the filter leaves
 * out.
 */
static void follow_file_pages(Event *event, const PgItem *item, const PgFile *file)
{
    if (item->kind == PG_KIND(SWAP_OUT) || item->kind == PG_KIND(SWAPPED))
        pg_bits_add(&event->mapping->swapped, event->page, item->event.extra_pages + 1);
    /* A private copy that comes back from swap has no need of the file's page. */
    if (!pg_kind_is_fault(item->kind) || pg_bits_take(&event->mapping->swapped, event->page) ||
        (item->event.cause == PG_CAUSE(SWAP) && pg_run_is_counted(event->summary->model->header)))
        return;
    PgCacheTally *cache = g_hash_table_lookup(event->summary->caches, file);
    event->refault = cache && pg_bits_take(&cache->evicted, event->page);
}

/* Charges a fault or a page's swapping to its cgroup, its title, its thread and its cause. */
static void charge_groups(const Event *event, const PgItem *item)
{
    PgSummary *summary = event->summary;
    PgProcessTally *process = event->process;
    PgFacts facts = summary->model->header->facts;
    process->cgroup = process->cgroup ?: pg_tally_cgroup(summary, process);
    count(event, &process->cgroup->counts);
    process->title = process->title ?: pg_tally_title(summary, process);
    count(event, &process->title->counts);
    if (item->kind == PG_KIND(SWAP_OUT))
        return;
    if (facts & PG_FACT(THREAD_NAMES)) {
        if (!process->recent_thread || process->recent_tid != item->event.tid)
            process->recent_thread = pg_tally_thread(summary, process, item->event.tid);
        process->recent_tid = item->event.tid;
        count(event, &process->recent_thread->counts);
    }
    if (facts & PG_FACT(CAUSES)) {
        Pagein__Cause cause = item->kind == PG_KIND(SWAP_IN) ? PG_CAUSE(SWAP) : item->event.cause;
        process->causes[cause] = process->causes[cause] ?: pg_tally_cause(summary, process, cause);
        count(event, &process->causes[cause]->counts);
    }
}

static PgMappingTally *find_place(PgSummary *summary, PgProcessTally *process, const PgItem *item)
{
    if (!item->event.count && !pg_is_unplaced_swap_out(summary->model, item))
        return pg_tally_mapping(summary, process, item->event.address);
    return pg_tally_counted(
        summary, process,
        item->kind == PG_KIND(MAJOR) ? pg_model_file(summary->model, item->event.file) : NULL);
}

static void add_page_event(PgSummary *summary, PgProcessTally *process, const PgStep *step)
{
    const PgItem *item = step->item;
    PgMappingTally *mapping = find_place(summary, process, item);
    uint64_t page = (item->event.address - mapping->base) >> summary->model->page_shift;
    Event event = {summary, step, process, mapping, page, 0};
    if (mapping->mapping && mapping->mapping->file)
        follow_file_pages(&event, item, mapping->mapping->file);
    if (!step->weight)
        return;
    if (pg_kind_is(item->kind, PG_IS_FAULT | PG_IS_SWAP))
        charge_groups(&event, item);

    if (pg_kind_is_fault(item->kind)) {
        add_fault(&event, item);
    } else if (pg_kind_is(item->kind, PG_IS_ACCESS)) {
        add_touch(&event, item);
    } else if (item->kind == PG_KIND(SWAP_IN)) {
        const PgLabel *function = charge(&event, pg_step_trigger(step));
        for (uint32_t n = 0; !item->event.count && n <= item->event.extra_pages; n++)
            refault_at(&event, page + n, function)->from_swap++;
    } else if (item->kind == PG_KIND(MAP)) {
        pg_bits_add(&mapping->filled, page, item->event.extra_pages + 1);
    } else {
        count(&event, &mapping->counts);
    }
}

/*
 * The page cache belongs to no process, so its events count for whichever processes map the file.
 * Only the filling of it is also charged to the process that did it.
 */
static void add_cache_event(PgSummary *summary, const PgStep *step)
{
    const PgEvent *event = &step->item->event;
    const PgFile *file = pg_model_file(summary->model, event->file);
    uint64_t weight = step->left_out & ~PG_OTHER_PROCESS ? 0 : pg_event_count(step->item);
    /* A counted event does not say which pages it is about. */
    uint32_t known_pages = event->count ? 0 : event->extra_pages + 1;
    if (!file && pg_run_is_counted(summary->model->header))
        pg_counts_add_event(&summary->unowned, step->item, step->weight);
    if (file && step->item->kind == PG_KIND(CACHE_REMOVE)) {
        PgCacheTally *cache = pg_tally_cache(summary, file);
        pg_bits_add(&cache->absent, event->file_page, known_pages);
        pg_bits_add(&cache->evicted, event->file_page, known_pages);
        pg_counts_add_event(&cache->counts, step->item, weight);
        return;
    }
    if (step->process && step->item->kind == PG_KIND(CACHE_ADD))
        pg_tally_process(summary, step->item->space)->cached_pages +=
            pg_event_amount(step->item, step->weight);
    PgCacheTally *cache = g_hash_table_lookup(summary->caches, file);
    for (uint32_t n = 0; cache && n < known_pages; n++)
        if (pg_bits_take(&cache->absent, event->file_page + n))
            cache->counts.cache_rereads += weight;
}

static void add_block(PgSummary *summary, PgProcessTally *process, const PgBlock *block)
{
    /* A block may run on into the next mapping, which can begin only at the start of a page. */
    uint64_t page_size = summary->model->header->page_size;
    for (uint64_t address = block->address, left = block->size_bytes; left;) {
        uint64_t length = MIN(left, page_size - (address & (page_size - 1)));
        PgMappingTally *mapping = pg_tally_mapping(summary, process, address);
        if (!mapping->mapping || !mapping->mapping->valgrind)
            pg_bits_add(&mapping->executed, address - mapping->base, length);
        address += length;
        left -= length;
    }
}

static void begin_interval(PgSummary *summary, PgProcessTally *process, const PgItem *item)
{
    summary->has_intervals = TRUE;
    process->interval.end_instructions = item->note->interval->instructions;
    process->interval.end_time_ns = item->time_ns;
    if (process->interval.pages)
        g_array_append_val(process->intervals, process->interval);
    process->interval = (PgInterval){.space = item->space,
                                     .start_instructions = item->note->interval->instructions,
                                     .start_time_ns = item->time_ns};
}

static void follow_size(const PgSummary *summary, PgProcessTally *process, const PgStep *step)
{
    process->peak_resident_bytes = pg_tally_peak(summary, process);
    process->span_count = summary->pass->span_count;
    process->resident_bytes = step->process->ended ? 0 : step->process->resident_bytes;
    if (!(step->left_out & PG_OTHER_TIME))
        process->peak_resident_bytes = MAX(process->peak_resident_bytes, process->resident_bytes);
}

/* A checkpoint brings sizes that no step has told of. */
static void take_first_size(void *process, void *summary)
{
    if (((const PgProcess *)process)->resident_bytes)
        pg_tally_process(summary, ((const PgProcess *)process)->space);
}

static void observe(void *data, const PgStep *step)
{
    PgSummary *summary = data;
    const PgItem *item = step->item;
    if (!summary->has_steps)
        g_ptr_array_foreach(step->model->processes, take_first_size, summary);
    summary->has_steps = TRUE;
    if (item->kind == PG_KIND(CACHE_ADD) || item->kind == PG_KIND(CACHE_REMOVE)) {
        add_cache_event(summary, step);
        return;
    }
    if (!step->process) {
        if (pg_is_unplaced_swap_out(step->model, item))
            pg_counts_add_event(&summary->unowned, item, step->weight);
        return;
    }
    PgProcessTally *process = summary->recent_process;
    if (!process || process->process != step->process)
        process = pg_tally_process(summary, item->space);
    if (step->changes & (PG_CHANGED_PROCESS | PG_CHANGED_THREADS))
        pg_tally_forget_names(process);
    if (item->kind == PG_KIND(NOTE))
        follow_size(summary, process, step);
    if (pg_kind_is(item->kind, PG_SHOWS_USE | PG_IS_SWAP))
        add_page_event(summary, process, step);
    else if (item->kind == PG_KIND(BLOCK) && step->weight)
        add_block(summary, process, &item->block);
    else if (step->changes & PG_CHANGED_ADDRESSES)
        pg_tally_forget_lookups(summary, process);
    else if (pg_item_note(item, PG_NOTE(INTERVAL)))
        begin_interval(summary, process, item);
    else if (pg_item_note(item, PG_NOTE(POPULATE)) && step->weight)
        summary->untrapped_faults +=
            item->note->populate->minor_count + item->note->populate->major_count;
}

gboolean pg_summary_untrapped_faults(const PgSummary *summary, uint64_t *count)
{
    const PgFilter *filter = summary->filter;
    *count = summary->untrapped_faults;
    return pg_run_holds(summary->model->header, PG_FACT(POPULATE_CALLS)) &&
           !(filter && (filter->mappings || filter->causes || filter->kinds));
}

const PgAnalysis pg_summary_analysis = {
    .start = pg_tallies_new, .observe = observe, .free = pg_tallies_free};
