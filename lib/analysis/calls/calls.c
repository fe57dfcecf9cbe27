#include "lib/analysis/calls/calls.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/compare.h"

/* A note has these values in place of addresses; see CallArc in the schema. */
#define NO_CALLER 0
#define SIGNAL 1

typedef struct {
    const char *module; /* interned, as is `name` */
    const char *name;
    uint64_t address;
    guint index;
} Function;

typedef struct {
    const Function *caller; /* NULL at the start of a thread */
    const Function *callee;
    PgCalls calls;
} Arc;

struct PgCallCounter {
    PgNames *names;
    gboolean is_unchanged;
    GHashTable *functions; /* a set of Function */
    GHashTable *arcs;      /* a set of Arc */
};

static guint hash_function(const void *key)
{
    const Function *function = key;
    return g_direct_hash(function->module) ^ g_int64_hash(&function->address);
}

static gboolean is_same_function(const void *left, const void *right)
{
    const Function *a = left;
    const Function *b = right;
    return a->module == b->module && a->name == b->name && a->address == b->address;
}

static guint hash_arc(const void *key)
{
    const Arc *arc = key;
    return (arc->caller ? arc->caller->index : 0) * 0x9e3779b1U + arc->callee->index;
}

static gboolean is_same_arc(const void *left, const void *right)
{
    const Arc *a = left;
    const Arc *b = right;
    return a->caller == b->caller && a->callee == b->callee;
}

static void *start(const PgPass *pass)
{
    PgCallCounter *counter = g_new0(PgCallCounter, 1);
    counter->names = pass->names;
    counter->functions = g_hash_table_new_full(hash_function, is_same_function, g_free, NULL);
    counter->arcs = g_hash_table_new_full(hash_arc, is_same_arc, g_free, NULL);
    return counter;
}

static void free_result(void *data)
{
    PgCallCounter *counter = data;
    g_hash_table_unref(counter->arcs);
    g_hash_table_unref(counter->functions);

    g_free(counter);
}

static Function describe(PgNames *names, const PgProcess *process, uint64_t address)
{
    if (address == SIGNAL)
        return (Function){.name = pg_names_intern(names, "[signal]")};
    const PgMapping *mapping = process ? pg_process_mapping(process, address) : NULL;
    const char *module = pg_names_mapping(names, mapping);
    const PgSymbol *symbol = pg_names_find(names, mapping, PG_SYMBOL_FUNCTION, address);
    uint64_t bias = mapping && mapping->image ? mapping->bias : 0;
    return (Function){.module = pg_names_intern(names, module ? module : "[unknown]"),
                      .name = pg_names_readable(names, symbol),
                      .address = symbol ? symbol->address : address - bias};
}

static const Function *function_at(PgCallCounter *counter, const PgProcess *process,
                                   uint64_t address)
{
    Function key = describe(counter->names, process, address);
    Function *function = g_hash_table_lookup(counter->functions, &key);
    if (!function) {
        key.index = g_hash_table_size(counter->functions);
        function = g_memdup2(&key, sizeof key);
        g_hash_table_add(counter->functions, function);
    }
    return function;
}

static void add_cost(PgCost *sum, const PgCost *cost)
{
    sum->instructions += cost->instructions;
    sum->pages += cost->pages;
    sum->ticks += cost->ticks;
}

static void add_calls(PgCalls *sum, const PgCalls *calls)
{
    sum->count += calls->count;
    sum->recursive_count += calls->recursive_count;
    add_cost(&sum->self, &calls->self);
    add_cost(&sum->total, &calls->total);
}

static void observe(void *data, const PgStep *step)
{
    PgCallCounter *counter = data;
    const PgItem *item = step->item;
    const PgProcess *process = step->process;
    if (!pg_item_note(item, PG_NOTE(CALLS)) || !step->weight)
        return;
    counter->is_unchanged = FALSE;
    for (size_t i = 0; i < item->note->calls->n_arcs; i++) {
        const Pagein__CallArc *part = item->note->calls->arcs[i];
        Arc key = {.callee = function_at(counter, process, part->callee)};
        if (part->caller != NO_CALLER)
            key.caller = function_at(counter, process, part->caller);
        Arc *arc = g_hash_table_lookup(counter->arcs, &key);
        if (!arc) {
            arc = g_memdup2(&key, sizeof key);
            g_hash_table_add(counter->arcs, arc);
        }
        add_calls(&arc->calls,
                  &(PgCalls){part->count,
                             MIN(part->recursive_count, part->count),
                             {part->self_instructions, part->self_pages, part->self_ticks},
                             {part->total_instructions, part->total_pages, part->total_ticks}});
    }
}

