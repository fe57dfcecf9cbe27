/* In the tree of two random runs, each side is the tree that its run has alone. */
#include <string.h>

#include "lib/analysis/flame/flame.h"
#include "lib/model/apply.h"
#include "lib/model/replay.h"
#include "tests/support/check.h"
#include "tests/support/random_run.h"

#define ITEM_COUNT 1500
#define SEED_COUNT 40

typedef struct {
    PgModel *model;
    PgPass *pass;
    PgUsage *usage;
    uint64_t page_in_count;
} Reading;

static void take(const PgItem *item, void *data)
{
    Reading *reading = data;
    assert_true(pg_replay_items(item, 1, reading->model, &reading->pass->observer, NULL));
    const PgStep *step = &reading->model->step;
    if (step->process && pg_kind_is(item->kind, PG_IS_PAGE_IN))
        reading->page_in_count += step->weight;
}

static Reading read_random_run(guint32 seed)
{
    Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
    header.page_size = PAGE_BYTES;
    header.producer = PAGEIN__PRODUCER__PRODUCER_EBPF;
    Reading reading = {.model = pg_model_new(&header)};
    reading.model->trusting = TRUE;
    reading.pass = pg_pass_new(reading.model, NULL);
    reading.usage = pg_pass_add(reading.pass, &pg_usage_analysis);
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    RandomRun run = {.random = random, .take = take, .data = &reading};
    for (int i = 0; i < ITEM_COUNT; i++)
        give_item(&run);
    assert_true(pg_pass_finish(reading.pass, NULL));
    return reading;
}

static void reading_clear(Reading *reading)
{
    pg_pass_free(reading->pass);
    pg_model_free(reading->model);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

static const PgFlame *twin_of(const PgFlame *child, const PgFlame *parent)
{
    for (guint i = 0; parent && i < parent->children->len; i++) {
        const PgFlame *twin = parent->children->pdata[i];
        if (strcmp(twin->name, child->name) == 0 && strcmp(twin->file, child->file) == 0)
            return twin;
    }
    return NULL;
}

/* `alone` is the same node in the later run's own tree, or NULL if that has none. */
static void check_node(const PgFlame *both, const PgFlame *alone)
{
    assert_int_equal(both->after, alone ? alone->weight : 0);
    assert_int_equal(both->weight, both->before + both->after);
    uint64_t before = 0;
    guint twin_count = 0;
    for (guint i = 0; i < both->children->len; i++) {
        const PgFlame *child = both->children->pdata[i];
        before += child->before;
        twin_count += child->after > 0;
        check_node(child, twin_of(child, alone));
    }
    assert_true(before <= both->before);
    assert_int_equal(twin_count, alone ? alone->children->len : 0);
}

static void check_unchanged(const PgFlame *both)
{
    assert_int_equal(both->before, both->after);
    for (guint i = 0; i < both->children->len; i++)
        check_unchanged(both->children->pdata[i]);
}

static void each_side_keeps_its_weights(G_GNUC_UNUSED void **state)
{
    for (guint32 seed = 0; seed < SEED_COUNT; seed++) {
        g_auto(Reading) before = read_random_run(seed);
        g_auto(Reading) after = read_random_run(seed + SEED_COUNT);
        g_autoptr(PgFlame) both = pg_flame_of_change(before.usage, after.usage);
        g_autoptr(PgFlame) alone = pg_flame_of_summary(after.usage->summary, NULL, TRUE);
        assert_true(alone->children->len > 0);
        assert_int_equal(both->before, before.page_in_count);
        check_node(both, alone);
    }
}

static void a_run_does_not_differ_from_itself(G_GNUC_UNUSED void **state)
{
    for (guint32 seed = 0; seed < SEED_COUNT; seed++) {
        g_auto(Reading) before = read_random_run(seed);
        g_auto(Reading) after = read_random_run(seed);
        g_autoptr(PgFlame) both = pg_flame_of_change(before.usage, after.usage);
        assert_true(both->weight > 0);
        check_unchanged(both);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_side_keeps_its_weights),
        cmocka_unit_test(a_run_does_not_differ_from_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
