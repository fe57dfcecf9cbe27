/*
 * The running count of resident memory, a census in the middle of a replay, and a naive count over
 * a settled copy of the model must always agree, whatever is forked, moved or filtered.
 */
#include "lib/analysis/memory/watch.h"
#include "lib/model/apply.h"
#include "lib/model/copy.h"
#include "lib/model/replay.h"
#include "tests/support/check.h"
#include "tests/support/random_run.h"

#define ITEMS 1500
#define IDLE_NS 3000000

typedef struct {
    PgModel *model;
    PgPass *pass;
    PgWatch *watch;
    uint64_t peak_bytes;
    uint64_t seen[PG_AMOUNT_COUNT];
} Trial;

static uint64_t count_naively(const PgModel *model, const PgFilter *filter)
{
    gboolean is_held[RUN_FRAMES] = {0};
    uint64_t count = 0;
    for (guint i = 0; i < model->processes->len; i++) {
        const PgProcess *process = model->processes->pdata[i];
        const PgPage *page;
        for (uint64_t index = 0; !process->ended && pg_filter_takes_process(filter, process) &&
                                 (page = pg_table_peek_next(process->pages, &index, UINT64_MAX));
             index++) {
            if (page->state != PG_PAGE_RESIDENT)
                continue;
            count += !page->location || !is_held[page->location];
            is_held[page->location] = TRUE;
        }
    }
    return count * PAGE_BYTES;
}

static void play(const PgItem *item, void *data)
{
    Trial *trial = data;
    assert_true(pg_replay_items(item, 1, trial->model, &trial->pass->observer, NULL));
    trial->peak_bytes = MAX(trial->peak_bytes, trial->watch->residency->now.resident_bytes);
}

static void check(Trial *trial)
{
    const PgFilter *filter = trial->pass->filter;
    PgCensusQuery query = {filter, 0, IDLE_NS};
    g_autoptr(PgCensus) lazy = pg_census_take(trial->model, trial->watch->book, &query);
    assert_int_equal(lazy->bytes[PG_AMOUNT_RESIDENT], trial->watch->residency->now.resident_bytes);
    /* The observer must hear what the settling does, as it would within a replay. */
    trial->model->observer = &trial->pass->observer;
    g_autoptr(PgModel) settled = pg_model_copy(trial->model);
    trial->model->observer = NULL;
    assert_int_equal(lazy->bytes[PG_AMOUNT_RESIDENT], count_naively(settled, filter));
    g_autoptr(PgCensus) eager = pg_census_take(settled, trial->watch->book, &query);
    for (PgAmount amount = 0; amount < PG_AMOUNT_COUNT; amount++) {
        assert_int_equal(lazy->bytes[amount], eager->bytes[amount]);
        trial->seen[amount] += lazy->bytes[amount];
    }
    g_autoptr(GArray) groups = pg_census_groups(lazy, PG_AMOUNT_RESIDENT);
    uint64_t sum_bytes = 0;
    for (guint i = 0; i < groups->len; i++)
        sum_bytes += g_array_index(groups, PgOwned, i).bytes[PG_AMOUNT_RESIDENT];
    assert_int_equal(sum_bytes, lazy->bytes[PG_AMOUNT_RESIDENT]);
}

static void try_filter(PgFilter *filter, PgFacts facts)
{
    Trial trial = {0};
    for (guint32 seed = 1; seed <= 25; seed++) {
        Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
        header.page_size = PAGE_BYTES;
        header.facts = PG_FACTS_OF_EBPF | PG_FACT(CAUSES) | PG_FACT(HEAP) | facts;
        g_autoptr(PgModel) model = trial.model = pg_model_new(&header);
        g_autoptr(PgPass) pass = trial.pass = pg_pass_new(model, filter);
        trial.watch = pg_pass_add(pass, &pg_watch_analysis);
        trial.peak_bytes = 0;
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        RandomRun run = {random, .take = play, .data = &trial, .forks_pages = TRUE};
        for (int i = 0; i < ITEMS; i++) {
            give_item(&run);
            if (!below(&run, 100))
                check(&trial);
        }
        assert_int_equal(trial.watch->residency->peak.resident_bytes, trial.peak_bytes);
    }
    for (PgAmount amount = 0; amount < PG_AMOUNT_COPIED; amount++)
        assert_true(trial.seen[amount] > 0);
}

static void test_all_processes(void **state G_GNUC_UNUSED)
{
    try_filter(NULL, 0);
    try_filter(NULL, PG_FACT(SAMPLES));
}

/* The names of the random processes change, so processes join and leave the choice as they live. */
static void test_processes_of_one_name(void **state G_GNUC_UNUSED)
{
    g_autoptr(PgFilter) filter = pg_filter_new();
    filter->programs = g_strdupv((char *[]){"a*", NULL});
    try_filter(filter, PG_FACT(SAMPLES));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_all_processes),
        cmocka_unit_test(test_processes_of_one_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
