/*
 * The model puts off the work of fork and mremap. Whenever it is settled, it must agree with a
 * naive model that copies and moves each page at once; its counts must agree even before that.
 */
#include <string.h>

#include "lib/model/apply.h"
#include "lib/model/model.h"
#include "tests/support/check.h"

#define PAGE_BYTES UINT64_C(4096)
#define PAGES 4096
#define FRAMES 8192 /* those from FRAMES / 2 on belong to a file */
#define MAX_SPACES 24
#define STEPS 250

typedef struct {
    PgPageState state;
    uint64_t location;
    gboolean is_used; /* it has had an event in this process */
} NaivePage;

typedef struct {
    GRand *random;
    PgModel *model;
    uint32_t space_count;
    gboolean ended[MAX_SPACES];
    NaivePage pages[MAX_SPACES][PAGES];
} Both;

static uint32_t below(Both *both, uint32_t limit)
{
    return g_rand_int_range(both->random, 0, (gint32)limit);
}

static uint32_t some_length(Both *both)
{
    return 1 + below(both, (uint32_t[]){4, 40, 600, 1500}[below(both, 4)]);
}

static void give_note(Both *both, uint32_t space, const Pagein__Note *note)
{
    assert_true(pg_model_apply(both->model, &(PgItem){PG_KIND(NOTE), space, .note = note}, NULL));
}

static void forget(Both *both, uint32_t space, uint32_t first, uint32_t count)
{
    memset(&both->pages[space][first], 0, count * sizeof(NaivePage));
}

static void map(Both *both, uint32_t space, uint32_t first, uint32_t count, gboolean shared)
{
    Pagein__Mapping note = PAGEIN__MAPPING__INIT;
    note.start = first * PAGE_BYTES;
    note.size_bytes = count * PAGE_BYTES;
    note.shared = shared;
    give_note(both, space, &PG_NOTE_OF(MAP, map, &note));
    forget(both, space, first, count);
}

static void release(Both *both, uint32_t space, uint32_t first, uint32_t count, gboolean unmaps)
{
    Pagein__Range range = PAGEIN__RANGE__INIT;
    range.start = first * PAGE_BYTES;
    range.size_bytes = count * PAGE_BYTES;
    give_note(both, space,
              unmaps ? &PG_NOTE_OF(UNMAP, unmap, &range) : &PG_NOTE_OF(FORGET, forget, &range));
    forget(both, space, first, count);
}

static void fault(Both *both, uint32_t space, uint32_t first, uint32_t count)
{
    gboolean of_file = below(both, 2);
    uint64_t frame = 1 + below(both, FRAMES / 2 - count - 1) + (of_file ? FRAMES / 2 : 0);
    for (uint32_t done = 0; done < count; done += 512) {
        PgItem item = {PG_KIND(MINOR), space,
                       .event = {.address = (first + done) * PAGE_BYTES,
                                 .extra_pages = MIN(count - done, 512) - 1,
                                 .frame = frame + done,
                                 .file = of_file}};
        assert_true(pg_model_apply(both->model, &item, NULL));
    }
    for (uint32_t i = 0; i < count; i++)
        both->pages[space][first + i] = (NaivePage){PG_PAGE_RESIDENT, frame + i, TRUE};
}

/* The kernel takes some frames from all who have them. */
static void reclaim(Both *both)
{
    uint32_t count = 1 + below(both, 100);
    uint64_t frame = 1 + below(both, FRAMES - count);
    gboolean swaps = below(both, 2);
    PgItem item = {swaps ? PG_KIND(SWAP_WRITE) : PG_KIND(FRAME_FREE),
                   .event = {.extra_pages = count - 1, .frame = frame, .swap_slot = frame}};
    assert_true(pg_model_apply(both->model, &item, NULL));
    for (uint32_t space = 1; space <= both->space_count; space++)
        for (NaivePage *page = both->pages[space];
             !both->ended[space] && page < both->pages[space] + PAGES; page++)
            if (page->state == PG_PAGE_RESIDENT && page->location - frame < count)
                *page = (NaivePage){swaps ? PG_PAGE_SWAPPED : PG_PAGE_EVICTED,
                                    swaps ? page->location : 0, page->is_used};
}

