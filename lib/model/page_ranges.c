#include "lib/model/page_ranges.h"

#include <string.h>

#include "lib/model/aliases.h"
#include "lib/model/loans.h"
#include "lib/model/page.h"

/* Makes a range of the table's pages give up their frames and slots, and stops counting them. */
static void release_range(PgModel *model, PgProcess *process, uint64_t index, uint64_t end)
{
    size_t count;
    for (PgPage *run; (run = pg_table_next(process->pages, &index, end, &count)); index += count) {
        for (size_t i = 0; i < count; i++) {
            PgPageRef page = {process, index + i, &run[i]};
            if (process->loans && page.state->state != PG_PAGE_FRESH)
                pg_loans_before_change(model, process, page.index);
            pg_page_release(model, page);
            pg_page_count(page, -1);
        }
    }
}

static void charge_for_aliases(PgModel *model, const PgProcess *process)
{
    model->step_count += pg_aliases_list(process->aliases)->len / 16;
}

void pg_page_ranges_forget(PgModel *model, PgProcess *process, uint64_t start, uint64_t size_bytes)
{
    uint64_t first = start >> model->page_shift;
    uint64_t end = pg_page_end_index(model, start, size_bytes);
    model->step.vacated = pg_process_mapping(process, start);
    pg_usages_forget(&process->usages, first, end);
    for (uint64_t index = first, count; index < end; index += count) {
        uint64_t at = pg_aliases_find(process->aliases, index, end, &count);
        if (process->loans)
            pg_loans_forget(model, process, at, at + count);
        release_range(model, process, at, at + count);
        pg_table_clear(process->pages, at, at + count);
    }
    if (process->aliases && first < end) {
        pg_aliases_drop(process->aliases, first, end);
        charge_for_aliases(model, process);
    }
}

void pg_page_ranges_unmap(PgModel *model, PgProcess *process, uint64_t start, uint64_t size_bytes)
{
    pg_page_ranges_forget(model, process, start, size_bytes);
    process->code_generation += model->step.vacated && model->step.vacated->image;
    uint64_t end = pg_page_end_index(model, start, size_bytes);
    if (process->heap.pages && end)
        pg_table_clear(process->heap.pages, start >> model->page_shift, end);
}

/* Moves pages within the table, to where it has none. Returns how many entries it visited. */
static uint64_t relocate(PgModel *model, PgProcess *process, uint64_t first, uint64_t new_first,
                         uint64_t page_count)
{
    uint64_t end = first + page_count;
    if (process->loans)
        pg_loans_collect(model, process, first, end);
    uint64_t visit_count = 0;
    size_t count;
    uint64_t index = first;
    for (PgPage *run; (run = pg_table_next(process->pages, &index, end, &count)); index += count) {
        visit_count += count;
        for (size_t i = 0; i < count; i++) {
            PgPageRef old = {process, index + i, &run[i]};
            uint64_t new_index = old.index - first + new_first;
            if (old.state->state == PG_PAGE_FRESH)
                continue;
            if (process->loans) {
                pg_loans_before_change(model, process, old.index);
                pg_loans_before_change(model, process, new_index);
            }
            PgPageRef page = pg_page_at(process, new_index);
            *page.state = *old.state;
            PgCells *cells = pg_page_cells(model, page);
            if (cells)
                pg_cells_replace(cells, page.state->location, pg_page_owner(old),
                                 pg_page_owner(page), &model->used_bytes);
        }
    }
    pg_table_clear(process->pages, first, end);
    return visit_count;
}

void pg_page_ranges_remap(PgModel *model, PgProcess *process, const Pagein__Remap *remap)
{
    uint64_t first = remap->start >> model->page_shift;
    uint64_t end = pg_page_end_index(model, remap->start, remap->size_bytes);
    uint64_t new_first = remap->new_start >> model->page_shift;
    uint64_t new_end = pg_page_end_index(model, remap->new_start, remap->size_bytes);
    if (end <= first || new_end - new_first != end - first || (new_first < end && first < new_end))
        return; /* No kernel makes a move that is empty, changes size or overlaps itself. */

    pg_page_ranges_unmap(model, process, remap->new_start, remap->size_bytes);
    model->step_count +=
        pg_usages_move(&process->usages, first, new_first, end - first, &model->used_bytes);
    model->step_count += pg_heap_move(&process->heap, first, new_first, end - first);
    if (!process->aliases)
        process->aliases = pg_aliases_new();
    model->is_unsettled = TRUE;
    pg_aliases_cut(process->aliases, new_first, new_end);
    for (uint64_t index = first, count; index < end; index += count) {
        uint64_t at = pg_aliases_find(process->aliases, index, end, &count);
        uint64_t new_at =
            pg_aliases_move(process->aliases, index, index - first + new_first, count);
        if (new_at != at)
            model->step_count += relocate(model, process, at, new_at, count);
        model->step_count++;
        charge_for_aliases(model, process);
    }
}

static void end_aliases(PgModel *model, PgProcess *process)
{
    const GArray *aliases = process->aliases ? pg_aliases_list(process->aliases) : NULL;
    for (guint i = 0; aliases && i < aliases->len; i++) {
        const PgAlias *alias = &g_array_index(aliases, PgAlias, i);
        relocate(model, process, alias->table_first, alias->first, alias->end - alias->first);
    }
    g_clear_pointer(&process->aliases, pg_aliases_free);
}

/* Drops the pages that were only inherited, and counts the others. */
static void keep_used_pages(PgProcess *process)
{
    memset(process->pages_by_state, 0, sizeof process->pages_by_state);
    size_t count;
    uint64_t index = 0;
    for (PgPage *run; (run = pg_table_next(process->pages, &index, UINT64_MAX, &count));
         index += count) {
        gboolean is_used = FALSE;
        for (size_t i = 0; i < count; i++) {
            if (!run[i].order)
                run[i] = (PgPage){0};
            is_used |= run[i].order != 0;
            pg_page_count((PgPageRef){process, index + i, &run[i]}, 1);
        }
        if (!is_used)
            pg_table_clear(process->pages, index, index + count);
    }
}

void pg_page_ranges_end_process(PgModel *model, PgProcess *process)
{
    release_range(model, process, 0, UINT64_MAX);
    if (process->loans)
        pg_loans_end(process);
    process->ended = TRUE;
    keep_used_pages(process);
    end_aliases(model, process);
}

void pg_page_ranges_settle(PgModel *model)
{
    /* No alias may end while a loan refers to its area. */
    for (guint i = 0; i < model->processes->len; i++) {
        PgProcess *process = model->processes->pdata[i];
        if (process->loans)
            pg_loans_settle(model, process);
    }
    for (guint i = 0; i < model->processes->len; i++)
        end_aliases(model, model->processes->pdata[i]);
}
