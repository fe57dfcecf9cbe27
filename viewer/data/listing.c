#include "viewer/data/listing.h"

#include <string.h>

#include "lib/analysis/samples/samples.h"
#include "lib/base/compare.h"
#include "lib/base/printable.h"
#include "viewer/data/source_text.h"

/* The lines that a function has in one source file. */
typedef struct {
    const char *path;
    const PgSite *site; /* This is one of the places that lie in the file. */
    GHashTable *lines;  /* Count, by the line's number */
    uint64_t total;
    uint64_t last_stack;
} Source;

typedef struct {
    ListedLine line;
    uint64_t last_stack; /* A recursive stack counts only once for each line. */
} Count;

typedef struct ListingBuilder {
    const PgModel *model;
    PgNames *names;
    GStrv words; /* These are the three arguments of listing_choice(). */
    Listing *listing;
    GString *problems;
    GHashTable *matches;    /* This tells of each PgStackFrame whether it is the function's. */
    GHashTable *sources;    /* Source, by its interned path */
    const PgSite *any_site; /* This is one of the function's places, or NULL if it has none. */
    uint64_t stack_count;
} Builder;

int listing_choice(const char *function, const char *file, const char *path)
{
    g_autofree char *words = g_strjoin("\n", function, file, path ?: "", NULL);
    return (int)g_quark_from_string(words);
}

static void source_free(void *source)
{
    g_hash_table_unref(((Source *)source)->lines);
    g_free(source);
}

static void add_problem(const Builder *builder, PgValue sentence)
{
    g_string_append(builder->problems, builder->problems->len ? "\n" : "");
    pg_value_append(builder->problems, &sentence, FALSE);
}

static gboolean is_in_function(const Builder *builder, const PgStackFrame *frame)
{
    void *known;
    if (g_hash_table_lookup_extended(builder->matches, frame, NULL, &known))
        return known != NULL;
    g_autofree char *label = pg_printable(frame->label);
    g_autofree char *name = pg_printable(frame->function ?: "");
    g_autofree char *file = pg_printable_basename(frame->file ?: "");
    const char *function = builder->words[0];
    gboolean matches = strcmp(file, builder->words[1]) == 0 &&
                       (strcmp(label, function) == 0 || strcmp(name, function) == 0);
    g_hash_table_insert(builder->matches, (void *)frame, GINT_TO_POINTER(matches));
    return matches;
}

static Source *source_of(const Builder *builder, const char *path, const PgSite *site)
{
    Source *source = g_hash_table_lookup(builder->sources, path);
    if (!source) {
        source = g_new(Source, 1);
        *source = (Source){path, site, g_hash_table_new_full(NULL, NULL, NULL, g_free), 0, 0};
        g_hash_table_insert(builder->sources, (char *)path, source);
    }
    return source;
}

/* Code that was inlined from another file counts at the line that calls it. */
static void count_site(const Builder *builder, const PgSite *site, uint64_t weight, gboolean is_own)
{
    const PgStackFrame *innermost = pg_names_site_source(builder->names, site);
    const PgStackFrame *outermost = innermost;
    while (outermost->inlined_in)
        outermost = outermost->inlined_in;
    if (!outermost->source || outermost->line <= 0)
        return;
    Source *source = source_of(builder, outermost->source, site);
    source->total += source->last_stack == builder->stack_count ? 0 : weight;
    source->last_stack = builder->stack_count;
    for (const PgStackFrame *frame = innermost; frame; frame = frame->inlined_in) {
        if (frame->source != source->path || frame->line <= 0)
            continue;
        Count *count = g_hash_table_lookup(source->lines, GINT_TO_POINTER(frame->line));
        if (!count)
            g_hash_table_insert(source->lines, GINT_TO_POINTER(frame->line),
                                count = g_new0(Count, 1));
        count->line.number = frame->line;
        count->line.own += is_own ? weight : 0;
        count->line.total += count->last_stack == builder->stack_count ? 0 : weight;
        count->last_stack = builder->stack_count;
        is_own = FALSE;
    }
}

void listing_add(Builder *builder, const PgSite *const *sites, size_t depth, size_t own_index,
                 uint64_t weight)
{
    gboolean is_in_stack = FALSE;
    builder->stack_count++;
    for (size_t i = 0; i < depth; i++) {
        if (!is_in_function(builder, sites[i]->frame))
            continue;
        is_in_stack = TRUE;
        builder->any_site = sites[i];
        builder->listing->own += i == own_index ? weight : 0;
        count_site(builder, sites[i], weight, i == own_index);
    }
    builder->listing->total += is_in_stack ? weight : 0;
}

