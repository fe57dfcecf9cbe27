/* A checkpoint and the items after it give the same model as all the items do. */
#include "lib/model/budget.h"
#include "lib/model/checkpoint/checkpoint.h"
#include "lib/model/checkpoint/memory_states.h"
#include "lib/model/replay.h"
#include "lib/recording/bounds.h"
#include "lib/recording/frame.h"
#include "tests/support/check.h"
#include "tests/support/model_text.h"
#include "tests/support/random_run.h"

static PgModel *new_model(void)
{
    Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
    header.page_size = PAGE_BYTES;
    return pg_model_new(&header);
}

static size_t play_parts(const GPtrArray *parts, PgModel *model)
{
    size_t total_bytes = 0;
    for (guint i = 0; i < parts->len; i++) {
        size_t size_bytes;
        const uint8_t *data = g_bytes_get_data(parts->pdata[i], &size_bytes);
        assert_int_equal(pg_frame_size(data, NULL), size_bytes);
        g_autoptr(Pagein__Frame) frame = pg_frame_decode(data, size_bytes, NULL);
        assert_int_equal(frame->checkpoint->part, i);
        assert_int_equal(frame->checkpoint->part_count, parts->len);
        assert_true(pg_replay_frame(frame, model, NULL, NULL));
        total_bytes += size_bytes;
    }
    return total_bytes;
}

/* Replaces the model with one restored from its checkpoint, and returns the checkpoint's size. */
static size_t restart(PgModel **model)
{
    g_autoptr(GPtrArray) parts =
        pg_checkpoint_save(*model, &(Pagein__Checkpoint){.batch_count = 1}, NULL);
    pg_model_free(*model);
    *model = new_model();
    return play_parts(parts, *model);
}

static void assert_same(PgModel *got, PgModel *wanted)
{
    g_autofree char *got_text = model_text(got);
    g_autofree char *wanted_text = model_text(wanted);
    size_t line = 0;
    for (size_t i = 0; got_text[i] == wanted_text[i]; i++) {
        if (!got_text[i])
            return;
        line = got_text[i] == '\n' ? i + 1 : line;
    }
    fail_msg("got\n%.200s\nwanted\n%.200s", got_text + line, wanted_text + line);
}

static void apply_to_one(const PgItem *item, void *data)
{
    assert_true(pg_model_apply(*(PgModel **)data, item, NULL));
}

static void apply_to_both(const PgItem *item, void *data)
{
    apply_to_one(item, data);
    apply_to_one(item, (PgModel **)data + 1);
}

static void test_checkpoint_and_rest_equal_whole(void **state G_GNUC_UNUSED)
{
    for (guint32 seed = 1; seed <= 30; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        PgModel *models[] = {new_model(), new_model()};
        RandomRun run = {random, .take = apply_to_both, .data = models};
        for (int leg = 0; leg < 4; leg++) {
            restart(&models[0]);
            assert_int_equal(models[0]->restored_event_count, models[1]->event_count);
            assert_same(models[0], models[1]);
            for (uint32_t count = below(&run, 600); count > 0; count--)
                give_item(&run);
        }
        assert_same(models[0], models[1]);
        pg_model_free(models[0]);
        pg_model_free(models[1]);
    }
}

static void fault(PgModel *model, uint32_t space, uint64_t index, uint64_t frame, uint32_t count)
{
    PgItem item = {PG_KIND(MINOR), space, 1,
                   .event = {.address = index * PAGE_BYTES, .frame = frame}};
    item.event.extra_pages = count - 1;
    assert_true(pg_model_apply(model, &item, NULL));
}

static void test_tables_span_parts(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(PgModel) model = new_model();
    for (uint64_t index = 0; index < 60000;) {
        uint32_t count = g_rand_boolean(random) ? 1 : g_rand_int_range(random, 1, 513);
        fault(model, 1, index, g_rand_int_range(random, 1, 100000), count);
        index += count + g_rand_int_range(random, 0, 2);
    }
    fault(model, 1, UINT64_MAX / PAGE_BYTES, (UINT64_C(1) << 48) - 1, 2);
    g_autoptr(GPtrArray) parts =
        pg_checkpoint_save(model, &(Pagein__Checkpoint){.batch_count = 1}, NULL);
    assert_true(parts->len > 5);
    g_autoptr(PgModel) restored = new_model();
    play_parts(parts, restored);
    assert_same(restored, model);
}

