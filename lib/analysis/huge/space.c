#include "lib/analysis/huge/space.h"

#include "lib/analysis/huge/layout.h"

/* A page is traced back through this many ended ancestors. A daemon has two. */
#define MAX_ENDED_ANCESTORS 8

typedef struct {
    PgHugeArea
        /*
         * This is set while a private page is in use. It is an ancestor's area until the page is
         * copied.
         */
        *area;
    uint32_t region;
    uint32_t interval; /* the latest interval in which the process used the page */
} Page;

/* An area as its users hold it. Shared memory and code can have several users. */
typedef struct {
    PgHugeArea *area;
    /* For shared memory and code, a word for each page, set once the page is in use. */
    PgTable *pages;
    uint64_t reserved_bytes; /* The huge pages that are reserved, if the area is shared memory. */
    uint64_t user_count;
} Holding;

/* One process's use of an area. */
typedef struct {
    Holding *holding;
    uint64_t mapped_pages; /* When this falls to 0, the process lets go of shared memory or code. */
    /* The size of the copy of code that this process made for itself and its forks. */
    uint64_t copy_bytes;
    gboolean is_held;

    /* The TLB entries of the latest interval, and the interval in which each region was used. */
    uint32_t interval;
    uint64_t small_entries;
    uint64_t huge_entries;
    PgTable *region_intervals;
} Use;

typedef struct {
    PgPlacement placement;
    const PgHugeSpace *space; /* This is an ancestor's space until the process touches the site. */
    Use *use;                 /* NULL if the mapping is of no interest */
} Site;

/* The addresses of a site. A table keeps each span under the index of its last page. */
typedef struct {
    uint64_t first_page;
    Site *site;
} Span;

struct PgHugeSpace {
    PgHugeRun *run;
    const PgProcess *process;
    PgHugeSpace *parent;
    uint64_t forked_at;
    /* It counts the process while it lives, and each child that is still held. */
    uint64_t holder_count;
    gboolean has_ended;
    /* A recorder may repeat a child's mappings before the child runs. */
    gboolean is_being_announced;

    PgHugeLayout layout;
    PgTable *pages;
    PgTable *spans;
    Site *break_site;
    Use *gathering[PG_HUGE_AREA_SCATTERED +
                   /*
                    * The use of each kind of area that gathers many mappings, indexed by the kind.
                    */
                   1];
    GHashTable *uses; /* Use, by its Holding */
    GPtrArray *sites;
    uint32_t interval;
};

static void holding_clear(void *holding)
{
    g_clear_pointer(&((Holding *)holding)->pages, pg_table_free);
}

static void holding_release(void *holding)
{
    g_rc_box_release_full(holding, holding_clear);
}

void pg_huge_run_init(PgHugeRun *run)
{
    run->areas = g_ptr_array_new_with_free_func((GDestroyNotify)pg_area_free);
    run->commons = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, holding_release);
}

void pg_huge_run_clear(PgHugeRun *run)
{
    g_hash_table_unref(run->commons);
    g_ptr_array_unref(run->areas);
}

static gboolean is_common(PgAreaKind kind)
{
    return kind == PG_HUGE_AREA_SHARED || kind == PG_HUGE_AREA_TEXT;
}

static void let_go(Use *use)
{
    Holding *holding = use->holding;
    if (!use->is_held)
        return;
    use->is_held = FALSE;
    if (use->copy_bytes)
        pg_area_reserve(holding->area, (int64_t)-use->copy_bytes);
    use->copy_bytes = 0;
    if (--holding->user_count > 0)
        return;
    pg_area_empty(holding->area);
    holding->reserved_bytes = 0;
    if (holding->pages)
        pg_table_clear(holding->pages, 0, UINT64_MAX);
}

static void use_free(void *data)
{
    Use *use = data;
    let_go(use);
    holding_release(use->holding);
    g_clear_pointer(&use->region_intervals, pg_table_free);
    g_free(use);
}

static Use *use_holding(PgHugeSpace *space, Holding *holding)
{
    Use *use = g_hash_table_lookup(space->uses, holding);
    if (!use) {
        use = g_new0(Use, 1);
        use->holding = g_rc_box_acquire(holding);
        g_hash_table_insert(space->uses, holding, use);
    }
    holding->user_count += !use->is_held;
    use->is_held = TRUE;
    return use;
}

