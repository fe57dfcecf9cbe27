#include "lib/model/making.h"

#include "lib/model/loans.h"
#include "lib/model/visit.h"
#include "lib/recording/facts.h"

/* A huge page has this many pages, and a fault maps its neighbours only within such a block. */
#define BLOCK_PAGES 512

/*
 * Tells whether a fault has only read fresh memory, for a run that does not say which frames are
 * those of zeroes.
 */
static gboolean reads_zeroes(const PgModel *model, PgPageRef page, const PgEvent *event)
{
    if (page.state->state != PG_PAGE_FRESH || !event->frame ||
        (event->access != PG_ACCESS(READ) && event->access != PG_ACCESS(KERNEL_READ)))
        return FALSE;
    if (model->header->facts & PG_FACT(CAUSES))
        return event->cause == PG_CAUSE(ZERO) && !model->memory.zero_frame;
    const PgMapping *mapping = pg_process_mapping(page.process, event->address);
    return mapping && pg_mapping_is_private_anonymous(mapping) &&
           mapping->kind != PG_MAPPING_SPECIAL;
}

/* Tells whether the page has content of its own already, which the event then only moves. */
static gboolean has_content(const PgModel *model, const PgPage *page)
{
    if (page->maker)
        return page->maker != PG_ZERO_MAKER;
    const PgCell *cell =
        page->state == PG_PAGE_RESIDENT ? pg_model_frame(model, page->location) : NULL;
    return page->state == PG_PAGE_SWAPPED ||
           (page->state == PG_PAGE_RESIDENT && !(cell && cell->file));
}

static uint32_t choose_for_fault(PgModel *model, PgPageRef page, const PgEvent *event,
                                 uint64_t frame)
{
    PgProcess *process = page.process;
    const PgPage *before = page.state;
    process->awaits_neighbours = event->neighbour_pages > 0;
    if (pg_memory_is_zero(&model->memory, frame) || reads_zeroes(model, page, event))
        return process->latest_maker = PG_ZERO_MAKER;
    gboolean is_fresh = event->cause == PG_CAUSE(ZERO) || event->cause == PG_CAUSE(HUGE);
    if (is_fresh || !has_content(model, before))
        return process->latest_maker = pg_makers_find(model, process, event->stack, event->ip);
    if (before->state == PG_PAGE_RESIDENT && frame != before->location &&
        (model->header->facts & PG_FACT(CAUSES) ? event->cause == PG_CAUSE(COPY)
                                                : pg_access_writes(event->access)))
        model->step.copied_pages = 1 + MIN(event->neighbour_pages, BLOCK_PAGES * BLOCK_PAGES);
    return process->latest_maker = before->maker;
}

uint32_t pg_making_choose(PgModel *model, PgPageRef page, const PgItem *item, uint32_t n,
                          uint64_t frame)
{
    if (item->event.file)
        return PG_NO_MAKER;
    if (pg_kind_is_fault(item->kind))
        return choose_for_fault(model, page, &item->event, frame);
    if (pg_memory_is_zero(&model->memory, frame))
        return PG_ZERO_MAKER;
    if (has_content(model, page.state))
        return page.state->maker;
    if (item->kind != PG_KIND(MAP))
        return PG_NO_MAKER;
    if (model->map_maker == PG_UNKNOWN_MAKER) {
        PgRange *range = &page.process->unowned;
        uint64_t index = (item->event.address >> model->page_shift) + n;
        *range =
            (PgRange){range->end ? MIN(range->start, index) : index, MAX(range->end, index + 1)};
    }
    return model->map_maker;
}

void pg_making_begin_map(PgModel *model, PgProcess *process, const PgItem *item)
{
    uint64_t first = item->event.address >> model->page_shift;
    uint64_t faulted = process->latest_fault.address >> model->page_shift;
    model->map_maker = PG_UNKNOWN_MAKER;
    if (process->awaits_neighbours && faulted / BLOCK_PAGES == first / BLOCK_PAGES) {
        model->map_maker = process->latest_maker ?: PG_UNKNOWN_MAKER;
        return;
    }
    /* A huge page is the doing of the code that faulted on some part of it, however long ago. */
    for (uint64_t n = 0; n <= item->event.extra_pages; n++) {
        const PgPage *page = pg_process_page(process, first + n);
        gboolean is_same_frame = page && page->location == item->event.frame + n;
        if (page &&
            (page->maker >= PG_FIRST_MAKER || (page->maker == PG_ZERO_MAKER && is_same_frame &&
                                               item->event.extra_pages == BLOCK_PAGES - 1))) {
            model->map_maker = page->maker;
            return;
        }
    }
}

void pg_making_apply_populate(PgModel *model, PgProcess *process, const Pagein__Populate *note)
{
    PgRange range = process->unowned;
    if (!range.end || (!note->stack && !note->ip))
        return;
    process->unowned = (PgRange){0};
    uint32_t maker = pg_makers_find(model, process, note->stack, note->ip);
    for (uint64_t index = range.start, count; index < range.end; index += count) {
        uint64_t at = pg_aliases_find(process->aliases, index, range.end, &count);
        uint64_t end = at + count;
        size_t length;
        for (PgPage *run; (run = pg_table_next(process->pages, &at, end, &length)); at += length) {
            for (size_t i = 0; i < length; i++) {
                if (run[i].maker != PG_UNKNOWN_MAKER)
                    continue;
                if (process->loans)
                    pg_loans_before_change(model, process, at + i);
                run[i].maker = maker;
            }
            model->step_count += length / 8 + 1;
        }
    }
}
