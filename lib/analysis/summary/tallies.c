#include "lib/analysis/summary/tallies.h"

#include <string.h>

#include "lib/recording/bounds.h"

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* Room for a label of any depth, while it is looked up. */
typedef union {
    PgLabel label;
    char bytes[sizeof(PgLabel) + PG_MAX_STACK_SITES * sizeof(PgStackFrame *)];
} LabelBuffer;

static size_t label_bytes(const PgLabel *label)
{
    return sizeof *label + label->depth * sizeof(PgStackFrame *);
}

static guint hash_label(const void *key)
{
    const PgLabel *label = key;
    uint64_t hash =
        (label->view + label->detail + (uintptr_t)label->name + 31 * (uintptr_t)label->file) *
        GOLDEN_RATIO;
    for (uint32_t i = 0; i < label->depth; i++)
        hash = (hash + (uintptr_t)label->frames[i]) * GOLDEN_RATIO;
    return hash >> 32;
}

static gboolean is_same_label(const void *left, const void *right)
{
    return label_bytes(left) == label_bytes(right) && memcmp(left, right, label_bytes(left)) == 0;
}

static void mapping_free(void *data)
{
    PgMappingTally *tally = data;
    pg_bits_clear(&tally->pages);
    pg_bits_clear(&tally->filled);
    pg_bits_clear(&tally->executed);
    pg_bits_clear(&tally->swapped);
    g_clear_pointer(&tally->refaults, pg_table_free);
    g_free(tally);
}

static void process_free(void *data)
{
    PgProcessTally *tally = data;
    g_hash_table_unref(tally->mappings);
    g_clear_pointer(&tally->counted, g_hash_table_unref);
    g_hash_table_unref(tally->labels);
    g_hash_table_unref(tally->stacks);
    g_clear_pointer(&tally->threads, g_hash_table_unref);
    g_array_unref(tally->intervals);
    g_free(tally);
}

static void cache_free(void *data)
{
    PgCacheTally *tally = data;
    pg_bits_clear(&tally->absent);
    pg_bits_clear(&tally->evicted);
    g_free(tally);
}

void *pg_tallies_new(const PgPass *pass)
{
    PgSummary *summary = g_new0(PgSummary, 1);
    summary->pass = pass;
    summary->model = pass->model;
    summary->filter = pass->filter;
    summary->names = pass->names;
    summary->has_intervals = pg_run_holds(pass->model->header, PG_FACT(INTERVALS));
    summary->processes = g_hash_table_new_full(NULL, NULL, NULL, process_free);
    summary->caches = g_hash_table_new_full(NULL, NULL, NULL, cache_free);
    summary->labels = g_hash_table_new_full(hash_label, is_same_label, g_free, NULL);
    return summary;
}

void pg_tallies_free(void *data)
{
    PgSummary *summary = data;
    g_hash_table_unref(summary->processes);
    g_hash_table_unref(summary->caches);
    g_hash_table_unref(summary->labels);
    g_free(summary);
}

void pg_tally_forget_lookups(PgSummary *summary, PgProcessTally *process)
{
    process->generation = ++summary->generation;
    g_hash_table_remove_all(process->stacks);
    memset(process->regions, 0, sizeof process->regions);
}

void pg_tally_forget_names(PgProcessTally *process)
{
    process->cgroup = process->title = process->recent_thread = NULL;
    g_clear_pointer(&process->threads, g_hash_table_unref);
}

PgProcessTally *pg_tally_process(PgSummary *summary, uint32_t space)
{
    PgProcessTally *tally = g_hash_table_lookup(summary->processes, GUINT_TO_POINTER(space));
    if (!tally) {
        const PgProcess *process = pg_model_process(summary->model, space);
        if (!process)
            return NULL;
        tally = g_new0(PgProcessTally, 1);
        tally->process = process;
        tally->resident_bytes = process->ended ? 0 : process->resident_bytes;
        tally->mappings = g_hash_table_new_full(NULL, NULL, NULL, mapping_free);
        tally->labels = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        tally->stacks = g_hash_table_new(NULL, NULL);
        tally->intervals = g_array_new(FALSE, FALSE, sizeof(PgInterval));
        tally->interval = (PgInterval){.space = space, .start_time_ns = process->start_time_ns};
        tally->generation = ++summary->generation;
        g_hash_table_insert(summary->processes, GUINT_TO_POINTER(space), tally);
    }
    summary->recent_process = tally;
    return tally;
}

