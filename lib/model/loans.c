#include "lib/model/loans.h"

#include "lib/base/compare.h"
#include "lib/base/ranges.h"
#include "lib/model/aliases.h"
#include "lib/model/budget.h"
#include "lib/model/page.h"

#define BLOCK_BITS 9
#define BLOCK_PAGES (UINT64_C(1) << BLOCK_BITS)
#define MAX_BORROWED_LOANS 8 /* Each event looks into every loan that its process holds. */

/*
 * A page is due to the borrower if it lies in `ranges`, the borrower has not taken it, and the
 * lender has a location for it that has not changed since the fork.
 */
typedef struct {
    PgProcess *lender;
    PgProcess *borrower;
    uint32_t fork_number;
    GArray *ranges; /* PgRange, in order */
    PgTable *taken; /* a byte for each page */
    GList entry;    /* This is the loan's place in the lender's `lent`. */
} Loan;

struct PgLoans {
    /*
     * A process owns each Loan that it has borrowed. One is from its parent, and the others are its
     * shares of what its parent had borrowed.
     */
    GPtrArray *borrowed;
    GQueue lent; /* Loan, by rising `fork_number` */
    uint32_t fork_count;
    /*
     * For each page that changed while there were loans, `changes` has `fork_count` at that time.
     */
    PgTable *changes;
    /* `censuses` has a Census for each block of pages that has not changed since it was counted. */
    PgTable *censuses;
};

/* A census counts how many pages of some range a fork would hand down. */
typedef struct {
    uint64_t resident;
    uint64_t swapped;
    gboolean has_own; /* At least one of the pages is swapped out, or belongs to no file. */
    gboolean is_made;
} Census;

static void loan_free(void *data)
{
    Loan *loan = data;
    g_array_unref(loan->ranges);
    pg_table_free(loan->taken);
    g_free(loan);
}

static PgLoans *loans_of(PgModel *model, PgProcess *process)
{
    if (!process->loans) {
        process->loans = g_new0(PgLoans, 1);
        process->loans->borrowed = g_ptr_array_new_with_free_func(loan_free);
        process->loans->changes = pg_table_new(sizeof(uint32_t), &model->used_bytes);
        process->loans->censuses = pg_table_new(sizeof(Census), &model->used_bytes);
    }
    return process->loans;
}

void pg_loans_free(PgLoans *loans)
{
    if (!loans)
        return;
    g_ptr_array_unref(loans->borrowed);
    pg_table_free(loans->changes);
    pg_table_free(loans->censuses);
    g_free(loans);
}

static void end_loan(Loan *loan)
{
    PgLoans *lender = loan->lender->loans;
    g_queue_unlink(&lender->lent, &loan->entry);
    if (g_queue_is_empty(&lender->lent))
        pg_table_clear(lender->changes, 0, UINT64_MAX);
    g_ptr_array_remove(loan->borrower->loans->borrowed, loan);
}

static PgRange *range_at(const GArray *ranges, guint position)
{
    return &g_array_index(ranges, PgRange, position);
}

/* Returns the position of the first range that ends after `index`. */
static guint position_after(const GArray *ranges, uint64_t index)
{
    return PG_FIRST_WHERE(i, ranges->len, range_at(ranges, i)->end > index);
}

/* Moves `part` on to the next part of `ranges` that lies after it and before `end`. */
static gboolean next_part(const GArray *ranges, PgRange *part, uint64_t end)
{
    guint position = position_after(ranges, part->end);
    if (position == ranges->len)
        return FALSE;
    const PgRange *range = range_at(ranges, position);
    *part = (PgRange){MAX(range->start, part->end), MIN(range->end, end)};
    return part->start < part->end;
}

static uint32_t changed_at(const PgProcess *lender, uint64_t index)
{
    const uint32_t *fork_count = pg_table_peek(lender->loans->changes, index);
    return fork_count ? *fork_count : 0;
}

