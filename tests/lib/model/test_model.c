/* The model's mappings, pages and owners agree with a naive model that has an array of pages. */
#include <string.h>

#include "lib/model/apply.h"
#include "lib/model/copy.h"
#include "tests/support/check.h"
#include "tests/support/random_run.h"

#define MAX_SPACES 64
#define ITEM_COUNT 1500

typedef struct {
    gboolean mapped;
    uint32_t kind;
    uint32_t protection;
    uint32_t file;
    uint64_t offset;
} NaiveMapping;

typedef struct {
    PgPageState state;
    uint32_t device;
    uint64_t location;
    uint32_t event_count;
} NaivePage;

typedef struct {
    gboolean started;
    gboolean ended;
    NaiveMapping mappings[RUN_PAGES];
    NaivePage pages[RUN_PAGES];
} NaiveSpace;

typedef struct {
    PgModel *model;
    NaiveSpace spaces[MAX_SPACES];
} Both;

static void forget(NaiveSpace *space, uint64_t start, uint64_t size_bytes)
{
    memset(&space->pages[start / PAGE_BYTES], 0, size_bytes / PAGE_BYTES * sizeof(NaivePage));
}

static void apply_note(Both *both, NaiveSpace *space, const Pagein__Note *note)
{
    if (note->body_case == PG_NOTE(PROCESS_START)) {
        const NaiveSpace *parent = &both->spaces[note->process_start->parent_space];
        if (!space->started && note->process_start->inherits)
            memcpy(space->mappings, parent->mappings, sizeof space->mappings);
        space->started = TRUE;
    } else if (note->body_case == PG_NOTE(PROCESS_END)) {
        space->ended = TRUE;
    } else if (note->body_case == PG_NOTE(MAP)) {
        const Pagein__Mapping *map = note->map;
        if (!map->keeps_pages)
            forget(space, map->start, map->size_bytes);
        for (uint64_t done = 0; done < map->size_bytes; done += PAGE_BYTES)
            space->mappings[(map->start + done) / PAGE_BYTES] =
                (NaiveMapping){TRUE, map->kind, map->protection, map->file, map->offset + done};
    } else if (note->body_case == PG_NOTE(UNMAP)) {
        forget(space, note->unmap->start, note->unmap->size_bytes);
        for (uint64_t done = 0; done < note->unmap->size_bytes; done += PAGE_BYTES)
            space->mappings[(note->unmap->start + done) / PAGE_BYTES].mapped = FALSE;
    } else if (note->body_case == PG_NOTE(FORGET)) {
        forget(space, note->forget->start, note->forget->size_bytes);
    } else if (note->body_case == PG_NOTE(PROTECT)) {
        const Pagein__Protect *protect = note->protect;
        for (uint64_t done = 0; done < protect->size_bytes; done += PAGE_BYTES)
            space->mappings[(protect->start + done) / PAGE_BYTES].protection = protect->protection;
    } else if (note->body_case == PG_NOTE(REMAP)) {
        for (uint64_t done = 0; done < note->remap->size_bytes; done += PAGE_BYTES) {
            uint64_t from = (note->remap->start + done) / PAGE_BYTES;
            uint64_t to = (note->remap->new_start + done) / PAGE_BYTES;
            space->pages[to] = space->pages[from];
            space->pages[from] = (NaivePage){0};
            if (space->mappings[from].mapped)
                space->mappings[to] = space->mappings[from];
        }
    }
}

static void move_owners(Both *both, NaivePage from, NaivePage to)
{
    for (NaiveSpace *space = both->spaces + 1; space < both->spaces + MAX_SPACES; space++) {
        for (int i = 0; from.location && space->started && !space->ended && i < RUN_PAGES; i++) {
            NaivePage *page = &space->pages[i];
            if (page->state == from.state && page->device == from.device &&
                page->location == from.location)
                *page = (NaivePage){to.state, to.device, to.location, page->event_count};
        }
    }
}

static void move_frame(Both *both, uint64_t frame, uint64_t new_frame)
{
    move_owners(both, (NaivePage){PG_PAGE_RESIDENT, 0, frame, 0},
                (NaivePage){new_frame ? PG_PAGE_RESIDENT : PG_PAGE_EVICTED, 0, new_frame, 0});
}

