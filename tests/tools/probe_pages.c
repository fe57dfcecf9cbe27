/* Prints the model's pages of a process at each of its marks; see fixtures/pager.c. */
#include <inttypes.h>
#include <stdio.h>

#include "lib/base/error.h"
#include "lib/model/apply.h"
#include "lib/model/replay.h"
#include "lib/net/remote_source.h"

#define FIRST_MARK_PAGE 0x20000
#define MARK_COUNT 16

static const char *describe_owner(const PgCells *store, const PgPage *page, uint32_t space,
                                  uint64_t index)
{
    const PgCell *cell = store->table ? pg_table_peek(store->table, page->location) : NULL;
    if (!cell || !cell->used || !cell->space)
        return "nobody";
    return cell->space == space && cell->page_index == index ? "itself" : "another";
}

static void print_at_mark(void *data G_GNUC_UNUSED, const PgStep *step)
{
    const PgModel *model = step->model;
    const PgItem *item = step->item;
    if (!pg_kind_is_fault(item->kind))
        return;
    uint64_t mark = (item->event.address >> model->page_shift) - FIRST_MARK_PAGE;
    if (mark >= MARK_COUNT)
        return;
    pg_model_settle((PgModel *)model, NULL);
    const PgProcess *process = pg_model_process(model, item->space);
    printf("truth model %u %" PRIu64 "\n", process->pid, mark);
    const PgPage *page;
    for (uint64_t i = 0; (page = pg_table_peek_next(process->pages, &i, UINT64_MAX)); i++) {
        const PgMapping *mapping = pg_process_mapping(process, i << model->page_shift);
        if (!page->location || i - FIRST_MARK_PAGE < MARK_COUNT ||
            (mapping && mapping->kind == PG_MAPPING_SPECIAL))
            continue;
        gboolean is_swapped = page->state == PG_PAGE_SWAPPED;
        printf("%" PRIx64 " %s %" PRIu64 " %u %s\n", i << model->page_shift,
               is_swapped ? "slot" : "frame", (uint64_t)page->location, (unsigned)page->swap_device,
               describe_owner(is_swapped ? &model->memory.swap[page->swap_device]
                                         : &model->memory.frames,
                              page, process->space, i));
    }
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(PgSource) source = pg_source_open(argv[argc - 1], NULL, &error);
    if (!source)
        return pg_error_exit_status(error);
    g_autoptr(PgModel) model = pg_model_new(pg_source_header(source));
    return pg_replay(source, model, &(PgObserver){.step = print_at_mark}, NULL, &error)
               ? 0
               : pg_error_exit_status(error);
}
