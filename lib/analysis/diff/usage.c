#include "lib/analysis/diff/usage.h"

#include <string.h>

#include "lib/analysis/names.h"
#include "lib/symbols/demangle.h"

/*
 * This is how many pages a huge page has. Sizes come from the recording and cannot be trusted, so
 * no item may stand for more pages than this.
 */
#define MAX_SPAN_PAGES 512

const PgUsageWords *pg_usage_words(PgUsageKind kind)
{
    static const PgUsageWords words[] = {
        [PG_USAGE_TOUCHES] = {"Memory touched", "Pages touched", "Functions that ran"},
        [PG_USAGE_TEXT] = {"Memory touched", "Pages touched", "Functions that touched a page"},
        [PG_USAGE_FAULTS] = {"Memory brought in", "Pages faulted on", "Functions that faulted"},
        [PG_USAGE_FUNCTIONS] = {"Memory under functions that ran", "Pages under functions that ran",
                                "Functions that ran"},
    };
    return &words[kind];
}

static void free_page(void *data)
{
    PgUsagePage *page = data;
    g_clear_pointer(&page->names, g_hash_table_unref);
    g_free(page);
}

static void free_file(void *data)
{
    PgUsageFile *file = data;
    g_hash_table_unref(file->pages);
    g_hash_table_unref(file->names);
    g_hash_table_unref(file->functions);
    g_free(file);
}

static PgUsageKind kind_of(const Pagein__RunHeader *header)
{
    if (pg_run_holds(header, PG_FACT(FAULTS)))
        return PG_USAGE_FAULTS;
    if (pg_run_holds(header, PG_FACT(FUNCTION_STARTS)))
        return PG_USAGE_FUNCTIONS;
    return pg_run_holds(header, PG_FACT(DESCRIPTIONS)) ? PG_USAGE_TEXT : PG_USAGE_TOUCHES;
}

static void *start(const PgPass *pass)
{
    PgUsage usage = {.model = pass->model,
                     .kind = kind_of(pass->model->header),
                     .files = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_file),
                     .summary = pg_summary_analysis.start(pass),
                     .names = pass->names,
                     .names_by_symbol = g_hash_table_new(NULL, NULL)};
    return g_memdup2(&usage, sizeof usage);
}

static void free_result(void *data)
{
    PgUsage *usage = data;
    g_hash_table_unref(usage->files);
    g_hash_table_unref(usage->names_by_symbol);
    pg_summary_analysis.free(usage->summary);

    g_free(usage);
}

static PgUsageFile *file_named(PgUsage *usage, const char *path)
{
    path = path ? path : "[unknown]";
    PgUsageFile *file = g_hash_table_lookup(usage->files, path);
    if (file)
        return file;
    file = g_new0(PgUsageFile, 1);
    file->path = pg_names_intern(usage->names, path);
    file->pages = g_hash_table_new_full(NULL, NULL, NULL, free_page);
    file->names = g_hash_table_new(g_str_hash, g_str_equal);
    file->functions = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(usage->files, (char *)file->path, file);
    return file;
}

static PgUsageFile *file_of(PgUsage *usage, const PgMapping *mapping)
{
    PgUsageFile *file = file_named(usage, pg_names_mapping(usage->names, mapping));
    if (!file->file && mapping && usage->kind != PG_USAGE_TEXT)
        file->file = mapping->file;
    return file;
}

void pg_usage_cut_suffixes(char *name)
{
    static const char *const suffixes[] = {" [clone ",    ".llvm.",      ".lto_priv.",
                                           ".constprop.", ".isra.",      ".part.",
                                           ".cold",       ".localalias", ".__uniq."};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        char *cut = strstr(name, suffixes[i]);
        if (cut && cut > name && cut[-1] != '.')
            *cut = '\0';
    }
}

/* Returns a symbol's name such that a function's parts and clones all have the function's name. */
static const char *stable_name(PgUsage *usage, const PgSymbol *symbol)
{
    const char *name = symbol ? g_hash_table_lookup(usage->names_by_symbol, symbol) : NULL;
    if (name || !symbol)
        return name;
    g_autofree char *linked = g_strdup(symbol->name);
    char *cut = usage->kind == PG_USAGE_TEXT ? (char *)pg_names_find_place(linked) : NULL;
    if (cut)
        *cut = '\0';
    pg_usage_cut_suffixes(linked);
    g_autofree char *readable = pg_demangle(g_strchomp(linked));
    name = *readable ? pg_names_intern(usage->names, readable) : NULL;
    g_hash_table_insert(usage->names_by_symbol, (void *)symbol, (char *)name);
    return name;
}

static void use_pages(PgUsage *usage, const PgMapping *mapping, uint64_t address,
                      uint64_t size_bytes, const char *name, gboolean is_known_by_it)
{
    if (!mapping || !mapping->file || usage->kind == PG_USAGE_TEXT)
        return;
    PgUsageFile *file = file_of(usage, mapping);
    unsigned shift = usage->model->page_shift;
    uint64_t offset = address - mapping->start + mapping->offset;
    uint64_t last = ((offset + MAX(size_bytes, 1) - 1) >> shift) - (offset >> shift);
    for (uint64_t i = 0; i <= MIN(last, MAX_SPAN_PAGES - 1); i++) {
        void *key = GSIZE_TO_POINTER(((offset >> shift) + i) << shift);
        PgUsagePage *page = g_hash_table_lookup(file->pages, key);
        if (!page)
            g_hash_table_insert(file->pages, key, page = g_new0(PgUsagePage, 1));
        if (!page->first_name)
            page->first_name = name;
        if (!name || !is_known_by_it)
            continue;
        if (!page->names)
            page->names = g_hash_table_new(NULL, NULL);
        g_hash_table_add(page->names, (char *)name);
        g_hash_table_add(file->names, (char *)name);
    }
}