static void apply_event(Both *both, NaiveSpace *space, const PgItem *item, uint32_t n)
{
    const PgEvent *event = &item->event;
    NaivePage *page = &space->pages[event->address / PAGE_BYTES + n];
    uint64_t frame = event->frame ? event->frame + n : 0;
    uint64_t slot = event->swap_slot ? event->swap_slot + n : 0;
    uint32_t count = page->event_count + (item->kind <= PG_KIND(MAJOR));
    switch (item->kind) {
    case PG_KIND(TOUCH):
    case PG_KIND(DIRTY):
    case PG_KIND(RETOUCH):
        *page = (NaivePage){PG_PAGE_TOUCHED, 0, 0, count};
        break;
    case PG_KIND(MINOR):
    case PG_KIND(MAJOR):
    case PG_KIND(SWAP_IN):
    case PG_KIND(MAP):
    case PG_KIND(RESIDENT):
        page->event_count = count;
        if (frame || !page->location)
            *page = (NaivePage){PG_PAGE_RESIDENT, 0, frame, count};
        break;
    case PG_KIND(SWAP_OUT):
    case PG_KIND(SWAPPED):
        *page = (NaivePage){PG_PAGE_SWAPPED, event->swap_device, slot, count};
        break;
    case PG_KIND(UNMAP):
        *page = (NaivePage){PG_PAGE_EVICTED, 0, 0, count};
        break;
    case PG_KIND(SWAP_WRITE):
        move_owners(both, (NaivePage){PG_PAGE_RESIDENT, 0, frame, 0},
                    (NaivePage){PG_PAGE_SWAPPED, event->swap_device, slot, 0});
        break;
    case PG_KIND(SLOT_FREE):
        move_owners(both, (NaivePage){PG_PAGE_SWAPPED, event->swap_device, slot, 0},
                    (NaivePage){PG_PAGE_EVICTED, 0, 0, 0});
        break;
    case PG_KIND(CACHE_ADD):
    case PG_KIND(CACHE_REMOVE):
    case PG_KIND(FRAME_FREE):
        if (frame)
            move_frame(both, frame, 0);
        break;
    case PG_KIND(MIGRATE):
        if (frame && event->old_frame && event->old_frame != event->frame) {
            move_frame(both, frame, 0);
            move_frame(both, event->old_frame + n, frame);
        }
        break;
    default:
        break;
    }
}

static void apply_to_both(const PgItem *item, void *data)
{
    Both *both = data;
    assert_true(pg_model_apply(both->model, item, NULL));
    assert_true(item->space < MAX_SPACES);
    NaiveSpace *space = &both->spaces[item->space];
    if (item->kind != PG_KIND(NOTE))
        for (uint32_t n = 0; n <= item->event.extra_pages; n++)
            apply_event(both, space, item, n);
    else if (item->space)
        apply_note(both, space, item->note);
}

static void check_mapping(const PgProcess *process, uint64_t address, const NaiveMapping *wanted)
{
    const PgRegion *region = pg_address_space_find(process->mappings, address);
    assert_int_equal(region != NULL, wanted->mapped);
    if (!region)
        return;
    const PgMapping *mapping = region->mapping;
    assert_in_range(address, mapping->start, mapping->start + mapping->size_bytes - 1);
    assert_int_equal(region->protection, wanted->protection);
    assert_int_equal(mapping->kind, wanted->kind);
    assert_int_equal(mapping->file ? mapping->file->id : 0, wanted->file);
    if (mapping->file)
        assert_int_equal(mapping->offset + address - mapping->start, wanted->offset);
    const PgRegion *next = pg_address_space_find(process->mappings, region->end);
    assert_false(next && next->mapping == mapping && next->protection == region->protection);
}

static const PgCells *store_of(const PgModel *model, const NaivePage *page)
{
    return page->state == PG_PAGE_SWAPPED ? &model->memory.swap[page->device]
                                          : &model->memory.frames;
}

static void check_page(const Both *both, const PgProcess *process, uint64_t index)
{
    const NaivePage *wanted = &both->spaces[process->space].pages[index];
    const PgPage *found = pg_table_peek(process->pages, index);
    PgPage page = found ? *found : (PgPage){0};
    assert_int_equal(page.state, wanted->state);
    assert_int_equal(page.location, wanted->location);
    assert_int_equal(page.swap_device, wanted->device);
    assert_int_equal(page.event_count, wanted->event_count);
    if (wanted->location && !process->ended) {
        const PgCell *cell = pg_table_peek(store_of(both->model, wanted)->table, wanted->location);
        assert_true(cell->used && cell->space);
    }
}

static void check_owners(const Both *both, const PgCells *store)
{
    const PgCell *cell;
    for (uint64_t i = 0; store->table && (cell = pg_table_peek_next(store->table, &i, UINT64_MAX));
         i++) {
        if (!cell->space)
            continue;
        const NaivePage *page = &both->spaces[cell->space].pages[cell->page_index];
        assert_false(both->spaces[cell->space].ended);
        assert_ptr_equal(store_of(both->model, page), store);
        assert_int_equal(page->location, i);
    }
}

