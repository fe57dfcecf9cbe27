/* Tables and their copies, against plain arrays. */
#include <string.h>

#include "lib/base/table.h"
#include "tests/support/check.h"

#define CLUSTER_ENTRIES 300
#define TABLE_COUNT 4

/* In rising order, and placed to straddle the boundaries of every level of the tree. */
static const uint64_t clusters[] = {
    0, 4000, (1 << 18) - 100, UINT64_C(1) << 35, (UINT64_C(1) << 60) - 7, UINT64_MAX - 300,
};
#define ENTRIES (G_N_ELEMENTS(clusters) * CLUSTER_ENTRIES)

typedef struct {
    PgTable *table;
    uint64_t used_bytes;
    uint32_t truth[ENTRIES];
} Pair;

static uint64_t index_of(size_t entry)
{
    return clusters[entry / CLUSTER_ENTRIES] + entry % CLUSTER_ENTRIES;
}

static void check_range(const Pair *pair, size_t first, size_t end)
{
    uint64_t index = index_of(first);
    for (size_t i = first; i < end; i++) {
        const uint32_t *entry = pg_table_peek(pair->table, index_of(i));
        assert_int_equal(entry ? *entry : 0, pair->truth[i]);
        if (!pair->truth[i])
            continue;
        assert_ptr_equal(pg_table_peek_next(pair->table, &index, index_of(end)), entry);
        assert_int_equal(index++, index_of(i));
    }
    assert_null(pg_table_peek_next(pair->table, &index, index_of(end)));
}

static void double_range(Pair *pair, size_t first, size_t end)
{
    size_t count;
    uint64_t index = index_of(first);
    for (uint32_t *run; (run = pg_table_next(pair->table, &index, index_of(end), &count));
         index += count)
        for (size_t i = 0; i < count; i++)
            run[i] *= 2;
    for (size_t i = first; i < end; i++)
        pair->truth[i] *= 2;
}

static void take_a_step(GRand *random, Pair *pair, Pair *other)
{
    size_t first = g_rand_int_range(random, 0, ENTRIES);
    size_t end = g_rand_int_range(random, first, MIN(first + 500, ENTRIES));
    int choice = g_rand_int_range(random, 0, 40);
    if (choice == 0 && other != pair) {
        pg_table_free(other->table);
        assert_int_equal(other->used_bytes, 0);
        *other = *pair;
        other->table = pg_table_copy(pair->table, &other->used_bytes);
    } else if (choice == 1) {
        pg_table_clear(pair->table, index_of(first), index_of(end));
        memset(&pair->truth[first], 0, (end - first) * sizeof pair->truth[0]);
    } else if (choice == 2) {
        double_range(pair, first, end);
    } else if (choice < 8) {
        check_range(pair, first, end);
    } else if (choice < 16) {
        uint32_t *entry = pg_table_find(pair->table, index_of(first));
        if (entry)
            *entry = ++pair->truth[first];
    } else {
        *(uint32_t *)pg_table_get(pair->table, index_of(first)) = pair->truth[first] =
            g_rand_int(random);
    }
}

static void copies_change_apart(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree Pair *pairs = g_new0(Pair, TABLE_COUNT);
    for (int i = 0; i < TABLE_COUNT; i++)
        pairs[i].table = pg_table_new(sizeof(uint32_t), &pairs[i].used_bytes);
    for (int step = 0; step < 100000; step++) {
        Pair *pair = &pairs[g_rand_int_range(random, 0, TABLE_COUNT)];
        take_a_step(random, pair, &pairs[g_rand_int_range(random, 0, TABLE_COUNT)]);
    }
    for (int i = 0; i < TABLE_COUNT; i++) {
        check_range(&pairs[i], 0, ENTRIES - 1);
        pg_table_free(pairs[i].table);
    }
    assert_int_equal(pg_table_total_bytes, 0);
}

static void a_copy_costs_only_what_changes(void **state G_GNUC_UNUSED)
{
    uint64_t used_bytes = 0;
    PgTable *table = pg_table_new(sizeof(uint64_t), &used_bytes);
    for (uint64_t index = 0; index < 1000000; index++)
        *(uint64_t *)pg_table_get(table, index) = index;
    uint64_t copy_bytes = used_bytes;
    PgTable *copy = pg_table_copy(table, &copy_bytes);
    *(uint64_t *)pg_table_get(copy, 5) = 0;
    assert_in_range(pg_table_total_bytes - used_bytes, 1, 4096);
    pg_table_free(copy);
    pg_table_clear(table, 0, UINT64_MAX);
    assert_int_equal(used_bytes, 0);
    pg_table_free(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_change_apart),
        cmocka_unit_test(a_copy_costs_only_what_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