/* Tells whether a page, which must lie within the loan's ranges, is due to the borrower. */
static gboolean is_due(const Loan *loan, uint64_t index, const PgPage *page)
{
    const uint8_t *is_taken = pg_table_peek(loan->taken, index);
    return page->location && !(is_taken && *is_taken) &&
           changed_at(loan->lender, index) < loan->fork_number;
}

static void hand_over(PgModel *model, const Loan *loan, uint64_t index, const PgPage *page)
{
    if (!pg_budget_allows_more(model))
        return;
    pg_loans_before_change(model, loan->borrower, index);
    PgPageRef copy = pg_page_at(loan->borrower, index);
    *copy.state = (PgPage){.location = page->location,
                           .maker = page->maker,
                           .swap_device = page->swap_device,
                           .state = page->state};
    pg_page_claim(model, copy);
}

void pg_loans_before_change(PgModel *model, PgProcess *process, uint64_t index)
{
    PgLoans *loans = process->loans;
    Census *census = pg_table_find(loans->censuses, index >> BLOCK_BITS);
    if (census)
        *census = (Census){0};
    if (g_queue_is_empty(&loans->lent) || model->is_overdrawn)
        return;
    const PgPage *page = pg_table_peek(process->pages, index);
    uint32_t *fork_count = pg_table_get(loans->changes, index);
    for (const GList *entry = loans->lent.tail; entry && page && page->location;
         entry = entry->prev) {
        const Loan *loan = entry->data;
        if (loan->fork_number <= *fork_count)
            break;
        model->step_count++;
        if (next_part(loan->ranges, &(PgRange){.end = index}, index + 1) &&
            is_due(loan, index, page))
            hand_over(model, loan, index, page);
    }
    *fork_count = loans->fork_count;
}

/* Marks the pages of a range that are due as taken. If they are `wanted`, it hands them over. */
static void take(PgModel *model, Loan *loan, uint64_t first, uint64_t end, gboolean wanted)
{
    const PgTable *pages = loan->lender->pages;
    for (PgRange part = {.end = first}; next_part(loan->ranges, &part, end);) {
        const PgPage *page;
        for (uint64_t index = part.start;
             !model->is_overdrawn && (page = pg_table_peek_next(pages, &index, part.end));
             index++) {
            if (!is_due(loan, index, page))
                continue;
            *(uint8_t *)pg_table_get(loan->taken, index) = TRUE;
            if (wanted)
                hand_over(model, loan, index, page);
        }
    }
}

void pg_loans_collect(PgModel *model, PgProcess *process, uint64_t first, uint64_t end)
{
    const GPtrArray *borrowed = process->loans->borrowed;
    for (guint i = 0; i < borrowed->len; i++)
        take(model, borrowed->pdata[i], first, end, TRUE);
}

void pg_loans_visit(const PgProcess *process, uint64_t first, uint64_t end,
                    void (*visitor)(void *data, uint64_t index, const PgPage *page), void *data)
{
    const GPtrArray *borrowed = process->loans->borrowed;
    for (guint i = 0; i < borrowed->len; i++) {
        const Loan *loan = borrowed->pdata[i];
        const PgPage *page;
        for (PgRange part = {.end = first}; next_part(loan->ranges, &part, end);)
            for (uint64_t index = part.start;
                 (page = pg_table_peek_next(loan->lender->pages, &index, part.end)); index++)
                if (is_due(loan, index, page))
                    visitor(data, index, page);
    }
}

/* ---- Counting ---- */

static void add_census(Census *sum, Census census)
{
    sum->resident += census.resident;
    sum->swapped += census.swapped;
    sum->has_own |= census.has_own;
}