static const Source *busiest_source(const Builder *builder)
{
    const Source *busiest = NULL;
    GHashTableIter each;
    g_hash_table_iter_init(&each, builder->sources);
    for (const Source *source; g_hash_table_iter_next(&each, NULL, (void **)&source);)
        if (!busiest ||
            (PG_COMPARE(source->total, busiest->total) ?: strcmp(busiest->path, source->path)) > 0)
            busiest = source;
    return busiest;
}

static const PgFile *binary_of(const PgSite *site)
{
    return site->mapping ? site->mapping->image ?: site->mapping->file : NULL;
}

static void explain_no_lines(const Builder *builder)
{
    const PgFile *binary = binary_of(builder->any_site);
    PgNames *names = builder->names;
    if (!binary) {
        add_problem(
            builder,
            pg_text("No line is known: the run does not say which file this code came from."));
    } else if (pg_names_lines(names, binary)) {
        add_problem(builder,
                    PG_PHRASE("No line is known: {} has no line table for this function. Build it "
                              "with -g and record again, install its package of debug symbols, or "
                              "set PAGEIN_DEBUG_DIRS to the folder of its debug file.",
                              pg_text(binary->path)));
    } else {
        add_problem(builder,
                    PG_PHRASE("No line is known: the recorded build of {} is not on this machine. "
                              "Set PAGEIN_SYSROOT to a copy of the recorded machine’s files, or "
                              "PAGEIN_DEBUG_DIRS to the folder of its debug file.",
                              pg_text(binary->path)));
        const GPtrArray *refusals = pg_names_refusals(names);
        for (guint i = 0; i < refusals->len; i++)
            if (strstr(refusals->pdata[i], binary->path))
                add_problem(builder, PG_PHRASE("{}.", pg_text(refusals->pdata[i])));
    }
}

/* A script is its own binary, so the start of the run is all that it can be compared with. */
static void check_age(const Builder *builder, const Source *source, const SourceText *text)
{
    const PgFile *binary = binary_of(source->site);
    uint64_t built_ns = binary ? binary->modified_ns : 0;
    uint64_t limit_ns = built_ns ?: builder->model->header->start_wall_ns;
    if (limit_ns && text->modified_ns > limit_ns)
        add_problem(
            builder,
            PG_PHRASE("This file is newer than {}, so the counts may stand beside the wrong "
                      "lines. Choose the version that was recorded, or record again.",
                      pg_text(built_ns ? binary->path : "the recording")));
}

/* Returns the path at which to look for a source file, as a new string. */
static char *locate(const Builder *builder, const Source *source)
{
    PgNames *names = builder->names;
    uint64_t address = source->site->ip;
    PgBinary *binary = pg_names_lines(names, pg_names_link(names, source->site->mapping, &address));
    const char *folder = binary ? pg_binary_find_folder(binary, address) : NULL;
    g_autofree char *path =
        folder && g_path_is_absolute(folder) && !g_path_is_absolute(source->path)
            ? g_build_filename(folder, source->path, NULL)
            : g_strdup(source->path);
    g_autofree char *rooted = g_build_filename(g_getenv("PAGEIN_SYSROOT") ?: "", path, NULL);
    return g_strdup(g_file_test(rooted, G_FILE_TEST_EXISTS) ? rooted : path);
}

static gboolean read_source(const Builder *builder, const Source *source, const char *chosen_path,
                            SourceText *text)
{
    g_autofree char *path = *chosen_path ? g_strdup(chosen_path) : locate(builder, source);
    builder->listing->path = pg_printable(path);
    g_autoptr(GError) error = NULL;
    if (source_text_read(text, path, &error)) {
        check_age(builder, source, text);
        return TRUE;
    }
    add_problem(builder, PG_PHRASE("The source {} cannot be read: {}. Put a copy of it there, or "
                                   "choose the file if it lies elsewhere.",
                                   pg_text(path), pg_text(error->message)));
    return FALSE;
}

static int compare_lines(const void *left, const void *right)
{
    return PG_COMPARE(((const ListedLine *)left)->number, ((const ListedLine *)right)->number);
}

