/* Counts items into a summary's tallies. rows.c and extents.c read them out. */
#include "analysis/summary.h"

#include <string.h>

#include "analysis/tallies.h"
#include "stream/bytes.h"
#include "stream/error.h"

#define MAX_LISTED_MARKS 20

PgSummary *pg_summary_new(const PgModel *model, const PgWindow *window)
{
    PgSummary *summary = g_new0(PgSummary, 1);
    summary->model = model;
    pg_tallies_init(summary);
    if (window)
        summary->window = (PgWindow){window->from_time_ns, window->until_time_ns,
                                     pg_names_intern(summary->names, window->from_mark),
                                     pg_names_intern(summary->names, window->until_mark)};
    if (!summary->window.until_time_ns)
        summary->window.until_time_ns = UINT64_MAX;
    summary->phase = summary->window.from_mark ? PG_PHASE_BEFORE : PG_PHASE_INSIDE;
    summary->start_time_ns = model->header->start_time_ns;
    summary->has_intervals = model->header->interval_instructions != 0;
    return summary;
}

void pg_summary_free(PgSummary *summary)
{
    pg_tallies_clear(summary);
    g_free(summary);
}

static gboolean is_inside(const PgSummary *summary, uint64_t time_ns)
{
    return summary->phase == PG_PHASE_INSIDE && time_ns >= summary->window.from_time_ns &&
           time_ns < summary->window.until_time_ns;
}

gboolean pg_summary_is_inside(const PgSummary *summary, uint64_t time_ns)
{
    return is_inside(summary, time_ns);
}

PgNames *pg_summary_names(const PgSummary *summary)
{
    return summary->names;
}

static inline void count(PgCounts *counts, const PgItem *item, uint32_t refaults)
{
    pg_counts_add_event(counts, item, 1);
    counts->cache_refaults += refaults;
}

static void count_symbols(PgSummary *summary, PgProcessTally *process, PgMappingTally *mapping,
                          const PgItem *item, uint32_t refaults)
{
    uint64_t address = item->event.address;
    PgLabelTally *section = pg_tally_symbol(summary, process, mapping, PG_SYMBOL_SECTION, address);
    if (section)
        count(&section->counts, item, refaults);
    if (item->event.access == PG_ACCESS(EXEC))
        return;
    PgLabelTally *data = pg_tally_symbol(summary, process, mapping, PG_SYMBOL_VARIABLE, address);
    if (!data && section)
        data = pg_tally_unnamed_data(summary, process, section);
    if (data)
        count(&data->counts, item, refaults);
}

/* Charges an access to its mapping, its code and its data. Returns its function. */
static const PgLabel *charge(PgSummary *summary, PgProcessTally *process, PgMappingTally *mapping,
                             const PgItem *item, uint32_t refaults)
{
    count(&mapping->counts, item, refaults);
    PgLabelTally *function = pg_tally_function(summary, process, item->event.ip);
    count(&function->counts, item, refaults);
    PgLabelTally *stack =
        item->event.stack ? pg_tally_stack(summary, process, item->event.stack) : NULL;
    if (stack)
        count(&stack->counts, item, refaults);
    if (mapping->mapping && (mapping->mapping->image || mapping->mapping->file))
        count_symbols(summary, process, mapping, item, refaults);
    return function->label;
}

static uint64_t page_in(const PgSummary *summary, const PgMappingTally *mapping, uint64_t address)
{
    return (address - mapping->base) >> summary->model->page_shift;
}

static PgRefault *refault_at(PgSummary *summary, PgMappingTally *mapping, uint64_t page,
                             const PgLabel *function)
{
    if (!mapping->refaults)
        mapping->refaults = pg_table_new(sizeof(PgRefault), &summary->used_bytes);
    PgRefault *refault = pg_table_get(mapping->refaults, page);
    refault->function = function;
    return refault;
}

static void add_touch(PgSummary *summary, PgProcessTally *process, PgMappingTally *mapping,
                      const PgItem *item)
{
    charge(summary, process, mapping, item, 0);
    process->interval.pages += item->kind != PG_KIND(DIRTY);
    if (item->kind == PG_KIND(TOUCH)) {
        process->interval.new_pages++;
        pg_bits_add(&mapping->pages, page_in(summary, mapping, item->event.address), 1);
    }
}

