#include "lib/analysis/memory/census.h"

#include "lib/base/compare.h"
#include "lib/model/visit.h"
#include "lib/recording/facts.h"

#define RECENT_COUNT 1024

/* Of all that its mappers say of a shared page, the highest value holds. */
typedef enum {
    HEAT_NEW, /* No sample has seen the page yet. */
    HEAT_COLD,
    HEAT_UNSAMPLED,
    HEAT_WARM,
} Heat;

typedef struct {
    const PgMemoryOwner *owner; /* It is NULL if no chosen process has the page. */
    uint32_t pid;
    uint32_t maker;
    uint32_t live_bytes_plus_1;
    uint8_t heat;
    bool is_shared;
    bool is_private;
    bool is_swapped;
} Page;

typedef struct {
    const PgMapping *mapping;
    uint32_t space;
    uint32_t file;
    uint32_t maker;
    uint32_t heap_maker; /* It is 1 for a freed page. */
} Key;

typedef struct {
    const PgModel *model;
    PgOwnerBook *book;
    const PgFilter *filter;
    PgCensus *census;
    uint32_t now_ms;
    uint64_t idle_ms;
    gboolean has_samples;
    GArray *places;  /* By an owner's index, this has 1 more than the position of its row. */
    PgTable *shared; /* Page, by frame or slot */
    uint64_t table_bytes;
    uint64_t sampled_count; /* The present process has this many pages that a sample has seen. */
    const PgMapping *judged_mapping;
    gboolean takes_mapping;
    struct {
        Key key;
        const PgMemoryOwner *owner;
    } recent[RECENT_COUNT];
} Taker;

const char *pg_amount_name(PgAmount amount)
{
    static const char *const names[] = {"resident", "cold",      "freed",   "pinned", "surviving",
                                        "shared",   "unsampled", "swapped", "copied"};
    return names[amount];
}

/* Returns the row of an owner, and adds it if it is new. */
static PgOwned *row_of(GArray *rows, GArray *places, const PgMemoryOwner *owner, uint32_t pid)
{
    if (owner->index >= places->len)
        g_array_set_size(places, owner->index + 1);
    guint *place = &g_array_index(places, guint, owner->index);
    if (!*place) {
        g_array_append_val(rows, ((PgOwned){.owner = owner, .pid = pid}));
        *place = rows->len;
    }
    PgOwned *row = &g_array_index(rows, PgOwned, *place - 1);
    row->pid = row->pid == pid ? pid : 0;
    return row;
}

static void count_page(Taker *taker, const Page *page)
{
    uint64_t page_bytes = taker->model->header->page_size;
    PgOwned *row = row_of(taker->census->rows, taker->places, page->owner, page->pid);
    row->owner_count = 1;
    row->bytes[page->is_swapped ? PG_AMOUNT_SWAPPED : PG_AMOUNT_RESIDENT] += page_bytes;
    if (page->is_swapped)
        return;
    taker->census->private_bytes += page->is_private ? page_bytes : 0;
    row->bytes[PG_AMOUNT_SHARED] += page->is_shared ? page_bytes : 0;
    row->bytes[PG_AMOUNT_COLD] += page->heat == HEAT_COLD ? page_bytes : 0;
    row->bytes[PG_AMOUNT_UNSAMPLED] += page->heat == HEAT_UNSAMPLED ? page_bytes : 0;
    if (page->live_bytes_plus_1 == 1) {
        row->bytes[PG_AMOUNT_FREED] += page_bytes;
    } else if (page->live_bytes_plus_1 &&
               page->live_bytes_plus_1 - 1 <= page_bytes / PG_PINNED_FRACTION) {
        row->bytes[PG_AMOUNT_PINNED] += page_bytes;
        row->bytes[PG_AMOUNT_SURVIVING] += page->live_bytes_plus_1 - 1;
    }
}

