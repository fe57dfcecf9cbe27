#include "lib/base/quantity.h"
#include "lib/net/address.h"
#include "tests/support/check.h"

static void test_hosts(void **state G_GNUC_UNUSED)
{
    const char *const good[][3] = {
        {"lab", "lab", "lab:7246"},
        {" lab.example:80 ", "lab.example", "lab.example:80"},
        {"10.0.0.1:65535", "10.0.0.1", "10.0.0.1:65535"},
        {"::1", "::1", "[::1]:7246"},
        {"[::1]", "::1", "[::1]:7246"},
        {"[fe80::1%eth0]:9", "fe80::1%eth0", "[fe80::1%eth0]:9"},
        {"pagein://lab:9/", "lab", "lab:9"},
    };
    PgAddress address;
    for (size_t i = 0; i < G_N_ELEMENTS(good); i++) {
        assert_true(pg_address_parse(good[i][0], &address, NULL));
        assert_string_equal(address.host, good[i][1]);
        assert_string_equal(address.text, good[i][2]);
    }
    const char *const bad[] = {"",     ":9", "lab:",   "lab:0", "lab:65536", "lab:-1",     "lab:9x",
                               "[::1", "[]", "[::1]9", "a b",   "a:b:c",     "http://lab", "/"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(pg_address_parse(bad[i], &address, NULL));

    assert_true(pg_address_parse_listener(":0", &address, NULL));
    assert_string_equal(address.text, "127.0.0.1:0");
}

static void test_urls(void **state G_GNUC_UNUSED)
{
    PgAddress address;
    uint64_t run;
    assert_true(pg_url_parse("pagein://[::1]:9/17/", &address, &run, NULL));
    g_autofree char *url = pg_url_new(&address, run);
    assert_string_equal(url, "pagein://[::1]:9/17");
    assert_true(pg_url_parse("pagein://lab/last", &address, &run, NULL));
    assert_int_equal(run, 0);
    assert_false(pg_url_parse("pagein://lab/1/2", &address, &run, NULL));
    assert_false(pg_url_parse("pagein://lab/99999999999999999999", &address, &run, NULL));
}

static void test_quantities(void **state G_GNUC_UNUSED)
{
    uint64_t value;
    assert_true(pg_parse_seconds("1.5h", &value, NULL));
    assert_int_equal(value, 5400);
    assert_true(pg_parse_seconds("30 days", &value, NULL));
    assert_int_equal(value, 2592000);
    assert_true(pg_parse_bytes("20GiB", &value, NULL));
    assert_int_equal(value, UINT64_C(20) << 30);
    assert_true(pg_parse_bytes("4096", &value, NULL));
    assert_int_equal(value, 4096);

    const char *const bad[] = {
        "", "0m", "-1m", "m", "1x", "1,5m", "1e3m", "inf", "99999999999999999m"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        assert_false(pg_parse_seconds(bad[i], &value, NULL));
        assert_false(pg_parse_bytes(bad[i], &value, NULL));
    }
    assert_false(pg_parse_seconds("30", &value, NULL));
    /* Months or minutes? A wrong guess would remove what was meant to be kept. */
    assert_false(pg_parse_seconds("6M", &value, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_hosts),
        cmocka_unit_test(test_urls),
        cmocka_unit_test(test_quantities),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
