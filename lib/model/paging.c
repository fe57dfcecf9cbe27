#include "lib/model/paging.h"

#include "lib/model/aliases.h"
#include "lib/model/loans.h"
#include "lib/model/making.h"
#include "lib/model/memory_notes.h"
#include "lib/model/page.h"
#include "lib/recording/bytes.h"
#include "lib/recording/facts.h"

#define OWNER_STEPS 32 /* Moving one owner takes several searches of a hash table. */

void pg_paging_init(PgModel *model)
{
    model->memory.layout = g_array_new(FALSE, FALSE, sizeof(PgFrameRange));
}

void pg_paging_clear(PgModel *model)
{
    g_array_unref(model->memory.layout);
    g_clear_pointer(&model->memory.uses, pg_table_free);
    pg_cells_clear(&model->memory.frames);
    for (int device = 0; device < PG_MAX_SWAP_DEVICES; device++)
        pg_cells_clear(&model->memory.swap[device]);
}

void pg_paging_set_layout(PgModel *model, const Pagein__MemoryLayout *layout)
{
    g_array_set_size(model->memory.layout, 0);
    model->memory.frames.cell_count = 0;
    model->memory.zero_frame = layout->zero_frame ?: model->memory.zero_frame;
    model->memory.huge_zero_frame = layout->huge_zero_frame ?: model->memory.huge_zero_frame;
    for (size_t i = 0; i < layout->n_ranges; i++) {
        const Pagein__FrameRange *note = layout->ranges[i];
        PgFrameRange range = {note->first_frame & PG_MAX_LOCATION,
                              note->frame_count & PG_MAX_LOCATION, note->node, ""};
        g_autofree char *zone = pg_bytes_dup(note->zone);
        g_strlcpy(range.zone, zone, sizeof range.zone);
        g_array_append_val(model->memory.layout, range);
        model->memory.frames.cell_count += range.frame_count;
    }
}

static PgCells *swap_cells(PgModel *model, uint32_t device)
{
    return &model->memory.swap[device < PG_MAX_SWAP_DEVICES ? device : 0];
}

void pg_paging_set_swap_device(PgModel *model, const Pagein__SwapDevice *device)
{
    PgCells *cells = swap_cells(model, device->id);
    g_free(cells->path);
    cells->path = pg_bytes_dup(device->path);
    cells->cell_count = device->slot_count & PG_MAX_LOCATION;
}

/*
 * Puts a page into a state and a location, and returns whether that changed it. It is inlined,
 * since a call would pass `page` through memory, and then wait for it.
 */
__attribute__((always_inline)) static inline gboolean move(PgModel *model, PgPageRef page,
                                                           PgPageState state, uint64_t location,
                                                           uint32_t device, uint32_t maker)
{
    location &= PG_MAX_LOCATION;
    device = device < PG_MAX_SWAP_DEVICES ? device : 0;
    if (page.state->state == state && page.state->location == location &&
        page.state->swap_device == device)
        return FALSE;
    if (page.process->loans)
        pg_loans_before_change(model, page.process, page.index);
    pg_page_release(model, page);
    pg_page_count(page, -1);
    /*
     * The fields are set in one write. They share words, and the next load of those would have to
     * wait for narrower writes.
     */
    PgPage moved = *page.state;
    moved.state = state;
    moved.location = location;
    moved.swap_device = device;
    moved.maker = maker;
    PgPage before = *page.state;
    *page.state = moved;
    pg_page_count(page, 1);
    pg_page_claim(model, page);
    if (model->observer && model->observer->page_changed)
        model->observer->page_changed(model->observer->data, page.process, before, moved);
    return TRUE;
}

/*
 * Returns the page that an event of the process names. It follows any alias, and collects the page
 * first if the process has only borrowed it so far.
 */
static PgPageRef page_for_event(PgModel *model, PgProcess *process, uint64_t index)
{
    uint64_t count;
    if (process->aliases)
        index = pg_aliases_find(process->aliases, index, index + 1, &count);
    if (process->loans)
        pg_loans_collect(model, process, index, index + 1);
    PgPageRef page = pg_page_at(process, index);
    if (!page.state->order)
        page.state->order = ++process->page_order;
    return page;
}

static void count_access(PgPage *page, const PgEvent *event)
{
    page->event_count += page->event_count < UINT16_MAX;
    page->accesses |= 1 << event->access;
}

static uint64_t nth(uint64_t first, uint32_t n)
{
    return first ? (first + n) & PG_MAX_LOCATION : 0;
}

/* Sets the file of a cell. If `file` is 0, and the cell has no owner either, it becomes free. */
static void set_file(PgModel *model, PgCells *cells, uint64_t index, uint32_t file,
                     uint64_t file_page)
{
    PgCell *cell = pg_cells_get(cells, index, &model->used_bytes);
    cell->billing = file == cell->file ? cell->billing : PG_NOT_BILLED;
    cell->file = file;
    cell->file_page = file ? file_page : 0;
    cell->used = TRUE;
    if (!file && !cell->space)
        *cell = (PgCell){0};
}