static Heat heat_of(Taker *taker, const PgVisit *visit, PgPageUsage page)
{
    if (!page.usage || !taker->idle_ms)
        return HEAT_NEW;
    if (page.usage == PG_USAGE(UNKNOWN))
        return HEAT_UNSAMPLED;
    taker->has_samples = TRUE;
    if (page.usage == PG_USAGE(ACCESSED) || taker->now_ms - page.idle_since_ms < taker->idle_ms)
        return page.is_doubtful ? HEAT_UNSAMPLED : HEAT_WARM;
    const PgTable *uses = taker->model->memory.uses;
    const uint32_t *used_ms = uses ? pg_table_peek(uses, visit->page->location) : NULL;
    return used_ms && *used_ms && taker->now_ms - *used_ms < taker->idle_ms ? HEAT_WARM : HEAT_COLD;
}

static const PgMemoryOwner *owner_of(Taker *taker, const PgVisit *visit, uint32_t file,
                                     PgHeapPage heap)
{
    Key key = {visit->region.mapping, visit->process->space, file, visit->page->maker,
               heap.live_bytes_plus_1 == 1 ? 1 : heap.maker};
    typeof(*taker->recent) *recent =
        &taker->recent[(key.maker + 31 * key.heap_maker + 7 * file) % RECENT_COUNT];
    if (!recent->owner || memcmp(&key, &recent->key, sizeof key) != 0) {
        recent->key = key;
        recent->owner = pg_owner_book_find(taker->book, visit->process, key.mapping,
                                           pg_model_file(taker->model, file), key.maker, heap);
    }
    return recent->owner;
}

static gboolean takes_mapping(Taker *taker, const PgMapping *mapping)
{
    if (!taker->filter || !taker->filter->mappings)
        return TRUE;
    if (mapping && mapping != taker->judged_mapping) {
        taker->judged_mapping = mapping;
        taker->takes_mapping = pg_filter_takes_mapping(taker->filter, pg_mapping_name(mapping));
    }
    return mapping && taker->takes_mapping;
}

static uint64_t key_of(const PgPage *page)
{
    return page->location +
           (page->state == PG_PAGE_SWAPPED ? (page->swap_device + 1) * (PG_MAX_LOCATION + 1) : 0);
}

/*
 * A shared page belongs to the process in which most of it is live, or else to the earliest code.
 */
static void merge(Page *known, const Page *page)
{
    Heat heat = MAX(known->heat, page->heat);
    uint32_t pid = !known->owner || known->pid == page->pid ? page->pid : 0;
    if (!known->owner || page->live_bytes_plus_1 > known->live_bytes_plus_1 ||
        (page->live_bytes_plus_1 == known->live_bytes_plus_1 && page->maker < known->maker))
        *known = *page;
    known->heat = heat;
    known->pid = pid;
    known->is_shared = TRUE;
}

static void visit_page(void *data, const PgVisit *visit)
{
    Taker *taker = data;
    const PgPage *state = visit->page;
    const PgMapping *mapping = visit->region.mapping;
    PgPageUsage usage = pg_usages_page(&visit->process->usages, visit->index);
    taker->census->step_count++;
    taker->sampled_count += usage.usage != PG_USAGE(ABSENT);
    gboolean is_swapped = state->state == PG_PAGE_SWAPPED;
    if ((state->state != PG_PAGE_RESIDENT && !is_swapped) ||
        (!is_swapped && pg_memory_is_zero(&taker->model->memory, state->location)) ||
        !takes_mapping(taker, mapping))
        return;
    const PgTable *cells = is_swapped ? taker->model->memory.swap[state->swap_device].table
                                      : taker->model->memory.frames.table;
    const PgCell *cell = cells && state->location ? pg_table_peek(cells, state->location) : NULL;
    uint32_t file = cell ? cell->file : 0;
    PgHeapPage heap = file ? (PgHeapPage){0} : pg_heap_page(&visit->process->heap, visit->index);
    Page page = {.owner = owner_of(taker, visit, file, heap),
                 .pid = visit->process->pid,
                 .maker = state->maker == PG_UNKNOWN_MAKER ? UINT32_MAX : state->maker,
                 .live_bytes_plus_1 = heap.live_bytes_plus_1,
                 .heat = is_swapped ? HEAT_NEW : heat_of(taker, visit, usage),
                 .is_private = !file && !(mapping && mapping->shared),
                 .is_swapped = is_swapped};
    const Page *lent =
        visit->process->loans && cell ? pg_table_peek(taker->shared, key_of(state)) : NULL;
    if (cell && (cell->shared || (lent && lent->is_shared)))
        merge(pg_table_get(taker->shared, key_of(state)), &page);
    else
        count_page(taker, &page);
}