static PgCallFunction *copy_function(const Function *function)
{
    PgCallFunction *copy = g_new0(PgCallFunction, 1);
    copy->name = function->name ? g_strdup(function->name)
                                : g_strdup_printf("0x%" PRIx64, function->address);
    copy->module = g_strdup(function->module);
    copy->address = function->address;
    copy->callers = g_ptr_array_new();
    copy->callees = g_ptr_array_new_with_free_func(g_free);
    return copy;
}

static void free_function(void *data)
{
    PgCallFunction *function = data;
    g_free(function->name);
    g_free(function->module);
    g_ptr_array_unref(function->callers);
    g_ptr_array_unref(function->callees);
    g_free(function);
}

static int compare_functions(const void *left, const void *right)
{
    const PgCallFunction *a = *(const PgCallFunction *const *)left;
    const PgCallFunction *b = *(const PgCallFunction *const *)right;
    int order = PG_COMPARE(b->calls.total.instructions, a->calls.total.instructions);
    order = order ? order : strcmp(a->name, b->name);
    order = order ? order : g_strcmp0(a->module, b->module);
    return order ? order : PG_COMPARE(a->address, b->address);
}

static int compare_arcs(const void *left, const void *right)
{
    const PgCallArc *a = *(const PgCallArc *const *)left;
    const PgCallArc *b = *(const PgCallArc *const *)right;
    int order = PG_COMPARE(b->calls.total.instructions, a->calls.total.instructions);
    order = order ? order : compare_functions(&a->caller, &b->caller);
    return order ? order : compare_functions(&a->callee, &b->callee);
}

static void add_arc(PgCallProfile *profile, const Arc *arc)
{
    PgCallFunction *callee = profile->functions->pdata[arc->callee->index];
    add_calls(&callee->calls, &arc->calls);
    add_cost(&profile->cost, &arc->calls.self);
    profile->call_count += arc->calls.count;
    if (!arc->caller)
        return;
    PgCallFunction *caller = profile->functions->pdata[arc->caller->index];
    PgCallArc *copy = g_new(PgCallArc, 1);
    *copy = (PgCallArc){caller, callee, arc->calls};
    g_ptr_array_add(caller->callees, copy);
    g_ptr_array_add(callee->callers, copy);
}

gboolean pg_call_counter_has_news(const PgCallCounter *counter)
{
    return !counter->is_unchanged;
}

PgCallProfile *pg_call_counter_profile(PgCallCounter *counter)
{
    counter->is_unchanged = TRUE;
    PgCallProfile *profile = g_new0(PgCallProfile, 1);
    profile->functions = g_ptr_array_new_with_free_func(free_function);
    g_ptr_array_set_size(profile->functions, (int)g_hash_table_size(counter->functions));
    GHashTableIter all;
    void *key;
    for (g_hash_table_iter_init(&all, counter->functions);
         g_hash_table_iter_next(&all, &key, NULL);)
        profile->functions->pdata[((const Function *)key)->index] = copy_function(key);
    for (g_hash_table_iter_init(&all, counter->arcs); g_hash_table_iter_next(&all, &key, NULL);)
        add_arc(profile, key);

    g_ptr_array_sort(profile->functions, compare_functions);
    for (guint i = 0; i < profile->functions->len; i++) {
        const PgCallFunction *function = profile->functions->pdata[i];
        g_ptr_array_sort(function->callers, compare_arcs);
        g_ptr_array_sort(function->callees, compare_arcs);
    }
    return profile;
}

void pg_call_profile_free(PgCallProfile *profile)
{
    g_ptr_array_unref(profile->functions);
    g_free(profile);
}

uint64_t pg_cost_time_ns(const PgCost *cost, const Pagein__RunHeader *header)
{
    double time_ns = 1e9 * (double)cost->ticks / (double)MAX(header->cycles_per_second, 1);
    return (uint64_t)MIN(time_ns, 9e18);
}

const PgAnalysis pg_calls_analysis = {.needs = PG_FACT(CALLS),
                                      .reads_only_notes = TRUE,
                                      .start = start,
                                      .observe = observe,
                                      .free = free_result};