uint64_t pg_tally_peak(const PgSummary *summary, const PgProcessTally *process)
{
    gboolean met_a_start = summary->pass->span_count > process->span_count;
    return MAX(process->peak_resident_bytes, met_a_start ? process->resident_bytes : 0);
}

PgCacheTally *pg_tally_cache(PgSummary *summary, const PgFile *file)
{
    PgCacheTally *tally = g_hash_table_lookup(summary->caches, file);
    if (!tally) {
        tally = g_new0(PgCacheTally, 1);
        g_hash_table_insert(summary->caches, (void *)file, tally);
    }
    return tally;
}

static PgMappingTally *tally_of_mapping(PgSummary *summary, PgProcessTally *process,
                                        const PgMapping *mapping)
{
    PgMappingTally *tally = g_hash_table_lookup(process->mappings, mapping);
    if (tally)
        return tally;
    tally = g_new0(PgMappingTally, 1);
    tally->mapping = mapping;
    tally->base = mapping ? mapping->start - (mapping->file ? mapping->offset : 0) : 0;
    tally->name = pg_names_intern(summary->names, pg_names_mapping(summary->names, mapping));
    g_hash_table_insert(process->mappings, (void *)mapping, tally);
    return tally;
}

PgMappingTally *pg_tally_mapping(PgSummary *summary, PgProcessTally *process, uint64_t address)
{
    for (unsigned i = 0; i < PG_RECENT_REGIONS; i++)
        if (address - process->regions[i].start < process->regions[i].size_bytes)
            return process->regions[i].tally;
    const PgRegion *region = pg_address_space_find(process->process->mappings, address);
    PgMappingTally *tally = tally_of_mapping(summary, process, region ? region->mapping : NULL);
    if (region) {
        unsigned slot = process->next_region++ % PG_RECENT_REGIONS;
        process->regions[slot].start = region->start;
        process->regions[slot].size_bytes = region->end - region->start;
        process->regions[slot].tally = tally;
    }
    return tally;
}

PgMappingTally *pg_tally_counted(PgSummary *summary, PgProcessTally *process, const PgFile *file)
{
    process->counted = process->counted ?: g_hash_table_new_full(NULL, NULL, NULL, mapping_free);
    PgMappingTally *tally = g_hash_table_lookup(process->counted, file);
    if (!tally) {
        tally = g_new0(PgMappingTally, 1);
        tally->name = pg_names_intern(summary->names, file ? file->path : PG_COUNTED_NAME);
        tally->file = file;
        g_hash_table_insert(process->counted, (void *)file, tally);
    }
    return tally;
}

static PgLabelTally *tally_of_label(PgSummary *summary, PgProcessTally *process,
                                    const PgLabel *wanted)
{
    PgLabel *label = g_hash_table_lookup(summary->labels, wanted);
    if (!label) {
        label = g_memdup2(wanted, label_bytes(wanted));
        g_hash_table_add(summary->labels, label);
    }
    PgLabelTally *tally = g_hash_table_lookup(process->labels, label);
    if (!tally) {
        gboolean has_causes =
            label->view == PG_VIEW_STACK && pg_run_holds(summary->model->header, PG_FACT(CAUSES));
        tally = g_malloc0(sizeof *tally + (has_causes ? PG_CAUSE_COUNT * sizeof(uint64_t) : 0));
        tally->cause_faults = has_causes ? (uint64_t *)(tally + 1) : NULL;
        tally->label = label;
        g_hash_table_insert(process->labels, label, tally);
    }
    return tally;
}

static PgLabelTally *tally_of_name(PgSummary *summary, PgProcessTally *process, PgView view,
                                   const char *name, const char *file)
{
    return tally_of_label(summary, process, &(PgLabel){.view = view, .name = name, .file = file});
}

