#include "lib/clickhouse/settings.h"

#include "lib/base/error.h"

static const struct {
    const char *name; /* It may be a pattern, in which * stands for any text. */
    const char *value;
    gboolean is_for_writing;
} wanted[] = {
    /* Each limit has an overflow mode. "break" and "any" give a part as if it were the whole. */
    {"*overflow_mode*", "throw", FALSE},
    {"skip_unavailable_shards", "0", FALSE},
    {"use_query_cache", "0", FALSE},
    {"limit", "0", FALSE},
    {"distributed_group_by_no_merge", "0", FALSE},
    {"additional_table_filters", "{}", FALSE},
    {"additional_result_filter", "", FALSE},
    {"partial_result_on_first_cancel", "0", FALSE},
    {"async_insert", "0", TRUE},
    {"wait_for_async_insert", "1", TRUE},
    {"input_format_allow_errors_num", "0", TRUE},
    {"input_format_allow_errors_ratio", "0", TRUE},
    /* By default, a server drops no partition of over 50 GB, which a day's events soon pass. */
    {"max_partition_size_to_drop", "0", TRUE},
};

/*
 * Returns a new list in which the name of each setting that the server knows is followed by its
 * value, with _ for any space. They come in one row, so that no limit on rows can hide some.
 */
static GStrv list_settings(PgClickhouse *server, GError **error)
{
    g_autoptr(GPtrArray) rows = pg_clickhouse_select(
        server,
        "SELECT arrayStringConcat(groupArray(concat(name, ' ', replaceAll(value, ' ', '_'))), ' ')"
        " FROM system.settings",
        1, error);
    if (!rows)
        return NULL;
    g_auto(GStrv) words = g_strsplit(rows->len == 1 ? pg_clickhouse_text(rows, 0, 0) : "", " ", -1);
    if (g_strv_contains((const char *const *)words, "readonly"))
        return g_steal_pointer(&words);
    pg_fail(error, PG_ERROR_FAILED,
            "%s does not list its settings; check that the URL is ClickHouse's, and that the "
            "user's profile has no `offset` or other setting that hides rows",
            pg_clickhouse_access(server)->url);
    return NULL;
}

static gboolean may_change_settings(char *const *words)
{
    for (; words[0] && words[1]; words += 2)
        if (g_str_equal(words[0], "readonly"))
            return !g_str_equal(words[1], "1");
    return FALSE;
}

/*
 * A server refuses a setting that it does not know, and a read-only user may change none. If the
 * user may change settings, even one that is right already is sent, since other shards may have
 * another value.
 */
gboolean pg_clickhouse_overrule_settings(PgClickhouse *server, gboolean will_write, GError **error)
{
    g_auto(GStrv) words = list_settings(server, error);
    if (!words)
        return FALSE;
    gboolean sends_all = may_change_settings(words);
    for (char **pair = words; pair[0] && pair[1]; pair += 2)
        for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
            if ((will_write || !wanted[i].is_for_writing) &&
                g_pattern_match_simple(wanted[i].name, pair[0]) &&
                (sends_all || !g_str_equal(pair[1], wanted[i].value)))
                pg_clickhouse_set(server, pair[0], wanted[i].value);
    return TRUE;
}