/* Counts, one by one, the pages that are due by `loan`, or all of them if `loan` is NULL. */
static Census count_pages(PgModel *model, const PgProcess *process, const Loan *loan,
                          uint64_t index, uint64_t end)
{
    Census census = {.is_made = TRUE};
    for (const PgPage *page; (page = pg_table_peek_next(process->pages, &index, end)); index++) {
        model->step_count++;
        if (!page->location || (loan && !is_due(loan, index, page)))
            continue;
        census.swapped += page->state == PG_PAGE_SWAPPED;
        census.resident += page->state == PG_PAGE_RESIDENT;
        if (!census.has_own)
            census.has_own =
                page->state == PG_PAGE_SWAPPED ||
                !((const PgCell *)pg_table_peek(model->memory.frames.table, page->location))->file;
    }
    return census;
}

static gboolean has_any(const PgTable *table, uint64_t first, uint64_t end)
{
    return pg_table_peek_next(table, &first, end) != NULL;
}

/* Like count_pages(), but it counts a whole block only once while the block stays as it is. */
static Census count_blocks(PgModel *model, const PgProcess *process, const Loan *loan,
                           uint64_t first, uint64_t end)
{
    Census sum = {0};
    for (uint64_t index = first; pg_table_peek_next(process->pages, &index, end);) {
        uint64_t start = index & -BLOCK_PAGES;
        uint64_t next = start + MIN(BLOCK_PAGES, end - start);
        model->step_count++;
        if (start < first || next - start < BLOCK_PAGES ||
            (loan && (has_any(loan->taken, start, next) ||
                      has_any(process->loans->changes, start, next)))) {
            add_census(&sum, count_pages(model, process, loan, index, next));
        } else {
            Census *census = pg_table_get(process->loans->censuses, start >> BLOCK_BITS);
            if (!census->is_made)
                *census = count_pages(model, process, NULL, index, next);
            add_census(&sum, *census);
        }
        index = next;
    }
    return sum;
}

static Census count_due(PgModel *model, const Loan *loan, uint64_t first, uint64_t end)
{
    Census sum = {0};
    for (PgRange part = {.end = first}; next_part(loan->ranges, &part, end);)
        add_census(&sum, count_blocks(model, loan->lender, loan, part.start, part.end));
    return sum;
}

/* ---- Beginning and ending ---- */

static void cut(GArray *ranges, uint64_t first, uint64_t end)
{
    guint from = position_after(ranges, first);
    guint until = from;
    while (until < ranges->len && range_at(ranges, until)->start < end)
        until++;
    if (from == until)
        return;
    PgRange below = {range_at(ranges, from)->start, first};
    PgRange above = {end, range_at(ranges, until - 1)->end};
    g_array_remove_range(ranges, from, until - from);
    if (above.start < above.end)
        g_array_insert_val(ranges, from, above);
    if (below.start < below.end)
        g_array_insert_val(ranges, from, below);
}

void pg_loans_forget(PgModel *model, PgProcess *process, uint64_t first, uint64_t end)
{
    const GPtrArray *borrowed = process->loans->borrowed;
    for (guint i = 0; i < borrowed->len; i++) {
        Loan *loan = borrowed->pdata[i];
        Census due = count_due(model, loan, first, end);
        process->pages_by_state[PG_PAGE_RESIDENT] -= due.resident;
        process->pages_by_state[PG_PAGE_SWAPPED] -= due.swapped;
        /* An allocator's many small gaps would make the list of ranges long. */
        if (end - first < BLOCK_PAGES)
            take(model, loan, first, end, FALSE);
        else if (due.resident || due.swapped)
            cut(loan->ranges, first, end);
    }
}

/*
 * Adds a region's pages to `ranges`, and to the child's counts, if fork copies them. The kernel
 * leaves a child to fault in a mapping for itself, unless it has anonymous pages.
 */