static Use *use_new_area(PgHugeSpace *space, PgAreaKind kind, const PgMapping *mapping)
{
    PgAreaContext *context = &space->run->context;
    Holding *holding = g_rc_box_new0(Holding);
    holding->area = pg_area_new(kind, space->process, mapping, context);
    holding->pages = is_common(kind) ? pg_table_new(sizeof(uint64_t), &context->table_bytes) : NULL;
    g_ptr_array_add(space->run->areas, holding->area);
    Use *use = use_holding(space, holding);
    holding_release(holding);
    return use;
}

static Use *use_private_area(PgHugeSpace *space, PgAreaKind kind, const PgMapping *mapping)
{
    if (kind == PG_HUGE_AREA_ANON)
        return use_new_area(space, kind, mapping);
    if (space->gathering[kind])
        return space->gathering[kind];
    Use *use = space->gathering[kind] = use_new_area(space, kind, mapping);
    const PgHugeSpace *heir = space;
    for (int i = 0; heir->parent && i < MAX_ENDED_ANCESTORS; i++, heir = heir->parent) {
        if (heir->parent->gathering[kind]) {
            use->holding->area->original = heir->parent->gathering[kind]->holding->area;
            use->holding->area->forked_at = heir->forked_at;
            break;
        }
    }
    return use;
}

/*
 * Returns the process's use of shared memory or code, and reserves its huge pages. When these are
 * mapped, the preloaded library copies all of the code, and fills each whole region of the shared
 * memory.
 */
static Use *use_common_area(PgHugeSpace *space, const PgPlacement *placement,
                            const PgMapping *mapping)
{
    g_autofree char *identity = pg_origin_identity(mapping);
    Holding *known = identity ? g_hash_table_lookup(space->run->commons, identity) : NULL;
    Use *use = known ? use_holding(space, known) : use_new_area(space, placement->kind, mapping);
    Holding *holding = use->holding;
    if (identity && !known)
        g_hash_table_insert(space->run->commons, g_steal_pointer(&identity),
                            g_rc_box_acquire(holding));
    uint64_t whole_bytes = placement->huge_end - placement->huge_start;
    if (holding->area->kind == PG_HUGE_AREA_SHARED && whole_bytes > holding->reserved_bytes) {
        pg_area_reserve(holding->area, (int64_t)(whole_bytes - holding->reserved_bytes));
        holding->reserved_bytes = whole_bytes;
    } else if (holding->area->kind == PG_HUGE_AREA_TEXT && !use->copy_bytes) {
        use->copy_bytes = (mapping->size_bytes + PG_HUGE_BYTES - 1) & -PG_HUGE_BYTES;
        pg_area_reserve(holding->area, (int64_t)use->copy_bytes);
    }
    return use;
}

PgHugeSpace *pg_huge_space_new(PgHugeRun *run, const PgProcess *process, PgHugeSpace *parent)
{
    uint64_t *table_bytes = &run->context.table_bytes;
    PgHugeSpace space = {
        .run = run,
        .process = process,
        .parent = parent,
        .forked_at = run->context.totals.clock,
        .holder_count = 1,
        .is_being_announced = parent != NULL,
        .layout = parent ? parent->layout : (PgHugeLayout){0},
        .pages = parent ? pg_table_copy(parent->pages, table_bytes)
                        : pg_table_new(sizeof(Page), table_bytes),
        .spans = parent ? pg_table_copy(parent->spans, table_bytes)
                        : pg_table_new(sizeof(Span), table_bytes),
        .uses = g_hash_table_new_full(NULL, NULL, NULL, use_free),
        .sites = g_ptr_array_new_with_free_func(g_free),
        .interval = parent ? parent->interval + 1 : 1,
    };
    if (parent)
        parent->holder_count++;
    return g_memdup2(&space, sizeof space);
}

void pg_huge_space_end(PgHugeSpace *space)
{
    space->has_ended = TRUE;
    while (space && --space->holder_count == 0) {
        PgHugeSpace *parent = space->parent;
        g_hash_table_unref(space->uses);
        g_ptr_array_unref(space->sites);
        pg_table_free(space->pages);
        pg_table_free(space->spans);
        g_free(space);
        space = parent;
    }
}

