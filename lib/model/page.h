/* One page of a process, and its tie to a frame or a slot. Only the model uses these. */
#pragma once

#include "lib/model/cells.h"
#include "lib/model/makers.h"

typedef struct {
    PgProcess *process;
    uint64_t index; /* This is the page's index in the process's table. */
    PgPage *state;
} PgPageRef;

static inline PgPageRef pg_page_at(PgProcess *process, uint64_t index)
{
    return (PgPageRef){process, index, pg_table_get(process->pages, index)};
}

static inline PgOwner pg_page_owner(PgPageRef page)
{
    return (PgOwner){page.index, page.process->space};
}

/*
 * Returns the cells that the page's `location` refers to. Returns NULL if the page has no location,
 * or if its process has ended.
 */
static inline PgCells *pg_page_cells(PgModel *model, PgPageRef page)
{
    if (!page.state->location || page.process->ended)
        return NULL;
    return page.state->state == PG_PAGE_SWAPPED ? &model->memory.swap[page.state->swap_device]
                                                : &model->memory.frames;
}

/* Counts a page that the process has begun or ceased to hold, and tells the observer. */
static inline void pg_page_hold(PgModel *model, PgPageRef page, int change, gboolean is_alone)
{
    if (page.state->state != PG_PAGE_RESIDENT ||
        pg_memory_is_zero(&model->memory, page.state->location) || page.process->ended)
        return;
    if (is_alone && (change > 0 || model->memory.resident_pages))
        model->memory.resident_pages += change;
    if (model->observer && model->observer->hold_changed)
        model->observer->hold_changed(
            model->observer->data,
            &(PgHold){page.process, page.index, page.state->location, change, is_alone});
}

/* Makes the page an owner of its frame or slot. */
static inline void pg_page_claim(PgModel *model, PgPageRef page)
{
    PgCells *cells = pg_page_cells(model, page);
    pg_page_hold(model, page, 1,
                 !cells || !pg_cells_attach(cells, page.state->location, pg_page_owner(page),
                                            &model->used_bytes)
                                ->shared);
}

/* Takes the page off the owners of its frame or slot. */
static inline void pg_page_release(PgModel *model, PgPageRef page)
{
    PgCells *cells = pg_page_cells(model, page);
    pg_page_hold(model, page, -1,
                 !cells || pg_cells_detach(cells, page.state->location, pg_page_owner(page),
                                           &model->used_bytes));
}

/* Adds `change` to the process's count of the pages in this page's state. */
static inline void pg_page_count(PgPageRef page, int change)
{
    if (page.state->state != PG_PAGE_FRESH)
        page.process->pages_by_state[page.state->state] += change;
}

/* Returns the index after a range's last page, or 0 if the range is empty or wraps around. */
static inline uint64_t pg_page_end_index(const PgModel *model, uint64_t start, uint64_t size_bytes)
{
    return start + size_bytes > start ? ((start + size_bytes - 1) >> model->page_shift) + 1 : 0;
}
