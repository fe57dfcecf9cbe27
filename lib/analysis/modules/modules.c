#include "lib/analysis/modules/modules.h"

#include "lib/base/compare.h"
#include "lib/recording/facts.h"

/* The mappings of one file that lie together. They may turn out to be data rather than a module. */
typedef struct {
    PgModule module;
    const PgMapping *first;
    gboolean is_loaded;
} Candidate;

typedef struct {
    const PgProcess *process;
    GPtrArray *candidates;
    GHashTable *by_mapping; /* Candidate */
    GHashTable *latest;     /* Candidate, by PgFile */
    GTree *living;          /* Candidate, by start */
    PgLoading loading;      /* how a module that is mapped now counts as loaded */
    const Candidate *interpreter;
} Space;

struct PgModules {
    const PgPass *pass;
    GHashTable *spaces; /* Space, by PgProcess */
};

static void candidate_free(void *data)
{
    Candidate *candidate = data;
    pg_bits_clear(&candidate->module.pages);
    pg_bits_clear(&candidate->module.written);
    pg_bits_clear(&candidate->module.executed);
    g_free(candidate);
}

static void space_free(void *data)
{
    Space *space = data;
    g_tree_unref(space->living);
    g_hash_table_unref(space->latest);
    g_hash_table_unref(space->by_mapping);
    g_ptr_array_unref(space->candidates);
    g_free(space);
}

static void *start(const PgPass *pass)
{
    PgModules *modules = g_new0(PgModules, 1);
    modules->pass = pass;
    modules->spaces = g_hash_table_new_full(NULL, NULL, NULL, space_free);
    return modules;
}

static void free_result(void *data)
{
    PgModules *modules = data;
    g_hash_table_unref(modules->spaces);

    g_free(modules);
}

static int compare_starts(const void *left, const void *right)
{
    const PgModule *a = left;
    const PgModule *b = right;
    return PG_COMPARE(a->start, b->start);
}

/* Without the file's segments, its mappings are known to belong together only by their places. */
static gboolean continues(const Candidate *candidate, const PgMapping *mapping)
{
    if (!candidate || candidate->module.unloaded || mapping->start <= candidate->module.start)
        return FALSE;
    if (mapping->image)
        return mapping->bias == candidate->first->bias;
    return mapping->start < candidate->module.end || mapping->offset > 0;
}

static void unload(Space *space, Candidate *candidate, uint64_t time_ns)
{
    candidate->module.unloaded = TRUE;
    candidate->module.unload_time_ns = time_ns;
    g_tree_remove(space->living, candidate);
}

static Candidate *begin(Space *space, const PgMapping *mapping, uint64_t time_ns)
{
    Candidate *candidate = g_new0(Candidate, 1);
    candidate->first = mapping;
    candidate->module = (PgModule){.process = space->process,
                                   .file = mapping->file,
                                   .start = mapping->start,
                                   .valgrind = mapping->valgrind,
                                   .loading = space->loading,
                                   .load_time_ns = time_ns};
    Candidate *replaced = g_tree_lookup(space->living, candidate);
    if (replaced)
        unload(space, replaced, time_ns);
    g_tree_insert(space->living, candidate, candidate);
    g_ptr_array_add(space->candidates, candidate);
    g_hash_table_insert(space->latest, (void *)mapping->file, candidate);
    return candidate;
}

static void add_mapping(Space *space, const PgMapping *mapping, uint64_t time_ns)
{
    if (!mapping || g_hash_table_contains(space->by_mapping, mapping))
        return;
    Candidate *candidate = g_hash_table_lookup(space->latest, mapping->file ?: mapping->image);
    gboolean begins = !continues(candidate, mapping);
    if (begins && !mapping->file)
        return;
    if (begins)
        candidate = begin(space, mapping, time_ns);
    g_hash_table_insert(space->by_mapping, (void *)mapping, candidate);
    candidate->module.end = MAX(candidate->module.end, mapping->start + mapping->size_bytes);
    /* A library of data has no code, but it too is mapped by its segments. */
    candidate->is_loaded |= (mapping->protection & PROT_EXEC) ||
                            (!begins && mapping->image && mapping->protection & PROT_WRITE);
}

