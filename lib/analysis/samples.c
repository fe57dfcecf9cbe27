#include "analysis/samples.h"

#include <string.h>

#include "stream/bounds.h"
#include "stream/facts.h"

#define SAMPLE_BYTES(depth) (sizeof(PgSample) + (depth) * sizeof(PgSite *))

const char *pg_measure_name(PgMeasure measure)
{
    static const char *const names[PG_MEASURE_COUNT] = {
        "touches", "code", "written", "faults", "minor", "major", "latency",
    };
    return names[measure];
}

gboolean pg_measure_suits(PgMeasure measure, const Pagein__RunHeader *header)
{
    static const PgFacts needs[PG_MEASURE_COUNT] = {
        [PG_MEASURE_TOUCHES] = PG_FACT(TOUCHES),    [PG_MEASURE_CODE_TOUCHES] = PG_FACT(TOUCHES),
        [PG_MEASURE_WRITTEN] = PG_FACT(WRITES),     [PG_MEASURE_FAULTS] = PG_FACT(FAULTS),
        [PG_MEASURE_MINOR] = PG_FACT(MINOR_FAULTS), [PG_MEASURE_MAJOR] = PG_FACT(MAJOR_FAULTS),
        [PG_MEASURE_LATENCY] = PG_FACT(LATENCIES),
    };
    return pg_run_holds(header, needs[measure]);
}

static guint hash_site(const void *key)
{
    const PgSite *site = key;
    return (guint)site->ip * 31 + g_direct_hash(site->mapping);
}

/* The symbol counts too, since generated code is replaced in place. */
static gboolean is_same_site(const void *left, const void *right)
{
    const PgSite *a = left;
    const PgSite *b = right;
    return a->ip == b->ip && a->mapping == b->mapping && a->symbol == b->symbol;
}

static void free_site(void *site)
{
    g_free(((PgSite *)site)->frames);
    g_free(site);
}

static guint hash_sample(const void *key)
{
    const PgSample *sample = key;
    guint hash = sample->process->space * 31 + g_direct_hash(sample->mapping);
    for (size_t i = 0; i < sample->depth; i++)
        hash = hash * 1000003 + sample->sites[i]->index;
    return hash;
}

static gboolean is_same_sample(const void *left, const void *right)
{
    const PgSample *a = left;
    const PgSample *b = right;
    return a->process == b->process && a->mapping == b->mapping && a->depth == b->depth &&
           memcmp(a->sites, b->sites, a->depth * sizeof *a->sites) == 0;
}

PgSamples *pg_samples_new(const PgModel *model, PgNames *names, gboolean with_lines)
{
    PgSamples *samples = g_new(PgSamples, 1);
    *samples = (PgSamples){.model = model,
                           .samples = g_ptr_array_new_with_free_func(g_free),
                           .sites = g_ptr_array_new_with_free_func(free_site),
                           .names = names,
                           .with_lines = with_lines,
                           .sample_set = g_hash_table_new(hash_sample, is_same_sample),
                           .site_set = g_hash_table_new(hash_site, is_same_site),
                           .key = g_malloc0(SAMPLE_BYTES(PG_MAX_STACK_DEPTH))};
    return samples;
}

void pg_samples_free(PgSamples *samples)
{
    g_free(samples->key);
    g_hash_table_unref(samples->site_set);
    g_hash_table_unref(samples->sample_set);
    g_ptr_array_unref(samples->sites);
    g_ptr_array_unref(samples->samples);
    g_free(samples);
}

static const char *stand_in_name(PgNames *names, const PgMapping *mapping)
{
    const char *path = pg_names_mapping(names, mapping) ?: "[unknown]";
    const char *slash = strrchr(path, '/');
    g_autofree char *name = slash ? g_strdup_printf("[%s]", slash + 1) : g_strdup(path);
    return pg_names_intern(names, name);
}

static void name_site(const PgSamples *samples, PgSite *site)
{
    if (samples->with_lines) {
        const PgFrames *found = pg_names_frames(samples->names, site->mapping, site->ip);
        site->frame_count = found->count;
        site->frames = g_memdup2(found->frames, found->count * sizeof *found->frames);
    } else {
        site->frame_count = 1;
        site->frames = g_new0(PgSourceFrame, 1);
        site->frames->function = pg_names_readable(samples->names, site->symbol);
    }
    for (size_t i = 0; i < site->frame_count; i++)
        if (!site->frames[i].function)
            site->frames[i].function = stand_in_name(samples->names, site->mapping);
}

static const PgSite *site_at(PgSamples *samples, const PgProcess *process, uint64_t ip)
{
    PgSite key = {.mapping = pg_process_mapping(process, ip), .ip = ip};
    key.symbol = pg_names_find(samples->names, key.mapping, PG_SYMBOL_FUNCTION, ip);
    PgSite *site = g_hash_table_lookup(samples->site_set, &key);
    if (site)
        return site;
    site = g_memdup2(&key, sizeof key);
    site->index = samples->sites->len;
    name_site(samples, site);
    g_ptr_array_add(samples->sites, site);
    g_hash_table_add(samples->site_set, site);
    return site;
}

static void count(uint64_t *values, const PgItem *item)
{
    Pagein__Access access = item->event.access;
    gboolean is_touch = item->kind == PG_KIND(TOUCH);
    gboolean writes = access == PG_ACCESS(WRITE) || access == PG_ACCESS(KERNEL_WRITE);
    values[PG_MEASURE_TOUCHES] += is_touch;
    values[PG_MEASURE_CODE_TOUCHES] += is_touch && access == PG_ACCESS(EXEC);
    values[PG_MEASURE_WRITTEN] += (is_touch && writes) || item->kind == PG_KIND(DIRTY);
    values[PG_MEASURE_FAULTS] += pg_kind_is_fault(item->kind);
    values[PG_MEASURE_MINOR] += item->kind == PG_KIND(MINOR);
    values[PG_MEASURE_MAJOR] += item->kind == PG_KIND(MAJOR);
    values[PG_MEASURE_LATENCY] += item->event.latency_ns;
}

void pg_samples_add(PgSamples *samples, const PgItem *item)
{
    const PgProcess *process = pg_model_process(samples->model, item->space);
    if (!process || item->kind == PG_KIND(RETOUCH) || !pg_kind_is(item->kind, PG_IS_ACCESS))
        return;
    const PgMapping *mapping = pg_process_mapping(process, item->event.address);
    if (mapping && mapping->valgrind)
        return;

    const PgStack *stack = pg_model_stack(samples->model, item->event.stack);
    gboolean has_stack = stack && stack->depth;
    PgSample *key = samples->key;
    key->process = process;
    key->mapping = pg_names_intern(samples->names, pg_names_mapping(samples->names, mapping));
    key->depth = has_stack ? MIN(stack->depth, PG_MAX_STACK_DEPTH) : 1;
    for (size_t i = 0; i < key->depth; i++)
        key->sites[i] = site_at(samples, process, has_stack ? stack->ips[i] : item->event.ip);

    PgSample *sample = g_hash_table_lookup(samples->sample_set, key);
    if (!sample) {
        sample = g_memdup2(key, SAMPLE_BYTES(key->depth));
        g_ptr_array_add(samples->samples, sample);
        g_hash_table_add(samples->sample_set, sample);
    }
    count(sample->values, item);
}
