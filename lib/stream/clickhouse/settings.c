#include "stream/clickhouse/settings.h"

static const struct {
    const char *name;
    const char *value;
    gboolean is_for_writing;
} wanted[] = {
    {"skip_unavailable_shards", "0", FALSE},
    {"use_query_cache", "0", FALSE},
    {"read_overflow_mode", "throw", FALSE},
    {"group_by_overflow_mode", "throw", FALSE},
    {"sort_overflow_mode", "throw", FALSE},
    {"result_overflow_mode", "throw", FALSE},
    {"timeout_overflow_mode", "throw", FALSE},
    {"set_overflow_mode", "throw", FALSE},
    {"transfer_overflow_mode", "throw", FALSE},
    {"async_insert", "0", TRUE},
    {"wait_for_async_insert", "1", TRUE},
    /* It is 50 GB by default, which a day's events soon pass. */
    {"max_partition_size_to_drop", "0", TRUE},
};

/* A server refuses a setting that it does not know, and a read-only user may change none. */
gboolean pg_clickhouse_overrule_settings(PgClickhouse *server, gboolean will_write, GError **error)
{
    g_autoptr(GString) sql = g_string_new("SELECT name FROM system.settings WHERE 0");
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
        if (will_write || !wanted[i].is_for_writing)
            g_string_append_printf(sql, " OR (name = '%s' AND value != '%s')", wanted[i].name,
                                   wanted[i].value);
    g_autoptr(GPtrArray) rows = pg_clickhouse_select(server, sql->str, 1, error);
    for (guint row = 0; rows && row < rows->len; row++)
        for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
            if (g_str_equal(pg_clickhouse_text(rows, row, 0), wanted[i].name))
                pg_clickhouse_set(server, wanted[i].name, wanted[i].value);
    return rows != NULL;
}
