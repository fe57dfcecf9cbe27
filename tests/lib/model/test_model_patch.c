/* A hollow copy that is filled and patched is the same as it was before it gave up its tables. */
#include "lib/model/copy.h"
#include "lib/model/model_patch.h"
#include "lib/model/table_patch.h"
#include "tests/support/check.h"
#include "tests/support/model_text.h"
#include "tests/support/random_run.h"

#define LINKS 6

static void apply(const PgItem *item, void *model)
{
    assert_true(pg_model_apply(model, item, NULL));
}

static void check_links(guint32 seed)
{
    Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
    header.page_size = PAGE_BYTES;
    g_autoptr(PgModel) head = pg_model_new(&header);
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    RandomRun run = {random, .take = apply, .data = head};
    PgModel *links[LINKS];
    PgModelPatch *patches[LINKS - 1];
    for (int i = 0; i < LINKS; i++) {
        links[i] = pg_model_copy(head);
        for (uint32_t count = below(&run, 400); count > 0; count--)
            give_item(&run);
    }
    char *texts[LINKS - 1];
    uint64_t sizes_bytes[LINKS - 1];
    for (int i = 0; i < LINKS - 1; i++) {
        g_autoptr(PgModel) whole = pg_model_copy(links[i]);
        texts[i] = model_text(whole);
        sizes_bytes[i] = pg_model_live_page_bytes(links[i]);
        patches[i] = pg_model_patch_new(links[i], links[i + 1]);
        pg_model_hollow(links[i]);
    }
    for (int goal = 0; goal < LINKS - 1; goal++) {
        g_autoptr(PgModel) model = pg_model_copy(links[goal]);
        pg_model_fill(model, links[LINKS - 1]);
        for (int i = LINKS - 2; i >= goal; i--)
            pg_model_patch_apply(patches[i], model);
        g_autofree char *text = model_text(model);
        assert_string_equal(text, texts[goal]);
        /* A table may keep a few inner nodes that it needed only later. */
        assert_true(pg_model_live_page_bytes(model) <= 2 * sizes_bytes[goal]);
        g_free(texts[goal]);
    }
    for (int i = 0; i < LINKS; i++) {
        if (i < LINKS - 1)
            pg_model_patch_free(patches[i]);
        pg_model_free(links[i]);
    }
}

static void test_random_runs(void **state G_GNUC_UNUSED)
{
    for (guint32 seed = 1; seed <= 20; seed++)
        check_links(seed);
}

static void scatter(PgTable *table, GRand *random, int count)
{
    while (count-- > 0) {
        uint64_t index = (uint64_t)g_rand_int_range(random, 0, 200)
                         << g_rand_int_range(random, 0, 57);
        if (g_rand_int_range(random, 0, 4))
            *(uint64_t *)pg_table_get(table, index) = g_rand_int(random);
        else
            pg_table_clear(table, index, index + 200);
    }
}

static void assert_holds_all_of(const PgTable *table, const PgTable *other)
{
    const uint64_t *entry;
    for (uint64_t index = 0; (entry = pg_table_peek_next(other, &index, UINT64_MAX)); index++) {
        assert_non_null(pg_table_peek(table, index));
        assert_int_equal(*(const uint64_t *)pg_table_peek(table, index), *entry);
    }
}

/* The trees of sparse tables skip different levels, and a large patch has several blocks. */
static void test_tables_of_any_shape(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 300; round++) {
        uint64_t used_bytes = 0;
        PgTable *table = pg_table_new(sizeof(uint64_t), &used_bytes);
        scatter(table, random, round % 20);
        for (uint64_t index = 0; round == 0 && index < 100000; index++)
            *(uint64_t *)pg_table_get(table, index) = index;
        PgTable *earlier = pg_table_copy(table, &used_bytes);
        assert_null(pg_table_patch_new(earlier, table));
        pg_table_clear(table, 0, round % 7 ? 0 : UINT64_MAX);
        scatter(table, random, round % 11);
        PgTablePatch *patch = pg_table_patch_new(earlier, table);
        if (patch) {
            pg_table_patch_apply(patch, table);
            pg_table_patch_free(patch);
        }
        assert_holds_all_of(table, earlier);
        assert_holds_all_of(earlier, table);
        pg_table_free(earlier);
        pg_table_free(table);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_runs),
        cmocka_unit_test(test_tables_of_any_shape),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