/* ---- Sites ---- */

typedef struct {
    uint64_t first;
    uint64_t end;
} Pages;

/* Returns the pages of a range of addresses. A range that is empty or wraps around has no pages. */
static Pages pages_of(const PgHugeSpace *space, uint64_t start, uint64_t size_bytes)
{
    unsigned shift = space->run->model->page_shift;
    if (start + size_bytes <= start)
        return (Pages){0};
    return (Pages){start >> shift, ((start + size_bytes - 1) >> shift) + 1};
}

/*
 * Returns the site of the first span that includes the page or lies after it, and sets `pages` to
 * that span. Returns NULL if there is no such span.
 */
static Site *next_site(const PgHugeSpace *space, uint64_t page_index, Pages *pages)
{
    const Span *span = pg_table_peek_next(space->spans, &page_index, UINT64_MAX);
    if (span)
        *pages = (Pages){span->first_page, page_index + 1};
    return span ? span->site : NULL;
}

static Site *site_at(const PgHugeSpace *space, uint64_t address, Pages *pages)
{
    uint64_t page_index = address >> space->run->model->page_shift;
    Site *site = next_site(space, page_index, pages);
    return site && pages->first <= page_index ? site : NULL;
}

static void put_span(PgHugeSpace *space, Pages pages, Site *site)
{
    if (pages.first < pages.end)
        *(Span *)pg_table_get(space->spans, pages.end - 1) = (Span){pages.first, site};
}

static void cut_sites(PgHugeSpace *space, Pages cut)
{
    Pages old;
    for (Site *site; cut.first < cut.end && (site = next_site(space, cut.first, &old)) &&
                     old.first < cut.end;) {
        pg_table_clear(space->spans, old.end - 1, old.end);
        put_span(space, (Pages){old.first, cut.first}, site);
        put_span(space, (Pages){cut.end, old.end}, site);
        if (site->space != space || !site->use || !is_common(site->placement.kind))
            continue;
        site->use->mapped_pages -= MIN(old.end, cut.end) - MAX(old.first, cut.first);
        /* The area is kept while there is a child, which may map it and relies on this hold. */
        if (site->use->mapped_pages == 0 && space->holder_count == 1)
            let_go(site->use);
    }
}

static Site *add_site(PgHugeSpace *space, Pages pages, PgPlacement placement, Use *use)
{
    Site *site = g_memdup2(&(Site){placement, space, use}, sizeof *site);
    g_ptr_array_add(space->sites, site);
    if (use)
        use->mapped_pages += pages.end - pages.first;
    cut_sites(space, pages);
    put_span(space, pages, site);
    return site;
}

/* Returns the process's own use of a site's area. The site may belong to an ancestor. */
static Use *own_use(PgHugeSpace *space, const Site *site, const PgMapping *mapping)
{
    if (site->space == space || !site->use)
        return site->use;
    if (is_common(site->placement.kind))
        return use_holding(space, site->use->holding);
    Use *use = use_private_area(space, site->placement.kind, mapping);
    if (site->placement.kind == PG_HUGE_AREA_ANON) {
        use->holding->area->original = site->use->holding->area;
        use->holding->area->forked_at = space->forked_at;
    }
    return use;
}

/* Returns the unbroken part of the mapping around an address, whatever its protections. */
static Pages piece_around(const PgHugeSpace *space, uint64_t address)
{
    const PgAddressSpace *mappings = space->process->mappings;
    const PgRegion *low = pg_address_space_find(mappings, address);
    const PgRegion *high = low;
    const PgMapping *mapping = low->mapping;
    for (const PgRegion *more;
         (more = pg_address_space_find(mappings, low->start - 1)) && more->mapping == mapping;)
        low = more;
    for (const PgRegion *more;
         (more = pg_address_space_find(mappings, high->end)) && more->mapping == mapping;)
        high = more;
    return pages_of(space, low->start, high->end - low->start);
}