/* A cell does not show that a child has borrowed it. */
static void mark_borrowed(void *data, const PgVisit *visit)
{
    Taker *taker = data;
    taker->census->step_count++;
    ((Page *)pg_table_get(taker->shared, key_of(visit->page)))->is_shared = TRUE;
}

static uint64_t count_sampled(const PgUsages *usages)
{
    uint64_t count = 0;
    const PgUsageBlock *block;
    for (uint64_t index = 0;
         usages->blocks && (block = pg_table_peek_next(usages->blocks, &index, UINT64_MAX));
         index++)
        count += __builtin_popcountll(block->low_bits | block->high_bits);
    return count;
}

/* Call this just after the process's pages have been visited. */
static uint64_t unseen_bytes(const Taker *taker, const PgProcess *process)
{
    uint64_t size_bytes = (count_sampled(&process->usages) - taker->sampled_count)
                          << taker->model->page_shift;
    return size_bytes - MIN(process->heap.own_bytes, size_bytes);
}

static int compare_sizes(const void *left, const void *right)
{
    const PgProcess *a = *(const PgProcess *const *)left;
    const PgProcess *b = *(const PgProcess *const *)right;
    return PG_COMPARE(b->pages_by_state[PG_PAGE_RESIDENT], a->pages_by_state[PG_PAGE_RESIDENT])
               ?: PG_COMPARE(a->space, b->space);
}

static void describe_processes(PgCensus *census, const PgModel *model, GPtrArray *chosen)
{
    g_ptr_array_sort(chosen, compare_sizes);
    census->process_count = chosen->len;
    for (guint i = 0; i < chosen->len; i++) {
        const PgProcess *process = chosen->pdata[i];
        census->program = census->program ?: g_strdup(pg_process_name(process));
        census->program_count += g_str_equal(census->program, pg_process_name(process));
        /* A forked child shares the library's tables with its parent, but for what it adds. */
        const PgProcess *parent = pg_model_process(model, process->parent_space);
        uint64_t shared_bytes =
            parent && !parent->ended && process->origin == PAGEIN__ORIGIN__ORIGIN_FORK
                ? parent->heap.own_bytes
                : 0;
        census->library_bytes +=
            process->heap.own_bytes - MIN(shared_bytes, process->heap.own_bytes);
        if (process->heap.allocator && !process->heap.obstacle) {
            census->allocator = census->allocator ?: g_strdup(process->heap.allocator);
        } else if (process->heap.obstacle && pg_run_holds(model->header, PG_FACT(HEAP)) &&
                   !census->unfollowed_count++) {
            census->unfollowed = g_strdup(pg_process_name(process));
            census->obstacle = g_strdup(process->heap.obstacle);
        }
    }
}

static void sum_up(const Taker *taker)
{
    PgCensus *census = taker->census;
    const PgModel *model = taker->model;
    for (guint i = 0; i < census->rows->len; i++) {
        const PgOwned *row = &g_array_index(census->rows, PgOwned, i);
        for (PgAmount amount = 0; amount < PG_AMOUNT_COUNT; amount++)
            census->bytes[amount] += row->bytes[amount];
        census->bytes_by_kind[row->owner->kind] += row->bytes[PG_AMOUNT_RESIDENT];
    }
    pg_owned_sort(census->rows, PG_AMOUNT_RESIDENT);
    gboolean *knows = census->knows;
    knows[PG_AMOUNT_RESIDENT] = knows[PG_AMOUNT_SHARED] = knows[PG_AMOUNT_SWAPPED] = TRUE;
    knows[PG_AMOUNT_FREED] = knows[PG_AMOUNT_PINNED] = knows[PG_AMOUNT_SURVIVING] =
        census->allocator != NULL;
    knows[PG_AMOUNT_UNSAMPLED] = census->idle_ns && pg_run_holds(model->header, PG_FACT(SAMPLES));
    /* In a run that is younger than `idle_ns`, only a page that was there before it can be cold. */
    gboolean is_young = census->time_ns - model->header->start_time_ns < census->idle_ns;
    knows[PG_AMOUNT_COLD] =
        knows[PG_AMOUNT_UNSAMPLED] &&
        (is_young ? !model->events_by_kind[PG_KIND(RESIDENT)]
                  : taker->has_samples && census->bytes[PG_AMOUNT_UNSAMPLED] <
                                              census->bytes[PG_AMOUNT_RESIDENT] / 10 * 9);
}

