/* The quick decoder of columns agrees with protobuf-c, on sound bodies and on damaged ones. */
#include <string.h>

#include "lib/recording/body_unpack.h"
#include "lib/recording/unpack.h"
#include "tests/support/check.h"

#define MAX_VALUES 100

static GBytes *packed(const Pagein__BatchBody *body)
{
    size_t size_bytes = pagein__batch_body__get_packed_size(body);
    uint8_t *data = g_malloc(size_bytes + 1);
    pagein__batch_body__pack(body, data);
    return g_bytes_new_take(data, size_bytes);
}

static void append_random_body(GRand *random, GByteArray *bytes)
{
    uint64_t values[PG_COLUMN_COUNT][MAX_VALUES];
    Pagein__BatchBody body = PAGEIN__BATCH_BODY__INIT;
    for (PgColumn column = 0; column < PG_COLUMN_COUNT; column++) {
        int wide_one_in = g_rand_int_range(random, 1, 20);
        int nonzero_one_in = g_rand_boolean(random) ? 1 : 50;
        for (int i = 0; i < MAX_VALUES; i++) {
            int64_t value = (int64_t)((uint64_t)g_rand_int(random) << 32 | g_rand_int(random));
            gboolean is_wide = g_rand_int_range(random, 0, wide_one_in) == 0;
            values[column][i] = value >> (is_wide ? g_rand_int_range(random, 0, 64) : 57);
            values[column][i] *= g_rand_int_range(random, 0, nonzero_one_in) == 0;
        }
        *pg_column_values(&body, column) = values[column];
        *pg_column_count(&body, column) =
            g_rand_boolean(random) ? g_rand_int_range(random, 1, MAX_VALUES) : 0;
    }
    body.instruction_lengths = (ProtobufCBinaryData){g_rand_boolean(random), (uint8_t *)"\3"};
    g_autoptr(GBytes) whole = packed(&body);
    g_byte_array_append(bytes, g_bytes_get_data(whole, NULL), g_bytes_get_size(whole));
}

static void assert_same_column(PgPacked got, Pagein__BatchBody *wanted, PgColumn column)
{
    size_t count = *pg_column_count(wanted, column);
    assert_int_equal(got.count, count);
    uint64_t values[PG_PACKED_STEP];
    uint64_t value = 0;
    for (size_t i = 0; i < count; i++) {
        if (i % PG_PACKED_STEP == 0)
            assert_int_equal(pg_packed_read(&got, values), MIN(PG_PACKED_STEP, count - i));
        value = (*pg_column_values(wanted, column))[i] + (pg_column_is_delta(column) ? value : 0);
        assert_int_equal(values[i % PG_PACKED_STEP], value);
    }
    assert_int_equal(pg_packed_read(&got, values), 0);
}

/* Returns whether the two could read it. */
static gboolean assert_agreement(const GByteArray *bytes)
{
    PgBody got;
    gboolean is_sound = pg_body_unpack(&got, g_memdup2(bytes->data, bytes->len), bytes->len, NULL);
    Pagein__BatchBody *wanted =
        pg_unpack(&pagein__batch_body__descriptor, bytes->data, bytes->len, NULL);
    assert_int_equal(is_sound, wanted != NULL);
    if (wanted) {
        for (PgColumn column = 0; column < PG_COLUMN_COUNT; column++) {
            assert_same_column(got.columns[column], wanted, column);
            *pg_column_count(got.rest, column) = *pg_column_count(wanted, column) = 0;
        }
        g_autoptr(GBytes) got_bytes = packed(got.rest);
        g_autoptr(GBytes) wanted_bytes = packed(wanted);
        assert_true(g_bytes_equal(got_bytes, wanted_bytes));
    }
    pg_body_clear(&got);
    pagein__batch_body__free_unpacked(wanted, NULL);
    return is_sound;
}

static void test_a_number_takes_at_most_ten_bytes_wherever_it_lies(void **state G_GNUC_UNUSED)
{
    for (uint8_t before = 0; before < 20; before++) {
        for (uint8_t length = 1; length < 30; length++) {
            uint8_t field[64] = {1 << 3 | 2, before + length};
            memset(field + 2 + before, 0xff, length - 1);
            g_autoptr(GByteArray) bytes =
                g_byte_array_append(g_byte_array_new(), field, 2 + before + length);
            assert_int_equal(assert_agreement(bytes), length <= 10);
        }
    }
}

static void test_bodies_are_read_alike(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int refused = 0;
    for (int round = 0; round < 3000; round++) {
        g_autoptr(GByteArray) bytes = g_byte_array_new();
        /* Two messages in a row are one, whose columns come in two pieces. */
        for (int piece = 0; piece <= round % 2; piece++)
            append_random_body(random, bytes);
        assert_true(assert_agreement(bytes));

        bytes->data[g_rand_int_range(random, 0, (int)bytes->len)] ^=
            1 << g_rand_int_range(random, 0, 8);
        refused += !assert_agreement(bytes);
        g_byte_array_set_size(bytes, g_rand_int_range(random, 1, (int)bytes->len));
        refused += !assert_agreement(bytes);
    }
    assert_in_range(refused, 1000, 5000);
}

static void test_memory_is_counted_as_unpacked(void **state G_GNUC_UNUSED)
{
    const uint8_t unknown_field[] = {0xf8, 0x7f, 0};
    const uint8_t lone_kind[] = {1 << 3, 0}; /* not packed, so the body is spelled anew */
    const size_t count = 1000;
    for (size_t kinds = 0; kinds < 2; kinds++) {
        GByteArray *bytes = g_byte_array_new();
        for (size_t i = 0; i < count; i++)
            g_byte_array_append(bytes, unknown_field, sizeof unknown_field);
        size_t size_bytes = g_byte_array_append(bytes, lone_kind, kinds * sizeof lone_kind)->len;
        PgBody body;
        assert_true(pg_body_unpack(&body, g_byte_array_free(bytes, FALSE), size_bytes, NULL));
        assert_int_equal(body.columns[PG_COLUMN(kind)].count, kinds);
        size_t least_bytes = size_bytes + count * sizeof(ProtobufCMessageUnknownField);
        assert_in_range(body.used_bytes, least_bytes, 4 * least_bytes);
        pg_body_clear(&body);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bodies_are_read_alike),
        cmocka_unit_test(test_memory_is_counted_as_unpacked),
        cmocka_unit_test(test_a_number_takes_at_most_ten_bytes_wherever_it_lies)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