static Site *place(PgHugeSpace *space, const PgMapping *mapping, uint64_t address,
                   const PgEvent *first)
{
    Pages pages;
    const Site *below = site_at(space, mapping->start - 1, &pages);
    PgPlacement placement = pg_layout_place(&space->layout, space->run->model, space->process,
                                            mapping, first, below ? &below->placement : NULL);
    Use *use = !placement.is_of_interest   ? NULL
               : is_common(placement.kind) ? use_common_area(space, &placement, mapping)
                                           : use_private_area(space, placement.kind, mapping);
    return add_site(space, piece_around(space, address), placement, use);
}

static Site *own_site(PgHugeSpace *space, const PgMapping *mapping, uint64_t address,
                      const PgEvent *event)
{
    if (mapping->kind == PG_MAPPING_HEAP) {
        if (!space->break_site) {
            PgPlacement placement = pg_layout_place_break(&space->layout, mapping);
            space->break_site = add_site(space, (Pages){0}, placement,
                                         use_private_area(space, placement.kind, mapping));
        }
        return space->break_site;
    }
    Pages pages;
    Site *site = site_at(space, address, &pages);
    if (!site)
        return place(space, mapping, address, event);
    if (site->space == space || !site->use)
        return site;
    return add_site(space, pages, site->placement, own_use(space, site, mapping));
}

/* ---- Pages ---- */

static void count_entries(PgHugeSpace *space, Use *use, uint32_t region)
{
    PgHugeArea *area = use->holding->area;
    if (use->interval != space->interval)
        use->small_entries = use->huge_entries = 0;
    use->interval = space->interval;
    if (!use->region_intervals)
        use->region_intervals = pg_table_new(sizeof(uint64_t), &area->context->table_bytes);
    uint64_t *latest = pg_table_get(use->region_intervals, region);
    use->small_entries++;
    use->huge_entries += region == PG_NO_REGION || *latest != space->interval;
    *latest = space->interval;
    area->small_entries = MAX(area->small_entries, use->small_entries);
    area->huge_entries = MAX(area->huge_entries, use->huge_entries);
}

/*
 * Frees an inherited page if this process was its last user. A write to such a page therefore takes
 * it over without a copy.
 */
static void drop_inherited(const PgHugeSpace *space, uint64_t page_index, Page page)
{
    PgHugeSpace *ancestor = space->parent;
    for (int i = 0; ancestor && i < MAX_ENDED_ANCESTORS; i++, ancestor = ancestor->parent) {
        if (!ancestor->has_ended || ancestor->holder_count > 1)
            return;
        if (ancestor->process != page.area->process)
            continue;
        Page *own = pg_table_find(ancestor->pages, page_index);
        if (own && own->area == page.area)
            pg_area_remove_page(g_steal_pointer(&own->area), own->region, FALSE);
        return;
    }
}

/* Returns whether the page is new to the area. */
static gboolean add_common_page(const PgHugeSpace *space, const Site *site, uint64_t address,
                                uint32_t region)
{
    Holding *holding = site->use->holding;
    uint64_t offset = address + site->placement.shift;
    uint64_t *is_used = pg_table_get(holding->pages, offset >> space->run->model->page_shift);
    if (*is_used)
        return FALSE;
    *is_used = TRUE;
    pg_area_add_page(holding->area, region);
    return TRUE;
}

static gboolean is_write(const PgEvent *event)
{
    return event->access != PG_ACCESS(READ) && event->access != PG_ACCESS(KERNEL_READ);
}

static gboolean is_fault_of_huge_page(const PgHugeSpace *space, const PgItem *item)
{
    return (pg_kind_is(item->kind, PG_IS_FAULT | PG_IS_SWAP) || item->kind == PG_KIND(MAP)) &&
           (item->event.extra_pages + UINT64_C(1)) << space->run->model->page_shift ==
               PG_HUGE_BYTES;
}

