#include "lib/export/pprof.h"

#include <string.h>
#include <zlib.h>

#include "lib/base/printable.h"
#include "lib/base/quantity.h"
#include "lib/model/gaps.h"
#include "lib/recording/bytes.h"
#include "lib/recording/facts.h"
#include "lib/symbols/search.h"
#include "pprof.pb-c.h"

#define GZIP_WINDOW_BITS (15 + 16)
#define GZIP_MEMORY_LEVEL 8
#define MAX_LABELS 4

typedef struct {
    const PgProfile *source;
    const PgSamples *samples;
    GPtrArray *memory; /* all that the messages point to */
    GPtrArray *strings;
    GPtrArray *mappings;
    GPtrArray *functions;
    GHashTable *string_ids;   /* the id of each string, by its text before it was made printable */
    GHashTable *mapping_ids;  /* the id of each mapping, by PgMapping */
    GHashTable *function_ids; /* the id of each function, by the ids of its name and its source */
    GPtrArray *locations;
    /* the id of each location of an owner, by its function's id and line */
    GHashTable *location_ids;
} Builder;

static void *keep(Builder *builder, void *memory)
{
    g_ptr_array_add(builder->memory, memory);
    return memory;
}

#define NEW(builder, Type, count) ((Type *)keep(builder, g_new0(Type, count)))

static int64_t string_id(Builder *builder, const char *text)
{
    void *id;
    text = text ?: "";
    if (g_hash_table_lookup_extended(builder->string_ids, text, NULL, &id))
        return GPOINTER_TO_UINT(id);
    g_hash_table_insert(builder->string_ids, g_strdup(text),
                        GUINT_TO_POINTER(builder->strings->len));
    g_ptr_array_add(builder->strings, keep(builder, pg_printable(text)));
    return builder->strings->len - 1;
}

static uint64_t mapping_id(Builder *builder, const PgMapping *mapping)
{
    guint id = GPOINTER_TO_UINT(g_hash_table_lookup(builder->mapping_ids, mapping));
    if (id || !mapping)
        return id;
    Pprof__Mapping *entry = NEW(builder, Pprof__Mapping, 1);
    pprof__mapping__init(entry);
    g_ptr_array_add(builder->mappings, entry);
    g_hash_table_insert(builder->mapping_ids, (void *)mapping,
                        GUINT_TO_POINTER(builder->mappings->len));
    g_autofree char *build_id = pg_build_id_text(mapping->file ? mapping->file->build_id : NULL);
    entry->id = builder->mappings->len;
    entry->start = mapping->start;
    entry->end = mapping->start + mapping->size_bytes;
    entry->offset = mapping->offset;
    entry->path = string_id(builder, pg_names_mapping(builder->samples->names, mapping));
    entry->build_id = string_id(builder, build_id);
    entry->has_functions = TRUE;
    entry->has_sources = entry->has_lines = entry->has_inlined = builder->samples->with_lines;
    return entry->id;
}

/*
 * Adds the program's mapping first. pprof takes the first mapping for the program, but the first
 * code to run is the loader's.
 */
static void add_program(Builder *builder)
{
    for (guint i = 0; i < builder->samples->sites->len && !builder->mappings->len; i++) {
        const PgMapping *mapping =
            ((const PgSampleSite *)builder->samples->sites->pdata[i])->site.mapping;
        if (mapping && mapping->file && !pg_path_names_library(mapping->file->path))
            mapping_id(builder, mapping);
    }
}

static uint64_t function_id(Builder *builder, const PgStackFrame *frame)
{
    int64_t name = string_id(builder, frame->label);
    int64_t source = string_id(builder, frame->source);
    int64_t key = source << 32 | name;
    guint id = GPOINTER_TO_UINT(g_hash_table_lookup(builder->function_ids, &key));
    if (id)
        return id;
    Pprof__Function *entry = NEW(builder, Pprof__Function, 1);
    pprof__function__init(entry);
    g_ptr_array_add(builder->functions, entry);
    g_hash_table_insert(builder->function_ids, g_memdup2(&key, sizeof key),
                        GUINT_TO_POINTER(builder->functions->len));
    entry->id = builder->functions->len;
    entry->name = name;
    entry->source = source;
    return entry->id;
}