static void test_a_second_checkpoint_is_skipped(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(PgModel) model = new_model();
    RandomRun run = {random, .take = apply_to_one, .data = &model};
    for (int i = 0; i < 500; i++)
        give_item(&run);
    g_autoptr(GPtrArray) parts =
        pg_checkpoint_save(model, &(Pagein__Checkpoint){.batch_count = 1}, NULL);
    g_autoptr(PgModel) restored = new_model();
    play_parts(parts, restored);
    play_parts(parts, restored);
    assert_same(restored, model);
}

/* Such regular pages compress to almost nothing, and a reader's budget goes by the bytes. */
static void test_a_checkpoint_pays_for_its_memory(void **state G_GNUC_UNUSED)
{
    for (uint32_t count = 1; count <= 512; count *= 512) {
        g_autoptr(PgModel) model = new_model();
        for (uint64_t i = 0; i < 2000; i++)
            fault(model, 1, i * 512, 1 + i * 512, count);
        restart(&model);
        assert_true(model->used_bytes > 2 << 20);
        assert_true(model->used_bytes < model->input_bytes * PG_BUDGET_BYTES_PER_BYTE);
        assert_true(model->step_count < model->input_bytes * PG_BUDGET_STEPS_PER_BYTE);
    }
}

/* A short-lived process, and more history for the lasting one. */
static void give_a_moment(RandomRun *run)
{
    Pagein__Mapping map = PAGEIN__MAPPING__INIT;
    map.start = map.size_bytes = PAGE_BYTES;
    give_note(run, 1, &PG_NOTE_OF(MAP, map, &map));
    uint64_t ips[PG_MAX_STACK_DEPTH] = {0};
    Pagein__Stack stack = PAGEIN__STACK__INIT;
    stack.id = ++run->stack_count;
    stack.ips = ips;
    stack.n_ips = G_N_ELEMENTS(ips);
    give_note(run, 0, &PG_NOTE_OF(STACK, stack, &stack));
    uint32_t space = ++run->space_count;
    Pagein__Mark mark = PAGEIN__MARK__INIT;
    Pagein__Loss loss = PAGEIN__LOSS__INIT;
    loss.count = space != 3;
    loss.cause = pg_bytes_of(space == 2 ? "first" : "later");
    for (int i = 0; i < 4; i++) {
        give_note(run, space, &PG_NOTE_OF(MARK, mark, &mark));
        give_note(run, space, &PG_NOTE_OF(LOSS, loss, &loss));
    }
    Pagein__ProcessEnd end = PAGEIN__PROCESS_END__INIT;
    give_note(run, space, &PG_NOTE_OF(PROCESS_END, process_end, &end));
}

static void test_history_is_bounded(void **state G_GNUC_UNUSED)
{
    g_autoptr(PgModel) model = new_model();
    RandomRun run = {.space_count = 1, .take = apply_to_one, .data = &model};
    fault(model, 1, 7, 70, 1);
    uint64_t used_bytes[2];
    for (int day = 0; day < 2; day++) {
        for (int i = 0; i < 5000; i++)
            give_a_moment(&run);
        restart(&model);
        used_bytes[day] = model->used_bytes;
    }
    assert_true(used_bytes[1] < used_bytes[0] * 101 / 100);
    assert_int_equal(model->processes->len, 1 + PG_CHECKPOINT_ENDED_PROCESSES);
    assert_int_equal(model->omitted_process_count, 10000 - PG_CHECKPOINT_ENDED_PROCESSES);
    assert_true(pg_model_process(model, run.space_count)->ended);

    const PgProcess *lasting = pg_model_process(model, 1);
    assert_non_null(pg_process_mapping(lasting, PAGE_BYTES));
    assert_int_equal(((const PgPage *)pg_table_peek(lasting->pages, 7))->location, 70);
    uint32_t window =
        PG_STACK_WINDOW_BYTES / pg_stack_weight_bytes(&(PgStack){.depth = PG_MAX_STACK_DEPTH});
    assert_non_null(pg_model_stack(model, run.stack_count - window + 1));
    assert_null(pg_model_stack(model, run.stack_count - window));
    g_autofree char *losses = pg_model_describe_losses(model);
    assert_string_equal(
        losses,
        "at least 39996 events were lost while recording, in 40000 places; the first: first");
}

