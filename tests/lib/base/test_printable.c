/* Any bytes become valid UTF-8 that cannot steer a terminal, and ordinary text stays as it is. */
#include "lib/base/printable.h"
#include "tests/support/check.h"

static void test_examples(void **state G_GNUC_UNUSED)
{
    const char *const examples[][2] = {
        {"/tmp/caf\u00e9 \u65e5\u672c \U0001f600", "/tmp/caf\u00e9 \u65e5\u672c \U0001f600"},
        {"a\033[2J\n\x7f", "a\\x1b[2J\\x0a\\x7f"},
        {"caf\xe9", "caf\\xe9"},
        {"\xc2\x9b", "\\xc2\\x9b"},
        {"\xc0\xaf", "\\xc0\\xaf"},
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},
        {"\xe2\x80\x8f", "\\xe2\\x80\\x8f"},
        {"\xe6\x97", "\\xe6\\x97"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
        g_autofree char *printable = pg_printable(examples[i][0]);
        assert_string_equal(printable, examples[i][1]);
    }
}

static void test_random_bytes(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        char text[9] = "";
        for (size_t i = 0; i + 1 < sizeof text; i++)
            text[i] = (char)g_rand_int_range(random, round % 2 ? 1 : 0x80, 256);
        g_autofree char *printable = pg_printable(text);
        assert_true(g_utf8_validate(printable, -1, NULL));
        for (const char *next = printable; *next; next = g_utf8_next_char(next))
            assert_false(g_unichar_iscntrl(g_utf8_get_char(next)));
        g_autofree char *again = pg_printable(printable);
        assert_string_equal(again, printable);
    }
}

static void test_a_command_reads_back_as_its_words(void **state G_GNUC_UNUSED)
{
    const char *const words[] = {"sh", "-c", "echo 'a b' \"$HOME\" \\ # *", "", "x=1", NULL};
    g_autofree char *line = pg_printable_command(words);
    g_auto(GStrv) parsed = NULL;
    assert_true(g_shell_parse_argv(line, NULL, &parsed, NULL));
    assert_true(g_strv_equal((const char *const *)parsed, words));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_examples),
        cmocka_unit_test(test_random_bytes),
        cmocka_unit_test(test_a_command_reads_back_as_its_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