static Pprof__Location *location_of(Builder *builder, const PgSampleSite *kept)
{
    const PgSite *site = &kept->site;
    Pprof__Location *location = NEW(builder, Pprof__Location, 1);
    pprof__location__init(location);
    location->id = kept->index + 1;
    location->mapping = mapping_id(builder, site->mapping);
    location->address = site->ip;
    /* A run that has only Valgrind's descriptions does not know where its files were mapped. */
    if (site->mapping && site->mapping->file && !site->frame->function && !kept->frame->source &&
        !pg_run_holds(builder->samples->model->header, PG_FACT(DESCRIPTIONS))) {
        /* pprof looks for the missing names only in a mapping that claims to have none. */
        Pprof__Mapping *mapping = builder->mappings->pdata[location->mapping - 1];
        mapping->has_functions = mapping->has_sources = mapping->has_lines = mapping->has_inlined =
            FALSE;
    }
    for (const PgStackFrame *frame = kept->frame; frame; frame = frame->inlined_in)
        location->n_lines++;
    Pprof__Line **line = location->lines = NEW(builder, Pprof__Line *, location->n_lines);
    for (const PgStackFrame *frame = kept->frame; frame; frame = frame->inlined_in, line++) {
        pprof__line__init(*line = NEW(builder, Pprof__Line, 1));
        (*line)->function = function_id(builder, frame);
        (*line)->line = frame->line;
    }
    return location;
}

/* An owner stands for many addresses in many processes, so its locations have none. */
static uint64_t owner_location_id(Builder *builder, const PgStackFrame *frame)
{
    uint64_t function = function_id(builder, frame);
    void *key = GSIZE_TO_POINTER(function << 32 | (uint32_t)frame->line);
    guint id = GPOINTER_TO_UINT(g_hash_table_lookup(builder->location_ids, key));
    if (id)
        return id;
    Pprof__Location *location = NEW(builder, Pprof__Location, 1);
    pprof__location__init(location);
    g_ptr_array_add(builder->locations, location);
    g_hash_table_insert(builder->location_ids, key, GUINT_TO_POINTER(builder->locations->len));
    location->id = builder->locations->len;
    location->n_lines = 1;
    location->lines = NEW(builder, Pprof__Line *, 1);
    pprof__line__init(*location->lines = NEW(builder, Pprof__Line, 1));
    (*location->lines)->function = function;
    (*location->lines)->line = frame->line;
    return location->id;
}

static void add_label(Builder *builder, Pprof__Sample *sample, const char *key, const char *text)
{
    if (!text || !*text)
        return;
    Pprof__Label *label = sample->labels[sample->n_labels++] = NEW(builder, Pprof__Label, 1);
    pprof__label__init(label);
    label->key = string_id(builder, key);
    label->text = string_id(builder, text);
}

/* Returns a sample with its values and with room for its locations. `sample` or `row` is NULL. */
static Pprof__Sample *begin_sample(Builder *builder, const PgSample *sample, const PgOwned *row,
                                   size_t depth)
{
    Pprof__Sample *entry = NEW(builder, Pprof__Sample, 1);
    pprof__sample__init(entry);
    entry->locations = NEW(builder, uint64_t, depth);
    entry->values = NEW(builder, int64_t, PG_SAMPLE_TYPE_COUNT);
    for (PgSampleType type = 0; type < PG_SAMPLE_TYPE_COUNT; type++) {
        if (!pg_profile_has(builder->source, type))
            continue;
        uint64_t value = sample ? pg_profile_sample_value(builder->source, sample, type)
                                : pg_profile_owner_value(row, type);
        entry->values[entry->n_values++] = (int64_t)MIN(value, INT64_MAX);
    }
    uint32_t pid = sample ? sample->process->pid : row->pid;
    g_autofree char *digits = g_strdup_printf("%u", pid);
    entry->labels = NEW(builder, Pprof__Label *, MAX_LABELS);
    add_label(builder, entry, "pid", pid ? digits : NULL);
    return entry;
}

