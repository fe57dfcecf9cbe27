#include "model/paging.h"

#include "model/store.h"
#include "stream/bytes.h"

#define LOCATION_MASK ((UINT64_C(1) << 48) - 1)
#define OWNER_STEPS 32 /* moving one takes several searches of a hash table */

/* One page of a process, with the entry that holds its state. */
typedef struct {
    PgProcess *process;
    uint64_t index;
    PgPage *state;
} Page;

void pg_paging_init(PgModel *model)
{
    model->memory.layout = g_array_new(FALSE, FALSE, sizeof(PgFrameRange));
}

void pg_paging_clear(PgModel *model)
{
    g_array_unref(model->memory.layout);
    pg_store_clear(&model->memory.frames);
    for (int device = 0; device < PG_MAX_SWAP_DEVICES; device++)
        pg_store_clear(&model->memory.swap[device]);
}

void pg_paging_set_layout(PgModel *model, const Pagein__MemoryLayout *layout)
{
    g_array_set_size(model->memory.layout, 0);
    model->memory.frames.cell_count = 0;
    for (size_t i = 0; i < layout->n_ranges; i++) {
        const Pagein__FrameRange *note = layout->ranges[i];
        PgFrameRange range = {note->first_frame & LOCATION_MASK, note->frame_count & LOCATION_MASK,
                              note->node, ""};
        g_autofree char *zone = pg_bytes_dup(note->zone);
        g_strlcpy(range.zone, zone, sizeof range.zone);
        g_array_append_val(model->memory.layout, range);
        model->memory.frames.cell_count += range.frame_count;
    }
}

static PgStore *swap_store(PgModel *model, uint32_t device)
{
    return &model->memory.swap[device < PG_MAX_SWAP_DEVICES ? device : 0];
}

void pg_paging_set_swap_device(PgModel *model, const Pagein__SwapDevice *device)
{
    PgStore *store = swap_store(model, device->id);
    g_free(store->path);
    store->path = pg_bytes_dup(device->path);
    store->cell_count = device->slot_count & LOCATION_MASK;
}

/* Where the page's `location` lies; NULL if it has none. */
static PgStore *store_of(PgModel *model, Page page)
{
    if (!page.state->location || page.process->ended)
        return NULL;
    return page.state->state == PG_PAGE_SWAPPED ? swap_store(model, page.state->swap_device)
                                                : &model->memory.frames;
}

static void release(PgModel *model, Page page)
{
    PgStore *store = store_of(model, page);
    if (store)
        pg_store_detach(store, page.state->location, (PgOwner){page.index, page.process->space},
                        &model->used_bytes);
}

static void claim(PgModel *model, Page page)
{
    PgStore *store = store_of(model, page);
    if (store)
        pg_store_attach(store, page.state->location, (PgOwner){page.index, page.process->space},
                        &model->used_bytes);
}

static void count_state(Page page, int change)
{
    if (page.state->state != PG_PAGE_FRESH)
        page.process->pages_by_state[page.state->state] += change;
}

/* Returns whether that changed anything. */
static gboolean move(PgModel *model, Page page, PgPageState state, uint64_t location,
                     uint32_t device)
{
    location &= LOCATION_MASK;
    device = device < PG_MAX_SWAP_DEVICES ? device : 0;
    if (page.state->state == PG_PAGE_FRESH)
        page.state->order = ++page.process->page_order;
    else if (page.state->state == state && page.state->location == location &&
             page.state->swap_device == device)
        return FALSE;
    release(model, page);
    count_state(page, -1);
    /* As one store: the fields share a word, whose next load would wait for narrower ones. */
    PgPage moved = *page.state;
    moved.state = state;
    moved.location = location;
    moved.swap_device = device;
    *page.state = moved;
    count_state(page, 1);
    claim(model, page);
    return TRUE;
}

static Page page_of(PgProcess *process, uint64_t index)
{
    return (Page){process, index, pg_table_get(process->pages, index)};
}

static void count_access(PgPage *page, const PgEvent *event)
{
    page->event_count += page->event_count < UINT16_MAX;
    page->accesses |= 1 << event->access;
}

static uint64_t nth(uint64_t first, uint32_t n)
{
    return first ? (first + n) & LOCATION_MASK : 0;
}

/* With no `file`, a cell that has no owner either is free. */
static void set_file(PgModel *model, PgStore *store, uint64_t index, uint32_t file,
                     uint64_t file_page)
{
    PgCell *cell = pg_store_cell(store, index, &model->used_bytes);
    cell->file = file;
    cell->file_page = file ? file_page : 0;
    cell->used = TRUE;
    if (!file && !cell->space)
        *cell = (PgCell){0};
}

