/* The pool's blocks keep their content, are used again, and go back to the kernel. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/pool.h"
#include "lib/base/table.h"
#include "tests/support/check.h"

#define BLOCKS 20000
#define THREADS 3

typedef struct {
    uint8_t *bytes;
    size_t size_bytes;
    uint8_t filling;
} Block;

/* Returns how many blocks had been written over. */
static void *churn(void *seed)
{
    static const size_t sizes[] = {sizeof(void *), 536, 1560, PG_POOL_MAX_BYTES};
    g_autoptr(GRand) random = g_rand_new_with_seed(GPOINTER_TO_UINT(seed));
    g_autofree Block *blocks = g_new0(Block, BLOCKS);
    guint spoilt_count = 0;
    for (int step = -4 * BLOCKS; step < BLOCKS; step++) {
        Block *block = &blocks[step < 0 ? g_rand_int_range(random, 0, BLOCKS) : step];
        if (block->bytes) {
            spoilt_count += block->bytes[0] != block->filling ||
                            memcmp(block->bytes, block->bytes + 1, block->size_bytes - 1) != 0;
            pg_pool_free(g_steal_pointer(&block->bytes));
        } else if (step < 0) {
            size_t size_bytes = sizes[g_rand_int_range(random, 0, G_N_ELEMENTS(sizes))];
            *block = (Block){pg_pool_alloc(size_bytes), size_bytes, g_rand_int(random)};
            memset(block->bytes, block->filling, size_bytes);
        }
    }
    return GUINT_TO_POINTER(spoilt_count);
}

static void test_blocks_keep_their_content_among_threads(void **state G_GNUC_UNUSED)
{
    GThread *threads[THREADS];
    for (guint i = 0; i < THREADS; i++)
        threads[i] = g_thread_new("churn", churn, GUINT_TO_POINTER(i));
    for (guint i = 0; i < THREADS; i++)
        assert_int_equal(GPOINTER_TO_UINT(g_thread_join(threads[i])), 0);
}

static gboolean is_mapped(char *block)
{
    return mincore(block - (uintptr_t)block % getpagesize(), 1, &(unsigned char){0}) == 0;
}

static void test_blocks_are_used_again_and_then_given_back(void **state G_GNUC_UNUSED)
{
    g_autofree void **blocks = g_new(void *, BLOCKS);
    g_autoptr(GHashTable) freed = g_hash_table_new(NULL, NULL);
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = pg_pool_alloc(2000);
    for (int i = 0; i < BLOCKS; i += 2) {
        g_hash_table_add(freed, blocks[i]);
        pg_pool_free(blocks[i]);
    }
    for (int i = 0; i < BLOCKS; i += 2)
        g_hash_table_remove(freed, blocks[i] = pg_pool_alloc(2000));
    const guint blocks_in_a_huge_page = (2 << 20) / 2000;
    assert_in_range(g_hash_table_size(freed), 0, blocks_in_a_huge_page);

    for (int i = 0; i < BLOCKS; i++)
        pg_pool_free(blocks[i]);
    guint kept_count = 0;
    for (int i = 0; i < BLOCKS; i++)
        kept_count += is_mapped(blocks[i]);
    assert_in_range(kept_count, 1, blocks_in_a_huge_page);
}

static void test_a_large_table_starts_as_zeroes_in_used_blocks(void **state G_GNUC_UNUSED)
{
    const uint64_t end = 1 << 22;
    uint64_t used_bytes = 0;
    PgTable *table = pg_table_new(sizeof(uint64_t), &used_bytes);
    for (int round = 0; round < 2; round++) {
        for (uint64_t i = round; i < end; i += 61) {
            uint64_t *entry = pg_table_get(table, i);
            assert_int_equal(*entry, 0);
            *entry = ~i;
        }
        uint64_t copy_bytes = used_bytes;
        PgTable *copy = pg_table_copy(table, &copy_bytes);
        pg_table_clear(table, 0, end);
        for (uint64_t i = round; i < end; i += 61)
            assert_int_equal(*(uint64_t *)pg_table_get(copy, i), ~i);
        pg_table_free(copy);
    }
    pg_table_free(table);
    assert_int_equal(pg_table_total_bytes, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_blocks_keep_their_content_among_threads),
        cmocka_unit_test(test_blocks_are_used_again_and_then_given_back),
        cmocka_unit_test(test_a_large_table_starts_as_zeroes_in_used_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