static void add_page(PgHugeSpace *space, const PgItem *item, uint64_t address)
{
    const PgModel *model = space->run->model;
    const PgMapping *mapping = pg_process_mapping(space->process, address);
    Site *site = mapping ? own_site(space, mapping, address, &item->event) : NULL;
    if (!site || !site->use)
        return;
    PgHugeArea *area = site->use->holding->area;
    uint64_t page_index = address >> model->page_shift;
    Page *page = pg_table_get(space->pages, page_index);
    Page old = *page;
    uint32_t region =
        old.area ? old.region
                 : pg_layout_region(&space->layout, model, mapping, &site->placement, address);
    page->interval = space->interval;
    gboolean is_new = FALSE;
    if (is_common(area->kind)) {
        is_new = add_common_page(space, site, address, region);
    } else if (is_write(&item->event) && !(old.area && old.area->process == space->process)) {
        *page = (Page){area, region, space->interval};
        if (old.area)
            drop_inherited(space, page_index, old);
        pg_area_add_page(area, region);
        is_new = TRUE;
    }
    area->hidden_page_ins += is_new && is_fault_of_huge_page(space, item);
    if (model->header->interval_instructions && old.interval != space->interval)
        count_entries(space, site->use, region);
}

static void drop_pages(PgHugeSpace *space, Pages pages, gboolean stays_mapped)
{
    const Page *page;
    for (uint64_t index = pages.first; (page = pg_table_peek_next(space->pages, &index, pages.end));
         index++) {
        if (page->area && page->area->process == space->process)
            pg_area_remove_page(page->area, page->region, stays_mapped);
        else if (page->area)
            drop_inherited(space, index, *page);
    }
    pg_table_clear(space->pages, pages.first, pages.end);
}

/* ---- Notes ---- */

static void map(PgHugeSpace *space, const Pagein__Mapping *note)
{
    Pages pages = pages_of(space, note->start, note->size_bytes);
    if (space->is_being_announced || pages.first == pages.end)
        return;
    if (!note->keeps_pages)
        drop_pages(space, pages, FALSE);
    cut_sites(space, pages);
    const PgMapping *mapping = pg_process_mapping(space->process, note->start);
    if (mapping && pg_layout_places_at_once(mapping))
        place(space, mapping, note->start, NULL);
}

/* The pages keep their regions, and their new addresses get the placement of the old ones. */
static void remap(PgHugeSpace *space, const Pagein__Remap *note)
{
    uint64_t distance = note->new_start - note->start;
    Pages from = pages_of(space, note->start, note->size_bytes);
    Pages to = pages_of(space, note->new_start, note->size_bytes);
    Pages unused;
    const Site *old = site_at(space, note->start, &unused);
    const PgMapping *mapping = pg_process_mapping(space->process, note->new_start);
    if (!old || !mapping || MIN(distance, -distance) < note->size_bytes)
        return;
    PgPlacement moved = old->placement;
    moved.shift -= distance;
    moved.reach = moved.huge_start = 0;
    moved.huge_end = moved.huge_end ? UINT64_MAX : 0;
    add_site(space, to, moved, own_use(space, old, mapping));

    drop_pages(space, to, FALSE);
    const Page *page;
    for (uint64_t index = from.first; (page = pg_table_peek_next(space->pages, &index, from.end));
         index++) {
        Page copy = *page;
        *(Page *)pg_table_get(space->pages, index - from.first + to.first) = copy;
    }
    pg_table_clear(space->pages, from.first, from.end);
}

static void add_note(PgHugeSpace *space, const Pagein__Note *note)
{
    switch (note->body_case) {
    case PG_NOTE(MAP):
        map(space, note->map);
        break;
    case PG_NOTE(UNMAP):
        drop_pages(space, pages_of(space, note->unmap->start, note->unmap->size_bytes), FALSE);
        cut_sites(space, pages_of(space, note->unmap->start, note->unmap->size_bytes));
        break;
    case PG_NOTE(FORGET):
        drop_pages(space, pages_of(space, note->forget->start, note->forget->size_bytes), TRUE);
        break;
    case PG_NOTE(REMAP):
        remap(space, note->remap);
        break;
    case PG_NOTE(INTERVAL):
        space->interval++;
        break;
    default:
        break;
    }
}

void pg_huge_space_add(PgHugeSpace *space, const PgItem *item)
{
    if (item->kind == PG_KIND(NOTE)) {
        add_note(space, item->note);
        return;
    }
    space->is_being_announced = FALSE;
    if (pg_kind_is(item->kind, PG_SHOWS_USE)) {
        for (uint64_t n = 0; n <= item->event.extra_pages; n++)
            add_page(space, item, item->event.address + (n << space->run->model->page_shift));
    }
}