static void make_resident(PgModel *model, Page page, const PgEvent *event, uint32_t n)
{
    uint64_t frame = nth(event->frame, n);
    /* A fault can end with its page on the move again, and other events then say where to. */
    if (!frame && page.state->location)
        return;
    gboolean is_new = move(model, page, PG_PAGE_RESIDENT, frame, 0);
    if (store_of(model, page) && (is_new || event->file))
        set_file(model, &model->memory.frames, frame, event->file, event->file_page + n);
}

static void apply_to_page(PgModel *model, Page page, const PgItem *item, uint32_t n)
{
    const PgEvent *event = &item->event;
    switch (item->kind) {
    case PG_KIND(TOUCH):
    case PG_KIND(DIRTY):
    case PG_KIND(RETOUCH):
        move(model, page, PG_PAGE_TOUCHED, 0, 0);
        count_access(page.state, event);
        break;
    case PG_KIND(MINOR):
    case PG_KIND(MAJOR):
        make_resident(model, page, event, n);
        count_access(page.state, event);
        if (event->frame && page.state->state == PG_PAGE_RESIDENT && store_of(model, page)) {
            PgCell *cell = pg_table_get(model->memory.frames.cells, page.state->location);
            cell->fault_count += cell->fault_count < UINT16_MAX;
        }
        break;
    case PG_KIND(SWAP_IN):
    case PG_KIND(MAP):
    case PG_KIND(RESIDENT):
        make_resident(model, page, event, n);
        break;
    case PG_KIND(SWAP_OUT):
    case PG_KIND(SWAPPED):
        move(model, page, PG_PAGE_SWAPPED, nth(event->swap_slot, n), event->swap_device);
        break;
    case PG_KIND(UNMAP):
        move(model, page, PG_PAGE_EVICTED, 0, 0);
        break;
    default:
        break;
    }
}

/* Moves every owner of a frame or a slot to another place. */
static void move_owners(PgModel *model, PgStore *store, uint64_t index, PgPageState state,
                        uint64_t location, uint32_t device)
{
    for (PgOwner owner; pg_store_owner(store, index, &owner); model->step_count += OWNER_STEPS)
        move(model, page_of((PgProcess *)pg_model_process(model, owner.space), owner.page_index),
             state, location, device);
}

static void empty(PgModel *model, PgStore *store, uint64_t index)
{
    if (!store->cells || !pg_table_find(store->cells, index))
        return;
    move_owners(model, store, index, PG_PAGE_EVICTED, 0, 0);
    set_file(model, store, index, 0, 0);
}

static void migrate(PgModel *model, uint64_t old_frame, uint64_t frame)
{
    PgStore *frames = &model->memory.frames;
    PgCell old = *pg_store_cell(frames, old_frame, &model->used_bytes);
    empty(model, frames, frame);
    move_owners(model, frames, old_frame, PG_PAGE_RESIDENT, frame, 0);
    set_file(model, frames, frame, old.file, old.file_page);
    pg_store_cell(frames, frame, &model->used_bytes)->fault_count = old.fault_count;
    set_file(model, frames, old_frame, 0, 0);
}

static void apply_to_cell(PgModel *model, const PgItem *item, uint32_t n)
{
    const PgEvent *event = &item->event;
    PgStore *frames = &model->memory.frames;
    PgStore *slots = swap_store(model, event->swap_device);
    uint64_t frame = nth(event->frame, n);
    uint64_t old_frame = nth(event->old_frame, n);
    uint64_t slot = nth(event->swap_slot, n);
    if (item->kind == PG_KIND(SLOT_FREE) && slot)
        empty(model, slots, slot);
    if (!frame)
        return;
    switch (item->kind) {
    case PG_KIND(CACHE_ADD):
        empty(model, frames, frame);
        set_file(model, frames, frame, event->file, event->file_page + n);
        break;
    case PG_KIND(CACHE_REMOVE):
    case PG_KIND(FRAME_FREE):
        empty(model, frames, frame);
        break;
    case PG_KIND(SWAP_WRITE):
        /* With only tracepoints, this is the first that is heard of a swap-out. */
        move_owners(model, frames, frame, PG_PAGE_SWAPPED, slot, event->swap_device);
        empty(model, frames, frame);
        if (slot && event->file)
            set_file(model, slots, slot, event->file, event->file_page + n);
        break;
    case PG_KIND(MIGRATE):
        if (old_frame && old_frame != frame)
            migrate(model, old_frame, frame);
        break;
    default:
        break;
    }
}

static gboolean changes_page(Pagein__Kind kind)
{
    return kind <= PG_KIND(UNMAP) || kind >= PG_KIND(RESIDENT);
}

void pg_paging_apply(PgModel *model, PgProcess *process, const PgItem *item)
{
    uint64_t first = item->event.address >> model->page_shift;
    for (uint32_t n = 0; n <= item->event.extra_pages; n++) {
        if (!changes_page(item->kind))
            apply_to_cell(model, item, n);
        else if (process)
            apply_to_page(model, page_of(process, first + n), item, n);
    }
}