static gboolean take_cache_refault(PgSummary *summary, PgMappingTally *mapping, uint64_t page)
{
    /* A private copy that comes back from swap has no need of the file's page. */
    if (!mapping->mapping || !mapping->mapping->file || pg_bits_take(&mapping->swapped, page))
        return FALSE;
    PgCacheTally *cache = g_hash_table_lookup(summary->caches, mapping->mapping->file);
    return cache && pg_bits_take(&cache->evicted, page);
}

static void add_fault(PgSummary *summary, PgProcessTally *process, PgMappingTally *mapping,
                      const PgItem *item)
{
    const PgEvent *event = &item->event;
    uint64_t page = page_in(summary, mapping, event->address);
    gboolean is_refault = take_cache_refault(summary, mapping, page);
    process->latest_fault = *event;
    if (!is_inside(summary, item->time_ns))
        return;
    const PgLabel *function = charge(summary, process, mapping, item, is_refault);
    pg_bits_add(&mapping->pages, page, event->extra_pages + 1);
    if (is_refault)
        refault_at(summary, mapping, page, function)->from_cache++;
    if (event->latency_ns) {
        uint64_t *buckets =
            item->kind == PG_KIND(MAJOR) ? process->latencies.major : process->latencies.minor;
        buckets[MIN(63 - __builtin_clzll(event->latency_ns), PG_LATENCY_BUCKETS - 1)]++;
    }
}

static void add_swap_in(PgSummary *summary, PgProcessTally *process, PgMappingTally *mapping,
                        const PgItem *item)
{
    /* It follows its fault, which knows the code and the very byte. */
    PgItem caused = *item;
    const PgEvent *fault = &process->latest_fault;
    uint64_t page = page_in(summary, mapping, item->event.address);
    if (page_in(summary, mapping, fault->address) - page <= item->event.extra_pages)
        caused.event = *fault;
    caused.event.extra_pages = item->event.extra_pages;
    const PgLabel *function = charge(summary, process, mapping, &caused, 0);
    for (uint32_t n = 0; n <= item->event.extra_pages; n++)
        refault_at(summary, mapping, page + n, function)->from_swap++;
}

static void add_to_cache(PgSummary *summary, const PgItem *item)
{
    const PgEvent *event = &item->event;
    const PgFile *file = pg_model_file(summary->model, event->file);
    uint64_t weight = is_inside(summary, item->time_ns);
    if (file && item->kind == PG_KIND(CACHE_REMOVE)) {
        PgCacheTally *cache = pg_tally_cache(summary, file);
        pg_bits_add(&cache->absent, event->file_page, event->extra_pages + 1);
        pg_bits_add(&cache->evicted, event->file_page, event->extra_pages + 1);
        cache->counts.cache_evictions += weight * (event->extra_pages + 1);
        return;
    }
    PgCacheTally *cache = g_hash_table_lookup(summary->caches, file);
    for (uint32_t n = 0; cache && n <= event->extra_pages; n++)
        if (pg_bits_take(&cache->absent, event->file_page + n))
            cache->counts.cache_rereads += weight;
}

static gboolean is_valgrinds(const PgMappingTally *mapping)
{
    return mapping->mapping && mapping->mapping->valgrind;
}

static void add_event(PgSummary *summary, PgProcessTally *process, const PgItem *item)
{
    const PgEvent *event = &item->event;
    PgMappingTally *mapping = pg_tally_mapping(summary, process, event->address);
    if (is_valgrinds(mapping))
        return;
    gboolean inside = is_inside(summary, item->time_ns);
    if (pg_kind_is_fault(item->kind)) {
        add_fault(summary, process, mapping, item);
    } else if (item->kind == PG_KIND(SWAP_OUT) || item->kind == PG_KIND(SWAPPED)) {
        if (mapping->mapping && mapping->mapping->file)
            pg_bits_add(&mapping->swapped, page_in(summary, mapping, event->address),
                        event->extra_pages + 1);
        if (inside && item->kind == PG_KIND(SWAP_OUT))
            mapping->counts.swap_outs += event->extra_pages + 1;
    } else if (inside && item->kind == PG_KIND(MAP)) {
        pg_bits_add(&mapping->filled, page_in(summary, mapping, event->address),
                    event->extra_pages + 1);
    } else if (inside && item->kind == PG_KIND(SWAP_IN)) {
        add_swap_in(summary, process, mapping, item);
    } else if (inside) {
        add_touch(summary, process, mapping, item);
    }
}

