#include "lib/model/visit.h"

#include "lib/model/loans.h"

typedef struct {
    PgVisit visit;
    unsigned page_shift;
    uint64_t offset; /* This is a page's index by address, less its index in the table. */
    PgRange known;   /* `visit.region` holds for these addresses. */
    PgVisitor visitor;
    void *data;
} Walk;

static void find_region(Walk *walk, uint64_t address)
{
    PgRegion region;
    uint32_t index;
    gboolean has_next =
        pg_address_space_peek(walk->visit.process->mappings, address, &region, &index);
    if (!has_next || region.start > address)
        region = (PgRegion){.start = address, .end = has_next ? region.start : UINT64_MAX};
    walk->visit.region = region;
    walk->known = (PgRange){region.start, region.end};
}

static void visit_page(void *data, uint64_t table_index, const PgPage *page)
{
    Walk *walk = data;
    if (page->state == PG_PAGE_FRESH)
        return;
    walk->visit.index = table_index + walk->offset;
    walk->visit.page = page;
    uint64_t address = walk->visit.index << walk->page_shift;
    if (address < walk->known.start || address >= walk->known.end)
        find_region(walk, address);
    walk->visitor(walk->data, &walk->visit);
}

void pg_process_visit_pages(const PgModel *model, const PgProcess *process, PgPageChoice choice,
                            PgVisitor visitor, void *data)
{
    Walk walk = {.visit.process = process,
                 .page_shift = model->page_shift,
                 .visitor = visitor,
                 .data = data};
    uint64_t end = (UINT64_MAX >> model->page_shift) + 1;
    for (uint64_t index = 0, count; index < end; index += count) {
        uint64_t first = pg_aliases_find(process->aliases, index, end, &count);
        walk.offset = index - first;
        walk.visit.is_borrowed = FALSE;
        const PgPage *page;
        for (uint64_t at = first; choice & PG_OWN_PAGES &&
                                  (page = pg_table_peek_next(process->pages, &at, first + count));
             at++)
            visit_page(&walk, at, page);
        walk.visit.is_borrowed = TRUE;
        if (choice & PG_BORROWED_PAGES && process->loans)
            pg_loans_visit(process, first, first + count, visit_page, &walk);
    }
}

static void keep_page(void *found, uint64_t index G_GNUC_UNUSED, const PgPage *page)
{
    *(const PgPage **)found = page;
}

const PgPage *pg_process_page(const PgProcess *process, uint64_t index)
{
    uint64_t count;
    if (process->aliases)
        index = pg_aliases_find(process->aliases, index, index + 1, &count);
    const PgPage *page = pg_table_peek(process->pages, index);
    if (page && page->state != PG_PAGE_FRESH)
        return page;
    page = NULL;
    if (process->loans)
        pg_loans_visit(process, index, index + 1, keep_page, &page);
    return page;
}