static Space *space_of(PgModules *modules, const PgProcess *process, const PgItem *item)
{
    Space *space = g_hash_table_lookup(modules->spaces, process);
    if (space)
        return space;
    space = g_new0(Space, 1);
    space->process = process;
    space->candidates = g_ptr_array_new_with_free_func(candidate_free);
    space->by_mapping = g_hash_table_new(NULL, NULL);
    space->latest = g_hash_table_new(NULL, NULL);
    space->living = g_tree_new(compare_starts);
    g_hash_table_insert(modules->spaces, (void *)process, space);

    gboolean starts = pg_item_note(item, PG_NOTE(PROCESS_START)) != NULL;
    /* A run that has each instruction cannot have joined a process that was running already. */
    gboolean is_new = process->origin == PAGEIN__ORIGIN__ORIGIN_EXEC ||
                      pg_run_holds(modules->pass->model->header, PG_FACT(BLOCKS));
    if (starts && process->origin == PAGEIN__ORIGIN__ORIGIN_FORK)
        space->loading = PG_LOADED_BY_FORK;
    else if (starts && is_new)
        space->loading = PG_LOADED_BY_EXEC;
    for (const PgRegion *region = pg_address_space_next(process->mappings, 0); region;
         region = pg_address_space_next(process->mappings, region->end))
        add_mapping(space, region->mapping, item->time_ns);
    return space;
}

static void unload_within(Space *space, uint64_t start, uint64_t size_bytes, uint64_t time_ns)
{
    for (PgModule from = {.start = start}; from.start >= start;) {
        GTreeNode *node = g_tree_lower_bound(space->living, &from);
        Candidate *candidate = node ? g_tree_node_value(node) : NULL;
        if (!candidate || candidate->module.start - start >= size_bytes)
            return;
        /* A program may move its own code to huge pages, and the rest of it stays. */
        if (candidate->module.end - start <= size_bytes)
            unload(space, candidate, time_ns);
        from.start = candidate->module.start + 1;
    }
}

static Candidate *candidate_at(const Space *space, uint64_t address)
{
    return g_hash_table_lookup(space->by_mapping, pg_process_mapping(space->process, address));
}

static void add_caller(PgNames *names, const Space *space, const Pagein__Load *note)
{
    Candidate *loaded = candidate_at(space, note->address);
    const PgMapping *code = pg_process_mapping(space->process, note->caller);
    if (!loaded || !code)
        return;
    loaded->module.caller_file = code->image;
    loaded->module.caller =
        pg_names_readable(names, pg_names_find(names, code, PG_SYMBOL_FUNCTION, note->caller));
}

static void add_note(PgModules *modules, Space *space, const PgItem *item)
{
    const Pagein__Note *note = item->note;
    if (note->body_case == PG_NOTE(LOAD))
        add_caller(modules->pass->names, space, note->load);
    if (note->body_case == PG_NOTE(UNMAP))
        unload_within(space, note->unmap->start, note->unmap->size_bytes, item->time_ns);
    if (note->body_case != PG_NOTE(MAP))
        return;
    unload_within(space, note->map->start, note->map->size_bytes, item->time_ns);
    add_mapping(space, pg_process_mapping(space->process, note->map->start), item->time_ns);
}

static guint count_loaded(const Space *space)
{
    guint count = 0;
    for (guint i = 0; i < space->candidates->len; i++) {
        const Candidate *candidate = g_ptr_array_index(space->candidates, i);
        count += candidate->is_loaded && !candidate->module.valgrind;
    }
    return count;
}

/*
 * Follows a process through its start-up. The first code to run is the interpreter's, if there is
 * one. Start-up ends when the program's own code runs.
 */