static void add_block(PgSummary *summary, PgProcessTally *process, const PgBlock *block)
{
    /* A block may run on into the next mapping, which can only begin with a page. */
    uint64_t page_size = summary->model->header->page_size;
    for (uint64_t address = block->address, left = block->size_bytes; left;) {
        uint64_t length = MIN(left, page_size - (address & (page_size - 1)));
        PgMappingTally *mapping = pg_tally_mapping(summary, process, address);
        if (!is_valgrinds(mapping))
            pg_bits_add(&mapping->executed, address - mapping->base, length);
        address += length;
        left -= length;
    }
}

static void pass_mark(PgSummary *summary, const PgItem *item)
{
    g_autofree char *name = pg_bytes_dup(item->note->mark->name);
    if (summary->phase == PG_PHASE_BEFORE && g_strcmp0(name, summary->window.from_mark) == 0) {
        summary->phase = PG_PHASE_INSIDE;
        summary->start_time_ns = item->time_ns;
    } else if (summary->phase == PG_PHASE_INSIDE &&
               g_strcmp0(name, summary->window.until_mark) == 0) {
        summary->phase = PG_PHASE_AFTER;
        summary->end_time_ns = item->time_ns;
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

static void add_note(PgSummary *summary, const PgItem *item)
{
    Pagein__Note__BodyCase body = item->note->body_case;
    if (body == PG_NOTE(MARK))
        pass_mark(summary, item);
    PgProcessTally *process = pg_tally_process(summary, item->space);
    if (process && body == PG_NOTE(INTERVAL))
        begin_interval(summary, process, item);
    else if (process && (body == PG_NOTE(MAP) || body == PG_NOTE(UNMAP) || body == PG_NOTE(REMAP) ||
                         body == PG_NOTE(PROCESS_START) || body == PG_NOTE(SYMBOL)))
        pg_tally_forget_lookups(summary, process);
}

void pg_summary_add(const PgModel *model G_GNUC_UNUSED, const PgItem *item, void *summary)
{
    if (item->kind == PG_KIND(NOTE)) {
        add_note(summary, item);
    } else if (item->kind == PG_KIND(CACHE_ADD) || item->kind == PG_KIND(CACHE_REMOVE)) {
        add_to_cache(summary, item);
    } else if (item->kind <= PG_KIND(MAP) || item->kind == PG_KIND(SWAPPED)) {
        PgProcessTally *process = pg_tally_process(summary, item->space);
        if (process && item->kind != PG_KIND(BLOCK))
            add_event(summary, process, item);
        else if (process && is_inside(summary, item->time_ns))
            add_block(summary, process, &item->block);
    }
}

gboolean pg_fail_for_mark(const PgModel *model, const char *wanted, const char *after,
                          GError **error)
{
    const GArray *marks = model->marks;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < marks->len; i++) {
        char *name = g_array_index(marks, PgMilestone, i).text;
        if (g_hash_table_add(seen, name) && g_hash_table_size(seen) <= MAX_LISTED_MARKS)
            g_string_append_printf(list, "%s'%s'", list->len ? ", " : "", name);
    }
    if (g_hash_table_size(seen) > MAX_LISTED_MARKS)
        g_string_append_printf(list, " and %u more", g_hash_table_size(seen) - MAX_LISTED_MARKS);
    if (!list->len)
        return pg_fail(error, PG_ERROR_FAILED,
                       "the run has no mark '%s', nor any other; a program makes them with the "
                       "requests in pagein.h",
                       wanted);
    if (after && g_hash_table_contains(seen, wanted))
        return pg_fail(error, PG_ERROR_FAILED,
                       "the run has no mark '%s' after '%s'; its marks are %s", wanted, after,
                       list->str);
    return pg_fail(error, PG_ERROR_FAILED, "the run has no mark '%s'; its marks are %s", wanted,
                   list->str);
}

gboolean pg_summary_span(const PgSummary *summary, uint64_t *start_time_ns, uint64_t *end_time_ns,
                         GError **error)
{
    if (summary->phase == PG_PHASE_BEFORE)
        return pg_fail_for_mark(summary->model, summary->window.from_mark, NULL, error);
    if (summary->phase == PG_PHASE_INSIDE && summary->window.until_mark)
        return pg_fail_for_mark(summary->model, summary->window.until_mark,
                                summary->window.from_mark, error);
    uint64_t end =
        summary->phase == PG_PHASE_AFTER ? summary->end_time_ns : summary->model->time_ns;
    *start_time_ns = MAX(summary->start_time_ns, summary->window.from_time_ns);
    *end_time_ns = MAX(*start_time_ns, MIN(end, summary->window.until_time_ns));
    return TRUE;
}