static void make_resident(PgModel *model, PgPageRef page, const PgItem *item, uint32_t n)
{
    const PgEvent *event = &item->event;
    uint64_t frame = nth(event->frame, n);
    /* A fault can end with its page on the move again, and other events then say where to. */
    if (!frame && page.state->location)
        return;
    /* Older probes also listed the private copies among a file's pages around a fault. */
    if (item->kind == PG_KIND(MAP) && event->file && page.state->maker &&
        page.state->state == PG_PAGE_RESIDENT && page.state->location == frame)
        return;
    gboolean is_new = move(model, page, PG_PAGE_RESIDENT, frame, 0,
                           pg_making_choose(model, page, item, n, frame));
    if (pg_page_cells(model, page) && (is_new || event->file))
        set_file(model, &model->memory.frames, frame, event->file, event->file_page + n);
}

static void apply_to_page(PgModel *model, PgPageRef page, const PgItem *item, uint32_t n)
{
    const PgEvent *event = &item->event;
    switch (item->kind) {
    case PG_KIND(TOUCH):
    case PG_KIND(DIRTY):
    case PG_KIND(RETOUCH):
        move(model, page, PG_PAGE_TOUCHED, 0, 0, PG_NO_MAKER);
        count_access(page.state, event);
        break;
    case PG_KIND(MINOR):
    case PG_KIND(MAJOR):
        make_resident(model, page, item, n);
        count_access(page.state, event);
        if (event->frame && page.state->state == PG_PAGE_RESIDENT && pg_page_cells(model, page)) {
            PgCell *cell = pg_table_get(model->memory.frames.table, page.state->location);
            cell->fault_count += cell->fault_count < UINT16_MAX;
            if (cell->shared)
                pg_memory_notes_use_frame(model, page.state->location,
                                          pg_model_ms(model, item->time_ns));
        }
        break;
    case PG_KIND(SWAP_IN):
    case PG_KIND(MAP):
    case PG_KIND(RESIDENT):
        make_resident(model, page, item, n);
        break;
    case PG_KIND(SWAP_OUT):
    case PG_KIND(SWAPPED):
        move(model, page, PG_PAGE_SWAPPED, nth(event->swap_slot, n), event->swap_device,
             page.state->maker);
        break;
    case PG_KIND(UNMAP):
        move(model, page, PG_PAGE_EVICTED, 0, 0, page.state->maker);
        break;
    default:
        break;
    }
}

/* Moves every owner of a frame or a slot to another place. */
static void move_owners(PgModel *model, PgCells *cells, uint64_t index, PgPageState state,
                        uint64_t location, uint32_t device)
{
    for (PgOwner owner; pg_cells_owner(cells, index, &owner); model->step_count += OWNER_STEPS) {
        PgPageRef page =
            pg_page_at((PgProcess *)pg_model_process(model, owner.space), owner.page_index);
        move(model, page, state, location, device, page.state->maker);
    }
}

static void empty(PgModel *model, PgCells *cells, uint64_t index)
{
    if (!cells->table || !pg_table_find(cells->table, index))
        return;
    move_owners(model, cells, index, PG_PAGE_EVICTED, 0, 0);
    set_file(model, cells, index, 0, 0);
}

static void migrate(PgModel *model, uint64_t old_frame, uint64_t frame)
{
    PgCells *frames = &model->memory.frames;
    PgCell old = *pg_cells_get(frames, old_frame, &model->used_bytes);
    empty(model, frames, frame);
    move_owners(model, frames, old_frame, PG_PAGE_RESIDENT, frame, 0);
    set_file(model, frames, frame, old.file, old.file_page);
    PgCell *cell = pg_cells_get(frames, frame, &model->used_bytes);
    cell->fault_count = old.fault_count;
    cell->billing = cell->used ? old.billing : PG_NOT_BILLED;
    set_file(model, frames, old_frame, 0, 0);
}

static void apply_to_cell(PgModel *model, const PgItem *item, uint32_t n)
{
    const PgEvent *event = &item->event;
    PgCells *frames = &model->memory.frames;
    PgCells *slots = swap_cells(model, event->swap_device);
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
        /* The kernel charges a page to the cgroup of the process that adds it. */
        if (item->space && event->file && model->header->facts & PG_FACT(BILL))
            pg_cells_get(frames, frame, &model->used_bytes)->billing = PG_BILLED_AS_CACHE;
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

void pg_paging_apply(PgModel *model, PgProcess *process, const PgItem *item)
{
    uint64_t first = item->event.address >> model->page_shift;
    if (process && item->kind == PG_KIND(MAP) && !item->event.file)
        pg_making_begin_map(model, process, item);
    for (uint32_t n = 0; n <= item->event.extra_pages; n++) {
        if (!pg_kind_is(item->kind, PG_CHANGES_PAGES))
            apply_to_cell(model, item, n);
        else if (process)
            apply_to_page(model, page_for_event(model, process, first + n), item, n);
    }
}

void pg_paging_prefetch(const PgModel *model, const PgProcess *process, const PgEvent *event)
{
    const PgTable *frames = model->memory.frames.table;
    const PgTable *slots = model->memory.swap[event->swap_device % PG_MAX_SWAP_DEVICES].table;
    if (process)
        pg_table_prefetch(process->pages, event->address >> model->page_shift);
    if (event->frame && frames)
        pg_table_prefetch(frames, event->frame);
    if (event->swap_slot && slots)
        pg_table_prefetch(slots, event->swap_slot);
}