/* Moves a block to the other half of the space and back, letting it grow as realloc does. */
static void move_block(Both *both, uint32_t space, uint32_t count)
{
    uint32_t first = below(both, PAGES / 2 - count - 32);
    for (uint32_t moves = 1 + below(both, 3); moves > 0; moves--) {
        uint32_t new_first =
            below(both, PAGES / 2 - count - 8) + (first < PAGES / 2 ? PAGES / 2 : 0);
        Pagein__Remap note = PAGEIN__REMAP__INIT;
        note.start = first * PAGE_BYTES;
        note.size_bytes = count * PAGE_BYTES;
        note.new_start = new_first * PAGE_BYTES;
        give_note(both, space, &PG_NOTE_OF(REMAP, remap, &note));
        memcpy(&both->pages[space][new_first], &both->pages[space][first],
               count * sizeof(NaivePage));
        release(both, space, first, count, below(both, 2));
        first = new_first;
        uint32_t growth = 1 + below(both, 7);
        map(both, space, first + count, growth, FALSE);
        fault(both, space, first + count, growth);
        count += growth;
    }
}

static void inherit_region(Both *both, uint32_t child, uint32_t parent, const PgRegion *region)
{
    const NaivePage *pages = both->pages[parent];
    gboolean has_own = FALSE;
    for (uint64_t i = region->start / PAGE_BYTES; i < region->end / PAGE_BYTES; i++)
        has_own |= pages[i].state == PG_PAGE_SWAPPED ||
                   (pages[i].location && pages[i].location < FRAMES / 2);
    for (uint64_t i = region->start / PAGE_BYTES; i < region->end / PAGE_BYTES; i++)
        if (has_own && !region->mapping->shared && pages[i].location)
            both->pages[child][i] = (NaivePage){pages[i].state, pages[i].location, FALSE};
}

static void fork_from(Both *both, uint32_t parent)
{
    Pagein__ProcessStart note = PAGEIN__PROCESS_START__INIT;
    note.pid = ++both->space_count;
    note.parent_space = parent;
    note.inherits = note.inherits_pages = TRUE;
    give_note(both, note.pid, &PG_NOTE_OF(PROCESS_START, process_start, &note));
    PgRegion region = {0};
    for (uint32_t index;
         parent && pg_address_space_peek(pg_model_process(both->model, parent)->mappings,
                                         region.end, &region, &index);)
        inherit_region(both, note.pid, parent, &region);
}

static void end(Both *both, uint32_t space)
{
    give_note(
        both, space,
        &PG_NOTE_OF(PROCESS_END, process_end, &(Pagein__ProcessEnd)PAGEIN__PROCESS_END__INIT));
    both->ended[space] = TRUE;
    for (NaivePage *page = both->pages[space]; page < both->pages[space] + PAGES; page++)
        if (!page->is_used)
            *page = (NaivePage){0};
}

static void step(Both *both)
{
    /* Young processes are chosen most, so that chains of forks grow long. */
    uint32_t space = both->space_count - below(both, 1 + below(both, both->space_count));
    uint32_t count = some_length(both);
    uint32_t first = below(both, PAGES - count);
    uint32_t choice = below(both, 100);
    if (both->ended[space] || choice < 15)
        reclaim(both);
    else if (choice < 55)
        fault(both, space, first, count);
    else if (choice < 62)
        map(both, space, first, count, below(both, 4) == 0);
    else if (choice < 74)
        release(both, space, first, count, below(both, 4) == 0);
    else if (choice < 85)
        move_block(both, space, count);
    else if (choice < 97 && both->space_count + 1 < MAX_SPACES)
        fork_from(both, space);
    else if (choice >= 97 && space > 1)
        end(both, space);
}

static void check_counts(const Both *both)
{
    for (uint32_t space = 1; space <= both->space_count; space++) {
        uint64_t counts[PG_PAGE_STATE_COUNT] = {0};
        for (int i = 0; i < PAGES; i++)
            counts[both->pages[space][i].state]++;
        counts[PG_PAGE_FRESH] = 0;
        assert_memory_equal(pg_model_process(both->model, space)->pages_by_state, counts,
                            sizeof counts);
    }
}