static void check(const Both *both)
{
    assert_true(pg_model_settle(both->model, NULL));
    for (guint i = 0; i < both->model->processes->len; i++) {
        const PgProcess *process = g_ptr_array_index(both->model->processes, i);
        uint64_t pages_by_state[PG_PAGE_STATE_COUNT] = {0};
        for (uint64_t index = 0; index < RUN_PAGES; index++) {
            PgPageState state = both->spaces[process->space].pages[index].state;
            pages_by_state[state] += state != PG_PAGE_FRESH;
            check_mapping(process, index * PAGE_BYTES,
                          &both->spaces[process->space].mappings[index]);
            check_page(both, process, index);
        }
        assert_memory_equal(process->pages_by_state, pages_by_state, sizeof pages_by_state);
    }
    check_owners(both, &both->model->memory.frames);
    for (int device = 0; device < PG_MAX_SWAP_DEVICES; device++)
        check_owners(both, &both->model->memory.swap[device]);
}

static void test_model_agrees_with_naive_one(void **state G_GNUC_UNUSED)
{
    Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
    for (guint32 seed = 1; seed <= 20; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(PgModel) model = pg_model_new(&header);
        g_autofree Both *both = g_new0(Both, 1);
        both->model = model;
        RandomRun run = {random, .take = apply_to_both, .data = both};
        for (int i = 1; i <= ITEM_COUNT; i++) {
            give_item(&run);
            if (i % 50 == 0)
                check(both);
        }
    }
}

/* As the zero page is. Its owners leave in an order of their own. */
static void test_a_frame_with_very_many_owners(void **state G_GNUC_UNUSED)
{
    const uint32_t count = 200000;
    Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
    g_autoptr(PgModel) original = pg_model_new(&header);
    PgItem item = {PG_KIND(MAP), 1, .event = {.frame = 9}};
    for (; item.event.address < count * PAGE_BYTES; item.event.address += PAGE_BYTES)
        assert_true(pg_model_apply(original, &item, NULL));

    g_autoptr(PgModel) model = pg_model_copy(original);
    const PgProcess *process = pg_model_process(model, 1);
    item = (PgItem){PG_KIND(UNMAP), 1, .event = {0}};
    for (uint64_t i = 0; i < count; i++) {
        const PgCell *cell = pg_table_peek(model->memory.frames.table, 9);
        assert_int_equal(cell->space, 1);
        assert_int_equal(
            ((const PgPage *)pg_table_peek(process->pages, cell->page_index))->location, 9);
        item.event.address = i * 7919 % count * PAGE_BYTES;
        assert_true(pg_model_apply(model, &item, NULL));
    }
    assert_false(((const PgCell *)pg_table_peek(model->memory.frames.table, 9))->used);
}

static void apply_to_first(PgModel *model, const Pagein__Note *note)
{
    assert_true(pg_model_apply(model, &(PgItem){PG_KIND(NOTE), 1, .note = note}, NULL));
}

static void test_a_copy_does_not_change_the_mappings_that_it_borrows(void **state G_GNUC_UNUSED)
{
    Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
    g_autoptr(PgModel) original = pg_model_new(&header);
    Pagein__Mapping mapping = PAGEIN__MAPPING__INIT;
    mapping.size_bytes = PAGE_BYTES;
    Pagein__ProcessEnd end = PAGEIN__PROCESS_END__INIT;
    apply_to_first(original, &PG_NOTE_OF(MAP, map, &mapping));
    apply_to_first(original, &PG_NOTE_OF(PROCESS_END, process_end, &end));

    g_autoptr(PgModel) changed = pg_model_copy(original);
    g_autoptr(PgModel) survivor = pg_model_copy(original);
    Pagein__Range range = PAGEIN__RANGE__INIT;
    range.size_bytes = PAGE_BYTES;
    apply_to_first(changed, &PG_NOTE_OF(UNMAP, unmap, &range));
    assert_null(pg_process_mapping(pg_model_process(changed, 1), 0));
    assert_non_null(pg_process_mapping(pg_model_process(original, 1), 0));
    g_clear_pointer(&original, pg_model_free);
    assert_int_equal(pg_process_mapping(pg_model_process(survivor, 1), 0)->size_bytes, PAGE_BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_model_agrees_with_naive_one),
        cmocka_unit_test(test_a_frame_with_very_many_owners),
        cmocka_unit_test(test_a_copy_does_not_change_the_mappings_that_it_borrows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