static const PgSymbol *run_function(PgUsage *usage, const PgMapping *mapping, uint64_t address,
                                    size_t memory_pages)
{
    if (!mapping || mapping->valgrind)
        return NULL;
    PgUsageFile *file = file_of(usage, mapping);
    if (!usage->program && file->file && !pg_path_names_library(file->path))
        usage->program = file;
    const PgSymbol *symbol = pg_names_find(usage->names, mapping, PG_SYMBOL_FUNCTION, address);
    char *name = (char *)stable_name(usage, symbol);
    if (name) {
        memory_pages += GPOINTER_TO_SIZE(g_hash_table_lookup(file->functions, name));
        g_hash_table_insert(file->functions, name, GSIZE_TO_POINTER(memory_pages));
    }
    return symbol;
}

static void add_block(PgUsage *usage, const PgProcess *process, const PgBlock *block)
{
    const PgMapping *mapping = pg_process_mapping(process, block->address);
    if (!mapping || mapping->valgrind)
        return;
    const PgSymbol *symbol = run_function(usage, mapping, block->address, 0);
    gboolean is_whole = symbol && usage->kind == PG_USAGE_FUNCTIONS;
    use_pages(usage, mapping, is_whole ? symbol->address + mapping->bias : block->address,
              is_whole ? symbol->size_bytes : block->size_bytes, stable_name(usage, symbol), TRUE);
}

/*
 * Tells whether a mapping's pages are charged to the function that brings them in. Pages of a file
 * or of the stack are not, because the layout decides which function reaches them first.
 */
static gboolean is_memory(const PgMapping *mapping)
{
    return mapping && (mapping->kind == PG_MAPPING_HEAP || mapping->kind == PG_MAPPING_ANON);
}

/*
 * The rest of a huge page is reported after its fault, and is charged to the function that faulted.
 */
static void add_filled(PgUsage *usage, const PgProcess *process, const PgEvent *event)
{
    const PgTrigger *fault = &process->latest_fault;
    const PgMapping *mapping = pg_process_mapping(process, event->address);
    uint64_t first = event->address >> usage->model->page_shift;
    uint64_t faulted = fault->address >> usage->model->page_shift;
    if (!is_memory(mapping) || mapping != pg_process_mapping(process, fault->address) ||
        first / MAX_SPAN_PAGES != faulted / MAX_SPAN_PAGES)
        return;
    gboolean repeats_fault = faulted - first <= event->extra_pages;
    run_function(usage, pg_process_mapping(process, fault->ip), fault->ip,
                 event->extra_pages + 1 - repeats_fault);
}

static void add_event(PgUsage *usage, const PgProcess *process, const PgEvent *event)
{
    const PgMapping *mapping = pg_process_mapping(process, event->address);
    run_function(usage, pg_process_mapping(process, event->ip), event->ip,
                 is_memory(mapping) ? event->extra_pages + 1 : 0);
    gboolean is_code = event->access == PG_ACCESS(EXEC);
    const PgSymbol *symbol = pg_names_find(
        usage->names, mapping, is_code ? PG_SYMBOL_FUNCTION : PG_SYMBOL_VARIABLE, event->address);
    use_pages(usage, mapping, event->address,
              ((uint64_t)event->extra_pages << usage->model->page_shift) + 1,
              stable_name(usage, symbol),
              is_code || (symbol && symbol->size_bytes >> usage->model->page_shift));
}

static void observe(void *data, const PgStep *step)
{
    PgUsage *usage = data;
    pg_summary_analysis.observe(usage->summary, step);
    const PgItem *item = step->item;
    /* The few pages that a counted run names would pass for all that it used. */
    if (pg_run_is_counted(step->model->header))
        return;
    const PgProcess *process = step->weight ? step->process : NULL;
    if (process && item->kind == PG_KIND(BLOCK))
        add_block(usage, process, &item->block);
    else if (process && (pg_kind_is(item->kind, PG_IS_PAGE_IN)))
        add_event(usage, process, &item->event);
    else if (process && item->kind == PG_KIND(MAP))
        add_filled(usage, process, &item->event);
}

static void finish(void *data)
{
    PgUsage *usage = data;
    g_autoptr(PgRows) rows = pg_summary_rows(usage->summary, &(PgQuery){.view = PG_VIEW_FILE});
    for (guint i = 0; i < rows->rows->len; i++) {
        const PgRow *row = &g_array_index(rows->rows, PgRow, i);
        if (!row->filled_pages)
            continue;
        PgUsageFile *file = file_named(usage, row->file);
        file->page_count += row->pages;
        file->size_bytes += row->filled_pages << usage->model->page_shift;
    }
    usage->counts = rows->total.counts;
    g_autoptr(GList) files = g_hash_table_get_values(usage->files);
    for (const GList *each = files; each; each = each->next) {
        PgUsageFile *file = each->data;
        if (usage->kind == PG_USAGE_FUNCTIONS) {
            file->page_count = g_hash_table_size(file->pages);
            file->size_bytes = file->page_count << usage->model->page_shift;
        }
        usage->page_count += file->page_count;
        usage->size_bytes += file->size_bytes;
    }
}

const PgAnalysis pg_usage_analysis = {.needs = PG_FACTS_OF_PAGES | PG_FACT(FUNCTION_STARTS),
                                      .finish = finish,
                                      .start = start,
                                      .observe = observe,
                                      .free = free_result};