PgCensus *pg_census_take(const PgModel *model, PgOwnerBook *book, const PgCensusQuery *query)
{
    PgCensus *census = g_new(PgCensus, 1);
    *census = (PgCensus){.time_ns = MAX(model->time_ns, query->time_ns),
                         .idle_ns = query->idle_ns,
                         .rows = g_array_new(FALSE, FALSE, sizeof(PgOwned)),
                         .step_count = model->processes->len};
    g_autofree Taker *taker = g_new0(Taker, 1);
    taker->model = model;
    taker->book = book;
    taker->filter = query->filter;
    taker->census = census;
    taker->now_ms = pg_model_ms(model, census->time_ns);
    taker->idle_ms = query->idle_ns ? MAX(query->idle_ns / 1000000, 1) : 0;
    taker->places = g_array_new(FALSE, TRUE, sizeof(guint));
    taker->shared = pg_table_new(sizeof(Page), &taker->table_bytes);

    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    for (guint i = 0; i < model->processes->len; i++) {
        PgProcess *process = model->processes->pdata[i];
        if (!process->ended && process->loans)
            pg_process_visit_pages(model, process, PG_BORROWED_PAGES, mark_borrowed, taker);
        if (!process->ended && pg_filter_takes_process(query->filter, process))
            g_ptr_array_add(chosen, process);
    }
    for (guint i = 0; i < chosen->len; i++) {
        const PgProcess *process = chosen->pdata[i];
        taker->sampled_count = 0;
        pg_process_visit_pages(model, process, PG_ALL_PAGES, visit_page, taker);
        /* A forked child has its parent's samples, but not its parent's pages of files. */
        if (process->origin != PAGEIN__ORIGIN__ORIGIN_FORK)
            census->unseen_bytes += unseen_bytes(taker, process);
    }
    const Page *page;
    for (uint64_t key = 0; (page = pg_table_peek_next(taker->shared, &key, UINT64_MAX)); key++)
        if (page->owner)
            count_page(taker, page);
    describe_processes(census, model, chosen);
    sum_up(taker);
    pg_table_free(taker->shared);
    g_array_unref(taker->places);
    return census;
}

void pg_census_free(PgCensus *census)
{
    g_array_unref(census->rows);
    g_free(census->program);
    g_free(census->allocator);
    g_free(census->unfollowed);
    g_free(census->obstacle);
    g_free(census);
}

static int compare_rows(const void *left, const void *right, void *data)
{
    const PgOwned *a = left;
    const PgOwned *b = right;
    PgAmount amount = GPOINTER_TO_INT(data);
    return PG_COMPARE(b->bytes[amount], a->bytes[amount])
               ?: strcmp(a->owner->label, b->owner->label) ?: PG_COMPARE(a->owner->kind, b->owner->kind);
}

void pg_owned_sort(GArray *rows, PgAmount amount)
{
    g_array_sort_with_data(rows, compare_rows, GINT_TO_POINTER(amount));
}

GArray *pg_census_groups(const PgCensus *census, PgAmount amount)
{
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(PgOwned));
    g_autoptr(GArray) places = g_array_new(FALSE, TRUE, sizeof(guint));
    g_autoptr(GArray) rows = g_array_copy(census->rows);
    pg_owned_sort(rows, amount);
    for (guint i = 0; i < rows->len; i++) {
        const PgOwned *row = &g_array_index(rows, PgOwned, i);
        guint index = row->owner->group->index;
        if (!row->bytes[amount] && (index >= places->len || !g_array_index(places, guint, index)))
            continue;
        PgOwned *group = row_of(groups, places, row->owner->group, row->pid);
        if (!group->owner_count++)
            group->owner = row->owner;
        for (PgAmount each = 0; each < PG_AMOUNT_COUNT; each++)
            group->bytes[each] += row->bytes[each];
    }
    pg_owned_sort(groups, amount);
    return groups;
}