static void list_lines(const Builder *builder, const Source *source, const char *chosen_path)
{
    Listing *listing = builder->listing;
    SourceText text = {0};
    listing->is_read = read_source(builder, source, chosen_path, &text);
    guint text_count = listing->is_read ? text.lines->len : 0;
    g_array_set_size(listing->lines, text_count);
    GHashTableIter each;
    g_hash_table_iter_init(&each, source->lines);
    for (const Count *count; g_hash_table_iter_next(&each, NULL, (void **)&count);) {
        if ((guint)count->line.number <= text_count)
            g_array_index(listing->lines, ListedLine, count->line.number - 1) = count->line;
        else
            g_array_append_val(listing->lines, count->line);
    }
    for (guint i = 0; i < text_count; i++) {
        ListedLine *line = &g_array_index(listing->lines, ListedLine, i);
        line->number = (int)i + 1;
        line->text = g_steal_pointer(&text.lines->pdata[i]);
    }
    g_clear_pointer(&text.lines, g_ptr_array_unref);
    g_array_sort(listing->lines, compare_lines);
    if (listing->is_read && listing->lines->len > text_count)
        add_problem(builder, pg_text("Some counts lie past the end of this file, so it is not the "
                                     "version that was recorded."));
    for (guint i = 0; i < listing->lines->len; i++) {
        uint64_t total = g_array_index(listing->lines, ListedLine, i).total;
        listing->busiest_index = total > listing->most_total ? i : listing->busiest_index;
        listing->most_total = MAX(listing->most_total, total);
    }
    if (source->total < listing->total)
        add_problem(
            builder,
            PG_PHRASE("{} of the {} are not listed: they have no line, or lie in another file.",
                      listing_value(listing, listing->total - source->total),
                      listing_value(listing, listing->total)));
}

static void clear_line(void *line)
{
    g_free(((ListedLine *)line)->text);
}

Builder *listing_begin(const PgModel *model, PgNames *names, int choice, const char *amount)
{
    Listing *listing = g_new(Listing, 1);
    *listing = (Listing){.choice = choice,
                         .amount = amount,
                         .lines = g_array_new(FALSE, TRUE, sizeof(ListedLine)),
                         .progress = 1};
    g_array_set_clear_func(listing->lines, clear_line);
    pg_names_use_debug_files(names);
    Builder *builder = g_new(Builder, 1);
    *builder = (Builder){.model = model,
                         .names = names,
                         .words = g_strsplit(g_quark_to_string((GQuark)choice), "\n", 3),
                         .listing = listing,
                         .problems = g_string_new(NULL),
                         .matches = g_hash_table_new(NULL, NULL),
                         .sources = g_hash_table_new_full(NULL, NULL, NULL, source_free)};
    return builder;
}

Listing *listing_end(Builder *builder)
{
    Listing *listing = builder->listing;
    const Source *source = busiest_source(builder);
    if (source)
        list_lines(builder, source, builder->words[2]);
    else if (builder->any_site)
        explain_no_lines(builder);
    listing->problems = g_string_free(builder->problems, FALSE);
    g_hash_table_unref(builder->sources);
    g_hash_table_unref(builder->matches);
    g_strfreev(builder->words);
    g_free(builder);
    return listing;
}

void listing_free(Listing *listing)
{
    g_array_unref(listing->lines);
    g_free(listing->problems);
    g_free(listing->path);
    g_free(listing);
}

static void *answer(void *result, const SideQuestion *question)
{
    const PgSamples *samples = result;
    Builder *builder = listing_begin(samples->model, samples->names, question->choice, NULL);
    builder->listing->progress = question->progress;
    for (guint i = 0; i < samples->samples->len; i++) {
        const PgSample *sample = samples->samples->pdata[i];
        uint64_t weight = pg_counts_page_ins(&sample->counts);
        if (!weight || !pg_filter_takes_space(question->processes, sample->process->space))
            continue;
        const PgSite *sites[PG_MAX_STACK_SITES];
        for (size_t depth = 0; depth < sample->depth; depth++)
            sites[depth] = &sample->sites[depth]->site;
        listing_add(builder, sites, sample->depth, 0, weight);
    }
    return listing_end(builder);
}

const SideAnalysis listing_analysis = {&pg_samples_analysis, answer, (GDestroyNotify)listing_free,
                                       TRUE};
