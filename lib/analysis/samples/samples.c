#include "lib/analysis/samples/samples.h"

#include <string.h>

#include "lib/recording/bounds.h"
#include "lib/recording/facts.h"

#define SAMPLE_BYTES(depth) (sizeof(PgSample) + (depth) * sizeof(PgSampleSite *))

const char *pg_measure_name(PgMeasure measure)
{
    static const char *const names[PG_MEASURE_COUNT] = {
        "touches", "code", "written", "faults", "minor", "major", "latency", "bytes",
    };
    return names[measure];
}

gboolean pg_measure_suits(PgMeasure measure, const Pagein__RunHeader *header)
{
    static const PgFacts needs[PG_MEASURE_COUNT] = {
        [PG_MEASURE_TOUCHES] = PG_FACT(TOUCHES),    [PG_MEASURE_CODE_TOUCHES] = PG_FACT(TOUCHES),
        [PG_MEASURE_WRITTEN] = PG_FACT(WRITES),     [PG_MEASURE_FAULTS] = PG_FACT(FAULTS),
        [PG_MEASURE_MINOR] = PG_FACT(MINOR_FAULTS), [PG_MEASURE_MAJOR] = PG_FACT(MAJOR_FAULTS),
        [PG_MEASURE_LATENCY] = PG_FACT(LATENCIES),  [PG_MEASURE_BYTES] = PG_FACT(CAUSES),
    };
    return pg_run_holds(header, needs[measure]) &&
           (measure != PG_MEASURE_BYTES || pg_run_knows_fault_bytes(header));
}

uint64_t pg_measure_value(PgMeasure measure, const PgModel *model, const PgCounts *counts)
{
    const uint64_t values[PG_MEASURE_COUNT] = {
        counts->touches,      counts->code_touches,
        counts->written,      counts->minor_faults + counts->major_faults,
        counts->minor_faults, counts->major_faults,
        counts->latency_ns,   counts->fault_pages << model->page_shift,
    };
    return values[measure];
}

static guint hash_site(const void *key)
{
    const PgSite *site = key;
    return (guint)site->ip * 31 + g_direct_hash(site->mapping);
}

/* Two sites must have the same frame too, since generated code is replaced in place. */
static gboolean is_same_site(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(PgSite)) == 0;
}

static guint hash_sample(const void *key)
{
    const PgSample *sample = key;
    guint hash =
        sample->process->space * 31 + g_direct_hash(sample->mapping) + sample->cause + sample->tid;
    for (size_t i = 0; i < sample->depth; i++)
        hash = hash * 1000003 + sample->sites[i]->index;
    return hash;
}

static gboolean is_same_sample(const void *left, const void *right)
{
    const PgSample *a = left;
    const PgSample *b = right;
    return a->process == b->process && a->mapping == b->mapping && a->cause == b->cause &&
           a->tid == b->tid && a->depth == b->depth &&
           memcmp(a->sites, b->sites, a->depth * sizeof *a->sites) == 0;
}

static void *start(const PgPass *pass)
{
    PgSamples *samples = g_new(PgSamples, 1);
    *samples = (PgSamples){.model = pass->model,
                           .names = pass->names,
                           .samples = g_ptr_array_new_with_free_func(g_free),
                           .sites = g_ptr_array_new_with_free_func(g_free),
                           .sample_set = g_hash_table_new(hash_sample, is_same_sample),
                           .site_set = g_hash_table_new(hash_site, is_same_site),
                           .key = g_malloc0(SAMPLE_BYTES(PG_MAX_STACK_SITES))};
    return samples;
}

static void free_samples(void *data)
{
    PgSamples *samples = data;
    g_free(samples->key);
    g_hash_table_unref(samples->site_set);
    g_hash_table_unref(samples->sample_set);
    g_ptr_array_unref(samples->sites);
    g_ptr_array_unref(samples->samples);
    g_free(samples);
}

static const PgSampleSite *keep_site(PgSamples *samples, const PgSite *site)
{
    PgSampleSite *kept = g_hash_table_lookup(samples->site_set, site);
    if (kept)
        return kept;
    kept = g_new(PgSampleSite, 1);
    *kept = (PgSampleSite){*site, site->frame, samples->sites->len};
    if (samples->with_lines)
        kept->frame = pg_names_site_source(samples->names, site);
    g_ptr_array_add(samples->sites, kept);
    g_hash_table_add(samples->site_set, kept);
    return kept;
}

PgSample *pg_samples_find(PgSamples *samples, const PgStep *step, uint32_t tid, PgTrigger trigger,
                          const PgMapping *mapping)
{
    PgSite sites[PG_MAX_STACK_SITES];
    PgSample *key = samples->key;
    key->process = step->process;
    key->mapping = pg_names_symbol_file(samples->names, mapping, NULL);
    key->cause = trigger.cause;
    key->tid = samples->by_thread ? tid : 0;
    key->depth = pg_names_stack(samples->names, step->process, trigger, sites);
    for (size_t i = 0; i < key->depth; i++)
        key->sites[i] = keep_site(samples, &sites[i]);

    PgSample *sample = g_hash_table_lookup(samples->sample_set, key);
    if (!sample) {
        sample = g_memdup2(key, SAMPLE_BYTES(key->depth));
        sample->thread =
            pg_names_intern(samples->names, pg_process_thread_name(step->process, tid));
        const PgStack *stack = pg_model_stack(samples->model, trigger.stack);
        sample->stack_end = stack ? stack->end : PG_STACK_END(UNKNOWN);
        sample->address = trigger.address;
        sample->time_ns = step->item->time_ns;
        g_ptr_array_add(samples->samples, sample);
        g_hash_table_add(samples->sample_set, sample);
    }
    return sample;
}

static void observe(void *samples, const PgStep *step)
{
    const PgItem *item = step->item;
    if (!step->process || !step->weight || !pg_kind_is(item->kind, PG_IS_ACCESS) ||
        item->kind == PG_KIND(RETOUCH))
        return;
    PgSample *sample = pg_samples_find(samples, step, item->event.tid, pg_step_trigger(step),
                                       pg_step_mapping(step));
    pg_counts_add_event(&sample->counts, item, step->weight);
}

const PgAnalysis pg_samples_analysis = {
    .needs = PG_FACTS_OF_PAGES, .start = start, .observe = observe, .free = free_samples};