static void give_file(RandomRun *run, uint32_t id)
{
    Pagein__File file = PAGEIN__FILE__INIT;
    file.id = id;
    file.path = pg_bytes_of("/bin/job");
    give_note(run, 0, &PG_NOTE_OF(FILE, file, &file));
    Pagein__Symbol symbol = PAGEIN__SYMBOL__INIT;
    symbol.file = id;
    symbol.size_bytes = 1;
    symbol.name = pg_bytes_of("work");
    give_note(run, 0, &PG_NOTE_OF(SYMBOL, symbol, &symbol));
}

static void give_file_end(RandomRun *run, uint32_t id)
{
    Pagein__FileEnd end = PAGEIN__FILE_END__INIT;
    end.n_ids = 1;
    end.ids = &id;
    give_note(run, 0, &PG_NOTE_OF(FILE_END, file_end, &end));
}

/* A process that has a program and a cgroup of its own, all three of which end. */
static void give_job(RandomRun *run)
{
    uint32_t space = ++run->space_count;
    give_file(run, space);
    Pagein__Mapping map = PAGEIN__MAPPING__INIT;
    map.start = map.size_bytes = PAGE_BYTES;
    map.kind = PAGEIN__MAPPING_KIND__MAPPING_KIND_FILE;
    map.file = space;
    give_note(run, space, &PG_NOTE_OF(MAP, map, &map));
    g_autofree char *cgroup = g_strdup_printf("/job%u", space);
    Pagein__MemoryState limit = PAGEIN__MEMORY_STATE__INIT;
    limit.cgroup = pg_bytes_of(cgroup);
    give_note(run, 0, &PG_NOTE_OF(MEMORY_STATE, memory_state, &limit));
    Pagein__ProcessEnd end = PAGEIN__PROCESS_END__INIT;
    give_note(run, space, &PG_NOTE_OF(PROCESS_END, process_end, &end));
    give_file_end(run, space);
}

static void test_ended_files_go_once_nothing_refers_to_them(void **state G_GNUC_UNUSED)
{
    enum {
        LASTING = 1,
        CACHED,
        SCRIPT,
        UNUSED
    };
    g_autoptr(PgModel) model = new_model();
    RandomRun run = {.space_count = UNUSED, .take = apply_to_one, .data = &model};
    for (uint32_t id = LASTING; id <= UNUSED; id++)
        give_file(&run, id);
    PgItem cached = {PG_KIND(CACHE_ADD), 0, 1, .event = {.frame = 5, .file = CACHED}};
    apply_to_one(&cached, &model);
    Pagein__Stack stack = PAGEIN__STACK__INIT;
    stack.id = 1;
    stack.script_frames = (uint32_t[]){0, SCRIPT, 0, 1};
    stack.n_script_frames = PG_SCRIPT_FRAME_NUMBERS;
    give_note(&run, 0, &PG_NOTE_OF(STACK, stack, &stack));
    for (uint32_t id = CACHED; id <= UNUSED; id++)
        give_file_end(&run, id);

    for (int day = 0; day < 3; day++) {
        for (int i = 0; i < 2000; i++)
            give_job(&run);
        restart(&model);
        assert_int_equal(g_hash_table_size(model->files), 3 + PG_CHECKPOINT_ENDED_PROCESSES);
        assert_int_equal(model->memory_states->restored->len, PG_CHECKPOINT_EMPTY_CGROUPS);
    }
    for (uint32_t id = LASTING; id < UNUSED; id++)
        assert_string_equal(pg_model_file(model, id)->path, "/bin/job");
    const PgMapping *last =
        pg_process_mapping(pg_model_process(model, run.space_count), PAGE_BYTES);
    assert_string_equal(pg_file_find_symbol(last->file, PG_SYMBOL_FUNCTION, 0)->name, "work");

    cached.kind = PG_KIND(CACHE_REMOVE);
    apply_to_one(&cached, &model);
    restart(&model);
    assert_null(pg_model_file(model, CACHED));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_checkpoint_and_rest_equal_whole),
        cmocka_unit_test(test_tables_span_parts),
        cmocka_unit_test(test_a_second_checkpoint_is_skipped),
        cmocka_unit_test(test_a_checkpoint_pays_for_its_memory),
        cmocka_unit_test(test_history_is_bounded),
        cmocka_unit_test(test_ended_files_go_once_nothing_refers_to_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