static void follow_code(Space *space, uint64_t ip)
{
    const Candidate *code = space->loading == PG_LOADED_LATER ? NULL : candidate_at(space, ip);
    if (!code || code == space->interpreter)
        return;
    if (space->loading == PG_LOADED_BY_EXEC && count_loaded(space) > 1) {
        space->interpreter = code;
        space->loading = PG_LOADED_AT_START;
    } else if (space->loading != PG_LOADED_AT_START || code->module.loading == PG_LOADED_BY_EXEC) {
        space->loading = PG_LOADED_LATER;
    }
}

static uint64_t add_new(PgBits *bits, uint64_t first, uint64_t count)
{
    uint64_t before = bits->count;
    pg_bits_add(bits, first, count);
    return bits->count - before;
}

static void add_access(const PgModel *model, Space *space, const PgItem *item)
{
    const PgEvent *event = &item->event;

    Candidate *candidate = candidate_at(space, event->address);
    if (!candidate)
        return;
    PgModule *module = &candidate->module;
    uint64_t page = event->address >> model->page_shift;
    uint64_t new_pages = add_new(&module->pages, page, 1);
    module->later_pages += space->loading == PG_LOADED_LATER ? new_pages : 0;
    if (pg_access_writes(event->access))
        pg_bits_add(&module->written, page, 1);
}

static void add_block(Space *space, const PgBlock *block)
{

    Candidate *candidate = candidate_at(space, block->address);
    if (!candidate)
        return;
    PgModule *module = &candidate->module;
    uint64_t new_bytes = add_new(&module->executed, block->address, block->size_bytes);
    module->later_executed_bytes += space->loading == PG_LOADED_LATER ? new_bytes : 0;
}

static void observe(void *modules, const PgStep *step)
{
    const PgItem *item = step->item;
    if (!step->process)
        return;
    Space *space = space_of(modules, step->process, item);
    if (item->kind == PG_KIND(NOTE)) {
        add_note(modules, space, item);
    } else if (item->kind == PG_KIND(BLOCK)) {
        follow_code(space, item->block.address);
        if (!step->left_out)
            add_block(space, &item->block);
    } else if (pg_kind_is(item->kind, PG_IS_ACCESS) && item->kind != PG_KIND(RETOUCH)) {
        follow_code(space, item->event.ip);
        /*
         * Valgrind's modules are listed too, so the test is `left_out` and not the step's weight.
         */
        if (!step->left_out)
            add_access(step->model, space, item);
    }
}

static gboolean is_chosen(const PgPass *pass, const PgModule *module)
{
    uint64_t begin_ns;
    uint64_t end_ns;
    pg_pass_span(pass, &begin_ns, &end_ns);
    const PgProcess *process = module->process;
    uint64_t gone_ns = module->unloaded ? module->unload_time_ns
                       : process->ended ? process->end_time_ns
                                        : UINT64_MAX;
    gboolean is_in_span =
        gone_ns >= begin_ns && (!pass->has_ended || module->load_time_ns < end_ns);
    return !pass->filter || (is_in_span && pg_filter_ever_takes_process(pass->filter, process) &&
                             pg_filter_takes_mapping(pass->filter, module->file->path));
}

GPtrArray *pg_modules_list(const PgModules *modules)
{
    GPtrArray *list = g_ptr_array_new();
    const GPtrArray *processes = modules->pass->model->processes;
    for (guint i = 0; i < processes->len; i++) {
        const Space *space = g_hash_table_lookup(modules->spaces, g_ptr_array_index(processes, i));
        for (guint n = 0; space && n < space->candidates->len; n++) {
            Candidate *candidate = g_ptr_array_index(space->candidates, n);
            if (candidate->is_loaded && is_chosen(modules->pass, &candidate->module))
                g_ptr_array_add(list, &candidate->module);
        }
    }
    return list;
}

gboolean pg_module_is_hardly_used(const PgModule *module)
{
    return module->loading >= PG_LOADED_AT_START && !module->valgrind &&
           module->later_executed_bytes < PG_HARDLY_USED_BYTES &&
           module->later_pages < PG_HARDLY_USED_PAGES;
}

const PgAnalysis pg_modules_analysis = {
    .needs = PG_FACT(MAPPINGS), .start = start, .observe = observe, .free = free_result};