static Pprof__Sample *sample_of(Builder *builder, const PgSample *sample)
{
    Pprof__Sample *entry = begin_sample(builder, sample, NULL, sample->depth);
    for (size_t i = 0; i < sample->depth; i++)
        entry->locations[entry->n_locations++] = sample->sites[i]->index + 1;
    add_label(builder, entry, "process", pg_process_name(sample->process));
    add_label(builder, entry, "mapping", sample->mapping);
    add_label(builder, entry, "cause", pg_cause_name(sample->cause));
    return entry;
}

static Pprof__Sample *sample_of_owner(Builder *builder, const PgOwned *row)
{
    g_autoptr(GArray) frames = pg_profile_owner_frames(builder->source, row->owner);
    Pprof__Sample *entry = begin_sample(builder, NULL, row, frames->len);
    for (guint i = 0; i < frames->len; i++)
        entry->locations[entry->n_locations++] =
            owner_location_id(builder, &g_array_index(frames, PgStackFrame, i));
    add_label(builder, entry, "process", row->owner->program);
    add_label(builder, entry, "mapping", row->owner->mapping);
    add_label(builder, entry, "owner", pg_owner_kind_name(row->owner->kind));
    return entry;
}

/* Returns a new sentence on when the census was taken, or NULL if there is none. */
static char *describe_census(const PgProfile *source)
{
    const PgCensus *census = source->census;
    if (!census)
        return NULL;
    uint64_t start_ns = source->samples->model->header->start_time_ns;
    g_autofree char *time = pg_format_time(census->time_ns - MIN(start_ns, census->time_ns));
    g_autofree char *idle = pg_format_time(census->idle_ns);
    return census->knows[PG_AMOUNT_COLD]
               ? g_strdup_printf("resident memory as at %s; cold after %s", time, idle)
               : g_strdup_printf("resident memory as at %s", time);
}

static const char *unit_of(PgSampleType type)
{
    if (pg_sample_type_is_memory(type) || (PgMeasure)type == PG_MEASURE_BYTES)
        return "bytes";
    return (PgMeasure)type == PG_MEASURE_LATENCY ? "nanoseconds" : "count";
}

static void describe_run(Builder *builder, Pprof__Profile *profile)
{
    const PgModel *model = builder->samples->model;
    const Pagein__RunHeader *header = model->header;
    profile->measures = NEW(builder, Pprof__Measure *, PG_SAMPLE_TYPE_COUNT);
    for (PgSampleType type = 0; type < PG_SAMPLE_TYPE_COUNT; type++) {
        if (!pg_profile_has(builder->source, type))
            continue;
        Pprof__Measure *entry = NEW(builder, Pprof__Measure, 1);
        pprof__measure__init(entry);
        entry->name = string_id(builder, pg_sample_type_name(type));
        entry->unit = string_id(builder, unit_of(type));
        profile->measures[profile->n_measures++] = entry;
    }
    profile->wall_ns = (int64_t)header->start_wall_ns;
    if (pg_run_holds(header, PG_FACT(TIMES)))
        profile->duration_ns =
            pg_model_end_ns(model) - MIN(pg_model_end_ns(model), header->start_time_ns);

    g_auto(GStrv) words = pg_bytes_dup_all(header->command, header->n_command);
    const char *comments[] = {keep(builder, pg_printable_command((const char *const *)words)),
                              keep(builder, pg_model_describe_losses(model)),
                              pg_run_is_counted(header) ? PG_COUNTING_WORDS : NULL,
                              keep(builder, pg_model_describe_storms(model)),
                              keep(builder, describe_census(builder->source))};
    profile->comments = NEW(builder, int64_t, G_N_ELEMENTS(comments));
    for (size_t i = 0; i < G_N_ELEMENTS(comments); i++)
        if (comments[i] && *comments[i])
            profile->comments[profile->n_comments++] = string_id(builder, comments[i]);
}