void pg_paging_prefetch(const PgModel *model, const PgProcess *process, const PgEvent *event)
{
    const PgTable *frames = model->memory.frames.cells;
    const PgTable *slots = model->memory.swap[event->swap_device % PG_MAX_SWAP_DEVICES].cells;
    if (process)
        pg_table_prefetch(process->pages, event->address >> model->page_shift);
    if (event->frame && frames)
        pg_table_prefetch(frames, event->frame);
    if (event->swap_slot && slots)
        pg_table_prefetch(slots, event->swap_slot);
}

static void release_range(PgModel *model, PgProcess *process, uint64_t index, uint64_t end)
{
    size_t count;
    for (PgPage *run; (run = pg_table_next(process->pages, &index, end, &count)); index += count)
        for (size_t i = 0; i < count; i++)
            release(model, (Page){process, index + i, &run[i]});
}

static void clear_range(PgProcess *process, uint64_t first, uint64_t end)
{
    size_t count;
    uint64_t index = first;
    for (PgPage *run; (run = pg_table_next(process->pages, &index, end, &count)); index += count)
        for (size_t i = 0; i < count; i++)
            count_state((Page){process, index + i, &run[i]}, -1);
    pg_table_clear(process->pages, first, end);
}

/* The index after a range's last page; 0 for a range that is empty or wraps around. */
static uint64_t end_index(const PgModel *model, uint64_t start, uint64_t size_bytes)
{
    return start + size_bytes > start ? ((start + size_bytes - 1) >> model->page_shift) + 1 : 0;
}

void pg_paging_forget(PgModel *model, PgProcess *process, uint64_t start, uint64_t size_bytes)
{
    uint64_t end = end_index(model, start, size_bytes);
    release_range(model, process, start >> model->page_shift, end);
    clear_range(process, start >> model->page_shift, end);
}

void pg_paging_remap(PgModel *model, PgProcess *process, const Pagein__Remap *remap)
{
    uint64_t first = remap->start >> model->page_shift;
    uint64_t end = end_index(model, remap->start, remap->size_bytes);
    uint64_t new_first = remap->new_start >> model->page_shift;
    uint64_t new_end = end_index(model, remap->new_start, remap->size_bytes);
    if (new_end - new_first != end - first || (new_first < end && first < new_end))
        return; /* no kernel does this */

    pg_paging_forget(model, process, remap->new_start, remap->size_bytes);
    size_t count;
    uint64_t index = first;
    for (PgPage *run; (run = pg_table_next(process->pages, &index, end, &count)); index += count) {
        for (size_t i = 0; i < count; i++) {
            if (run[i].state == PG_PAGE_FRESH)
                continue;
            Page copy = page_of(process, index + i - first + new_first);
            *copy.state = run[i];
            count_state(copy, 1);
            claim(model, copy);
        }
    }
}

/* The kernel leaves a child to fault in a mapping for itself, unless it has anonymous pages. */
static gboolean has_own_pages(PgModel *model, const PgProcess *process, uint64_t index,
                              uint64_t end)
{
    for (const PgPage *page; (page = pg_table_peek_next(process->pages, &index, end)); index++) {
        model->step_count++;
        const PgCell *cell = page->state == PG_PAGE_RESIDENT && model->memory.frames.cells
                                 ? pg_table_peek(model->memory.frames.cells, page->location)
                                 : NULL;
        if (page->state == PG_PAGE_SWAPPED || (cell && !cell->file))
            return TRUE;
    }
    return FALSE;
}

void pg_paging_inherit(PgModel *model, PgProcess *child, const PgProcess *parent)
{
    for (const PgRegion *region = pg_address_space_next(parent->mappings, 0); region;
         region = pg_address_space_next(parent->mappings, region->end)) {
        uint64_t index = region->start >> model->page_shift;
        uint64_t end = end_index(model, region->start, region->end - region->start);
        model->step_count++;
        if (region->mapping->shared || region->mapping->kind == PG_MAPPING_SPECIAL ||
            !has_own_pages(model, parent, index, end))
            continue;
        for (const PgPage *page; (page = pg_table_peek_next(parent->pages, &index, end)); index++) {
            model->step_count++;
            if (page->location)
                move(model, page_of(child, index), page->state, page->location, page->swap_device);
        }
    }
}

static void drop_unused_chunks(PgProcess *process)
{
    size_t count;
    uint64_t index = 0;
    for (PgPage *run; (run = pg_table_next(process->pages, &index, UINT64_MAX, &count));
         index += count) {
        size_t unused = 0;
        while (unused < count && run[unused].event_count == 0)
            unused++;
        if (unused == count)
            clear_range(process, index, index + count);
    }
}

void pg_paging_end_process(PgModel *model, PgProcess *process)
{
    release_range(model, process, 0, UINT64_MAX);
    if (process->origin == PAGEIN__ORIGIN__ORIGIN_FORK &&
        process->ending == PAGEIN__ENDING__ENDING_EXEC)
        drop_unused_chunks(process);
}