static void choose_region(PgModel *model, PgProcess *child, const PgProcess *parent,
                          const PgRegion *region, PgRanges *ranges)
{
    uint64_t first = region->start >> model->page_shift;
    uint64_t end = pg_page_end_index(model, region->start, region->end - region->start);
    Census census = {0};
    for (uint64_t index = first, count; index < end; index += count) {
        uint64_t at = pg_aliases_find(parent->aliases, index, end, &count);
        add_census(&census, count_blocks(model, parent, NULL, at, at + count));
        for (guint i = 0; i < parent->loans->borrowed->len; i++)
            add_census(&census,
                       count_due(model, parent->loans->borrowed->pdata[i], at, at + count));
    }
    if (!census.has_own)
        return;
    child->pages_by_state[PG_PAGE_RESIDENT] += census.resident;
    child->pages_by_state[PG_PAGE_SWAPPED] += census.swapped;
    for (uint64_t index = first, count; index < end; index += count) {
        uint64_t at = pg_aliases_find(parent->aliases, index, end, &count);
        pg_ranges_add(ranges, at, count);
    }
}

/*
 * Makes a loan from `lender` to `child` of the ranges in `wanted`. If `earlier` is not NULL, the
 * new loan has only the parts of those ranges that the earlier loan has too.
 */
static void add_loan(PgModel *model, PgProcess *child, PgProcess *lender, const PgRanges *wanted,
                     Loan *earlier)
{
    Loan *loan = g_new0(Loan, 1);
    *loan = (Loan){.lender = lender,
                   .borrower = child,
                   .ranges = g_array_new(FALSE, FALSE, sizeof(PgRange)),
                   .entry.data = loan};
    g_ptr_array_add(loans_of(model, child)->borrowed, loan);
    if (!earlier) {
        loan->fork_number = ++lender->loans->fork_count;
        loan->taken = pg_table_new(sizeof(uint8_t), &model->used_bytes);
        g_array_append_vals(loan->ranges, wanted->all, wanted->count);
        g_queue_push_tail_link(&lender->loans->lent, &loan->entry);
        return;
    }
    loan->fork_number = earlier->fork_number;
    loan->taken = pg_table_copy(earlier->taken, &model->used_bytes);
    model->used_bytes += pg_table_bytes(loan->taken);
    for (const PgRange *range = wanted->all; range < wanted->all + wanted->count; range++)
        for (PgRange part = {.end = range->start}; next_part(earlier->ranges, &part, range->end);)
            g_array_append_val(loan->ranges, part);
    g_queue_insert_after_link(&lender->loans->lent, &earlier->entry, &loan->entry);
}

void pg_loans_make(PgModel *model, PgProcess *child, PgProcess *parent)
{
    if (parent->ended || child->ended || child->page_order || child->loans || child->aliases)
        return;
    if (loans_of(model, parent)->borrowed->len >= MAX_BORROWED_LOANS)
        pg_loans_settle(model, parent);

    PgRanges ranges = {0};
    PgRegion region = {0};
    for (uint32_t index; pg_address_space_peek(parent->mappings, region.end, &region, &index);) {
        model->step_count++;
        if (!region.mapping->shared && region.mapping->kind != PG_MAPPING_SPECIAL)
            choose_region(model, child, parent, &region, &ranges);
    }
    pg_ranges_tidy(&ranges);
    if (ranges.count) {
        for (guint i = 0; i < parent->loans->borrowed->len; i++) {
            Loan *earlier = parent->loans->borrowed->pdata[i];
            add_loan(model, child, earlier->lender, &ranges, earlier);
        }
        add_loan(model, child, parent, &ranges, NULL);
        child->aliases = pg_aliases_copy(parent->aliases);
        model->is_unsettled = TRUE;
    }
    pg_ranges_clear(&ranges);
}

void pg_loans_settle(PgModel *model, PgProcess *process)
{
    pg_loans_collect(model, process, 0, UINT64_MAX);
    while (process->loans->borrowed->len)
        end_loan(process->loans->borrowed->pdata[0]);
}

void pg_loans_end(PgProcess *process)
{
    while (process->loans->borrowed->len)
        end_loan(process->loans->borrowed->pdata[0]);
    for (Loan *loan; (loan = g_queue_peek_head(&process->loans->lent));)
        end_loan(loan);
    g_clear_pointer(&process->loans, pg_loans_free);
}
