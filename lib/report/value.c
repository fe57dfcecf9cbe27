#include "lib/report/value.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/printable.h"
#include "lib/base/quantity.h"

static char *format_command(const PgValue *value)
{
    g_autofree char *line = pg_printable_command(value->words);
    if (!value->number || (uint64_t)g_utf8_strlen(line, -1) <= value->number)
        return g_steal_pointer(&line);
    *g_utf8_offset_to_pointer(line, (glong)value->number - 3) = '\0';
    return g_strconcat(line, "...", NULL);
}

static char *format_count(const PgValue *value)
{
    g_autofree char *number = pg_format_count(value->number);
    if (!value->text)
        return g_steal_pointer(&number);
    gboolean hisses = g_str_has_suffix(value->text, "s") || g_str_has_suffix(value->text, "ch");
    return g_strconcat(number, " ", value->text,
                       value->number == 1 ? ""
                       : hisses           ? "es"
                                          : "s",
                       NULL);
}

static char *format_date(uint64_t since_1970_s)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_local((gint64)since_1970_s);
    return date ? g_date_time_format(date, "%F %T") : g_strdup("");
}

static char *format(const PgValue *value, gboolean is_raw)
{
    switch (value->type) {
    case PG_VALUE_TEXT: {
        g_autofree char *text = g_strndup(value->text, strnlen(value->text, value->number));
        return is_raw ? g_steal_pointer(&text) : pg_printable(text);
    }
    case PG_VALUE_COMMAND:
        return format_command(value);
    case PG_VALUE_COUNT:
        return format_count(value);
    case PG_VALUE_OFFSET:
    case PG_VALUE_ADDRESS:
        return g_strdup_printf("0x%" PRIx64, value->number);
    case PG_VALUE_SIZE:
        return pg_format_size(value->number);
    case PG_VALUE_TIME:
        return pg_format_time(value->number);
    case PG_VALUE_DATE:
        return format_date(value->number);
    case PG_VALUE_SHARE:
        return pg_format_share(value->real);
    case PG_VALUE_RATIO:
        return g_strdup_printf("%.2f", value->real);
    case PG_VALUE_FLAG:
        return g_strdup(value->number ? "yes" : "no");
    default:
        return g_strdup_printf("%" PRIu64, value->number);
    }
}

void pg_value_append(GString *out, const PgValue *value, gboolean is_raw)
{
    if (!value->is_known) {
        g_string_append(out, value->stand_in ?: "");
    } else if (value->type == PG_VALUE_PHRASE) {
        const char *rest = value->text;
        for (size_t i = 0; i < value->number; i++) {
            const char *gap = strstr(rest, "{}");
            g_assert(gap);
            pg_value_append(g_string_append_len(out, rest, gap - rest), &value->parts[i], is_raw);
            rest = gap + strlen("{}");
        }
        g_string_append(out, rest);
    } else if (value->number || !value->is_quiet) {
        g_autofree char *text = format(value, is_raw);
        g_string_append(value->sign ? g_string_append_c(out, value->sign) : out, text);
    }
}

char *pg_value_text(PgValue value)
{
    GString *text = g_string_new(NULL);
    pg_value_append(text, &value, FALSE);
    return g_string_free(text, FALSE);
}