/* A sink for protobuf-c, which hands over a few bytes at a time. */
typedef struct {
    ProtobufCBuffer base;
    z_stream stream;
    FILE *out;
} Gzip;

static void pump(Gzip *gzip, int flush)
{
    do {
        uint8_t chunk[1 << 14];
        gzip->stream.next_out = chunk;
        gzip->stream.avail_out = sizeof chunk;
        deflate(&gzip->stream, flush);
        fwrite(chunk, 1, sizeof chunk - gzip->stream.avail_out, gzip->out);
    } while (gzip->stream.avail_out == 0);
}

static void append_to_gzip(ProtobufCBuffer *buffer, size_t size_bytes, const uint8_t *data)
{
    Gzip *gzip = (Gzip *)buffer;
    gzip->stream.next_in = (uint8_t *)data;
    gzip->stream.avail_in = size_bytes;
    pump(gzip, Z_NO_FLUSH);
}

static void write_gzipped(FILE *out, const Pprof__Profile *profile)
{
    Gzip gzip = {.base = {append_to_gzip}, .out = out};
    if (deflateInit2(&gzip.stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                     GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("out of memory");
    pprof__profile__pack_to_buffer(profile, &gzip.base);
    pump(&gzip, Z_FINISH);
    deflateEnd(&gzip.stream);
}

void pg_pprof_write(FILE *out, const PgProfile *source, PgSampleType shown)
{
    const PgSamples *samples = source->samples;
    g_autoptr(GPtrArray) memory = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) strings = g_ptr_array_new();
    g_autoptr(GPtrArray) mappings = g_ptr_array_new();
    g_autoptr(GPtrArray) functions = g_ptr_array_new();
    g_autoptr(GHashTable) string_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) mapping_ids = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) function_ids =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GPtrArray) locations = g_ptr_array_new();
    g_autoptr(GHashTable) location_ids = g_hash_table_new(NULL, NULL);
    Builder builder = {source,     samples,     memory,       strings,   mappings,    functions,
                       string_ids, mapping_ids, function_ids, locations, location_ids};
    string_id(&builder, "");

    Pprof__Profile profile = PPROF__PROFILE__INIT;
    describe_run(&builder, &profile);
    profile.default_measure = string_id(&builder, pg_sample_type_name(shown));
    add_program(&builder);
    for (guint i = 0; i < samples->sites->len; i++)
        g_ptr_array_add(locations, location_of(&builder, samples->sites->pdata[i]));
    guint owner_count = source->census ? source->census->rows->len : 0;
    profile.samples = NEW(&builder, Pprof__Sample *, samples->samples->len + owner_count);
    for (guint i = 0; i < samples->samples->len; i++)
        profile.samples[profile.n_samples++] = sample_of(&builder, samples->samples->pdata[i]);
    for (guint i = 0; i < owner_count; i++)
        profile.samples[profile.n_samples++] =
            sample_of_owner(&builder, &g_array_index(source->census->rows, PgOwned, i));

    profile.n_locations = locations->len;
    profile.locations = (Pprof__Location **)locations->pdata;
    profile.n_mappings = mappings->len;
    profile.mappings = (Pprof__Mapping **)mappings->pdata;
    profile.n_functions = functions->len;
    profile.functions = (Pprof__Function **)functions->pdata;
    profile.n_strings = strings->len;
    profile.strings = (char **)strings->pdata;
    write_gzipped(out, &profile);
}
