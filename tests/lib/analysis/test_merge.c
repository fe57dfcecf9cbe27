#include <string.h>

#include "tests/support/check.h"

#include "lib/analysis/order/merge.h"

#define LIMIT 200

static GPtrArray *make_runs(GRand *random, guint run_count)
{
    GPtrArray *runs = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint run = 0; run < run_count; run++) {
        GArray *sequence = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        for (uint32_t number = 0; number < LIMIT; number++)
            if (g_rand_int_range(random, 0, 1 + number % 7) == 0)
                g_array_insert_val(sequence, g_rand_int_range(random, 0, sequence->len + 1),
                                   number);
        g_ptr_array_add(runs, sequence);
    }
    return runs;
}

static void one_run_keeps_its_order(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GPtrArray) runs = make_runs(random, 1);
    g_autoptr(GArray) merged = pg_merge_sequences(runs, LIMIT);
    const GArray *only = runs->pdata[0];
    assert_int_equal(merged->len, only->len);
    assert_memory_equal(merged->data, only->data, only->len * sizeof(uint32_t));
}

static void check_merge(const GPtrArray *runs)
{
    char users[LIMIT][128] = {0};
    gboolean used[LIMIT] = {0};
    guint used_count = 0;
    for (guint run = 0; run < runs->len; run++) {
        const GArray *sequence = runs->pdata[run];
        for (guint i = 0; i < sequence->len; i++) {
            uint32_t number = g_array_index(sequence, uint32_t, i);
            users[number][run] = 1;
            used_count += !used[number];
            used[number] = TRUE;
        }
    }
    g_autoptr(GArray) merged = pg_merge_sequences(runs, LIMIT);
    const uint32_t *order = (const uint32_t *)merged->data;
    assert_int_equal(merged->len, used_count);
    assert_null(memchr(users[order[0]], 0, runs->len));
    for (guint i = 0; i < merged->len; i++) {
        assert_true(used[order[i]]);
        used[order[i]] = FALSE;
        gboolean starts_group = i > 0 && memcmp(users[order[i]], users[order[i - 1]], runs->len);
        for (guint k = 0; starts_group && k < i; k++)
            assert_memory_not_equal(users[order[i]], users[order[k]], runs->len);
    }
}

static void what_the_same_runs_use_lies_together(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (guint run_count = 2; run_count < 100; run_count += 1 + run_count / 4) {
        g_autoptr(GPtrArray) runs = make_runs(random, run_count);
        check_merge(runs);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_run_keeps_its_order),
        cmocka_unit_test(what_the_same_runs_use_lies_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