PgLabelTally *pg_tally_symbol(PgSummary *summary, PgProcessTally *process, PgMappingTally *mapping,
                              PgSymbolKind kind, uint64_t address)
{
    static const PgView views[] = {PG_VIEW_FUNCTION, PG_VIEW_VARIABLE, PG_VIEW_SECTION};
    const PgSymbol *symbol = mapping->recent[kind].symbol;
    if (symbol && address - mapping->mapping->bias - symbol->address < symbol->size_bytes &&
        mapping->mapping->image && mapping->mapping->image == mapping->recent[kind].image)
        return mapping->recent[kind].tally;
    symbol = pg_names_find(summary->names, mapping->mapping, kind, address);
    if (!symbol)
        return NULL;

    mapping->recent[kind].image = mapping->mapping->image;
    mapping->recent[kind].symbol = symbol;
    mapping->recent[kind].tally =
        tally_of_name(summary, process, views[kind], pg_names_readable(summary->names, symbol),
                      pg_names_symbol_file(summary->names, mapping->mapping, symbol));
    return mapping->recent[kind].tally;
}

PgLabelTally *pg_tally_unnamed_data(PgSummary *summary, PgProcessTally *process,
                                    const PgLabelTally *section)
{
    return tally_of_name(summary, process, PG_VIEW_VARIABLE, section->label->name,
                         section->label->file);
}

PgLabelTally *pg_tally_cgroup(PgSummary *summary, PgProcessTally *process)
{
    const char *path = process->process->cgroup;
    return tally_of_name(summary, process, PG_VIEW_CGROUP,
                         pg_names_intern(summary->names, *path ? path : NULL), NULL);
}

PgLabelTally *pg_tally_title(PgSummary *summary, PgProcessTally *process)
{
    return tally_of_name(summary, process, PG_VIEW_TITLE,
                         pg_names_intern(summary->names, pg_process_title(process->process)), NULL);
}

PgLabelTally *pg_tally_cause(PgSummary *summary, PgProcessTally *process, Pagein__Cause cause)
{
    return tally_of_label(
        summary, process,
        &(PgLabel){PG_VIEW_CAUSE, cause, .name = cause ? pg_cause_name(cause) : NULL});
}

PgLabelTally *pg_tally_thread(PgSummary *summary, PgProcessTally *process, uint32_t tid)
{
    process->threads = process->threads ?: g_hash_table_new(NULL, NULL);
    PgLabelTally *tally = g_hash_table_lookup(process->threads, GUINT_TO_POINTER(tid));
    if (!tally) {
        tally = tally_of_name(
            summary, process, PG_VIEW_THREAD,
            pg_names_intern(summary->names, pg_process_thread_name(process->process, tid)),
            pg_names_intern(summary->names, pg_process_name(process->process)));
        g_hash_table_insert(process->threads, GUINT_TO_POINTER(tid), tally);
    }
    return tally;
}

PgLabelTally *pg_tally_function(PgSummary *summary, PgProcessTally *process, uint64_t ip)
{
    size_t slot = (ip + (process->generation << 48)) * GOLDEN_RATIO >> (64 - PG_RECENT_IP_BITS);
    if (summary->recent_ips[slot].ip == ip &&
        summary->recent_ips[slot].generation == process->generation)
        return summary->recent_ips[slot].tally;

    PgMappingTally *code = pg_tally_mapping(summary, process, ip);
    PgLabelTally *tally = pg_tally_symbol(summary, process, code, PG_SYMBOL_FUNCTION, ip);
    if (!tally)
        tally = tally_of_name(summary, process, PG_VIEW_FUNCTION,
                              ip ? NULL : pg_names_frame(summary->names, NULL, 0)->function,
                              code->name);
    summary->recent_ips[slot].ip = ip;
    summary->recent_ips[slot].generation = process->generation;
    summary->recent_ips[slot].tally = tally;
    return tally;
}

PgLabelTally *pg_tally_stack(PgSummary *summary, PgProcessTally *process, PgTrigger trigger)
{
    PgLabelTally *tally = g_hash_table_lookup(process->stacks, GUINT_TO_POINTER(trigger.stack));
    const PgStack *stack = tally ? NULL : pg_model_stack(summary->model, trigger.stack);
    if (!stack)
        return tally;

    PgSite sites[PG_MAX_STACK_SITES];
    size_t depth = pg_names_stack(summary->names, process->process, trigger, sites);
    LabelBuffer buffer;
    buffer.label =
        (PgLabel){PG_VIEW_STACK, stack->end, depth, sites->frame->function, sites->frame->file};
    for (size_t i = 0; i < depth; i++)
        buffer.label.frames[i] = sites[i].frame;
    tally = tally_of_label(summary, process, &buffer.label);
    g_hash_table_insert(process->stacks, GUINT_TO_POINTER(trigger.stack), tally);
    return tally;
}