static void check_pages_and_owners(const Both *both)
{
    assert_true(pg_model_settle(both->model, NULL));
    g_autofree uint32_t *owner_counts = g_new0(uint32_t, FRAMES + 1);
    for (uint32_t space = 1; space <= both->space_count; space++) {
        const PgTable *table = pg_model_process(both->model, space)->pages;
        assert_null(pg_table_peek_next(table, &(uint64_t){PAGES}, UINT64_MAX));
        for (int i = 0; i < PAGES; i++) {
            const NaivePage *wanted = &both->pages[space][i];
            const PgPage *page = pg_table_peek(table, i) ?: &(PgPage){0};
            assert_true(page->state == wanted->state && page->location == wanted->location &&
                        (page->order != 0) == wanted->is_used);
            owner_counts[wanted->location] +=
                wanted->state == PG_PAGE_RESIDENT && !both->ended[space];
        }
    }
    for (uint64_t frame = 1; frame <= FRAMES; frame++) {
        const PgCell *cell = pg_table_peek(both->model->memory.frames.table, frame) ?: &(PgCell){0};
        assert_true((cell->space != 0) == (owner_counts[frame] > 0) &&
                    cell->shared == (owner_counts[frame] > 1));
        assert_true(!cell->space || both->pages[cell->space][cell->page_index].location == frame);
    }
}

static void test_put_off_work_ends_as_if_done_at_once(void **state G_GNUC_UNUSED)
{
    Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
    for (guint32 seed = 1; seed <= 16; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(PgModel) model = pg_model_new(&header);
        g_autofree Both *both = g_new0(Both, 1);
        both->random = random;
        both->model = model;
        fork_from(both, 0);
        map(both, 1, 0, PAGES, FALSE);
        fault(both, 1, 0, PAGES / 2 - 1);
        for (int i = 1; i <= STEPS; i++) {
            step(both);
            if (i % 10 == 0)
                check_counts(both);
            if (i == STEPS || below(both, 150) == 0)
                check_pages_and_owners(both);
        }
    }
}

static void test_short_children_and_moves_take_no_step_for_each_page(void **state G_GNUC_UNUSED)
{
    const uint32_t count = 1 << 16;
    Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
    g_autoptr(PgModel) model = pg_model_new(&header);
    g_autofree Both *both = g_new0(Both, 1);
    both->model = model;
    Pagein__Mapping block = PAGEIN__MAPPING__INIT;
    block.size_bytes = count * PAGE_BYTES;
    give_note(both, 1, &PG_NOTE_OF(MAP, map, &block));
    PgItem item = {PG_KIND(MINOR), 1, .event = {.extra_pages = 511, .frame = 1}};
    for (; item.event.frame < count;
         item.event.frame += 512, item.event.address += 512 * PAGE_BYTES)
        assert_true(pg_model_apply(model, &item, NULL));

    Pagein__Remap remap = PAGEIN__REMAP__INIT;
    Pagein__Range old = PAGEIN__RANGE__INIT;
    remap.size_bytes = old.size_bytes = block.size_bytes;
    Pagein__ProcessStart start = PAGEIN__PROCESS_START__INIT;
    start.parent_space = 1;
    start.inherits = start.inherits_pages = TRUE;
    Pagein__ProcessEnd ending = PAGEIN__PROCESS_END__INIT;
    uint64_t used_bytes = model->used_bytes;
    for (start.pid = 2; start.pid < 102; start.pid++) {
        remap.start = old.start = remap.new_start;
        remap.new_start += block.size_bytes;
        give_note(both, 1, &PG_NOTE_OF(REMAP, remap, &remap));
        give_note(both, 1, &PG_NOTE_OF(UNMAP, unmap, &old));
        give_note(both, start.pid, &PG_NOTE_OF(PROCESS_START, process_start, &start));
        assert_int_equal(pg_model_process(model, start.pid)->pages_by_state[PG_PAGE_RESIDENT],
                         count);
        assert_in_range(model->used_bytes, 0, 2 * used_bytes);
        give_note(both, start.pid, &PG_NOTE_OF(PROCESS_END, process_end, &ending));
    }
    assert_in_range(model->step_count, count, 4 * count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_put_off_work_ends_as_if_done_at_once),
        cmocka_unit_test(test_short_children_and_moves_take_no_step_for_each_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
