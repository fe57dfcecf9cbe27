#include "lib/base/quantity.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/error.h"

#define SECOND_NS UINT64_C(1000000000)
#define HOUR_NS (3600 * SECOND_NS)
#define DAY_NS (24 * HOUR_NS)

typedef struct {
    const char *spellings; /* Each spelling stands between bars, as in "|s|sec|". */
    double factor;
} Unit;

static gboolean parse(const char *text, const Unit *units, double least, uint64_t *result)
{
    g_autofree char *lower = g_strstrip(g_ascii_strdown(text, -1));
    char *end;
    double number = g_ascii_strtod(lower, &end);
    if (end == lower || end != lower + strspn(lower, "0123456789.") || strchr(end, '|'))
        return FALSE;
    g_autofree char *spelling = g_strconcat("|", g_strchug(end), "|", NULL);
    for (; units->spellings; units++) {
        double value = number * units->factor;
        if (strstr(units->spellings, spelling) && value >= least && value < 0x1p62) {
            /* Without the small addition, 4.1 times 1e6 would be rounded down to 4099999. */
            *result = (uint64_t)(value + 1e-3);
            return TRUE;
        }
    }
    return FALSE;
}

gboolean pg_parse_seconds(const char *text, uint64_t *seconds, GError **error)
{
    static const Unit units[] = {
        {"|s|sec|second|seconds|", 1}, {"|m|min|minute|minutes|", 60}, {"|h|hour|hours|", 3600},
        {"|d|day|days|", 86400},       {"|w|week|weeks|", 604800},     {0},
    };
    /* A capital M is refused, because it could mean months. */
    return (!g_regex_match_simple("M\\s*$", text, G_REGEX_RAW, 0) &&
            parse(text, units, 1, seconds)) ||
           pg_fail(error, PG_ERROR_USAGE, "'%s' is not a time such as 90s, 15m, 12h or 30d", text);
}

gboolean pg_parse_duration_ns(const char *text, uint64_t *time_ns)
{
    static const Unit units[] = {
        {"|ns|", 1},
        {"|us|µs|μs|", 1e3},
        {"|ms|msec|", 1e6},
        {"|s|sec|second|seconds|", 1e9},
        {"|m|min|minute|minutes|", 60e9},
        {"|h|hour|hours|", 3600e9},
        {"|d|day|days|", 86400e9},
        {0},
    };
    return parse(text, units, 0, time_ns);
}

gboolean pg_parse_bytes(const char *text, uint64_t *size_bytes, GError **error)
{
    static const Unit units[] = {
        {"||b|", 1},
        {"|k|kb|kib|", 0x1p10},
        {"|m|mb|mib|", 0x1p20},
        {"|g|gb|gib|", 0x1p30},
        {"|t|tb|tib|", 0x1p40},
        {0},
    };
    return parse(text, units, 1, size_bytes) ||
           pg_fail(error, PG_ERROR_USAGE, "'%s' is not a size such as 500M or 20G", text);
}

char *pg_format_count(uint64_t count)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" PRIu64, count);
    for (gssize at = (gssize)text->len - 3; at > 0; at -= 3)
        g_string_insert_c(text, at, ',');
    return g_string_free(text, FALSE);
}

static char *format_scaled(uint64_t value, unsigned step, const char *const *units)
{
    if (value < step)
        return g_strdup_printf("%" PRIu64 " %s", value, *units);
    double scaled = (double)value;
    for (; scaled >= step - 0.5 && units[1]; units++)
        scaled /= step;
    return g_strdup_printf("%.*f %s", scaled < 99.95, scaled, *units);
}

char *pg_format_size(uint64_t size_bytes)
{
    return format_scaled(size_bytes, 1024,
                         (const char *[]){"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB", NULL});
}

char *pg_format_date(uint64_t since_1970_ns, const char *format)
{
    g_autoptr(GDateTime) second = g_date_time_new_from_unix_local(since_1970_ns / SECOND_NS);
    g_autoptr(GDateTime) date =
        second ? g_date_time_add(second, since_1970_ns % SECOND_NS / 1000) : NULL;
    return date ? g_date_time_format(date, format) : g_strdup("");
}

uint64_t pg_clock_step_ns(uint64_t least_ns)
{
    static const unsigned steps_s[] = {1,   2,   5,    10,   15,   30,    60,    120,  300,
                                       600, 900, 1800, 3600, 7200, 10800, 21600, 43200};
    for (size_t i = 0; i < G_N_ELEMENTS(steps_s); i++)
        if (steps_s[i] * SECOND_NS >= least_ns)
            return steps_s[i] * SECOND_NS;
    return (least_ns / DAY_NS + 1) * DAY_NS;
}

uint64_t pg_clock_wait_ns(uint64_t since_1970_ns, uint64_t step_ns)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_local(since_1970_ns / SECOND_NS);
    uint64_t local_ns = since_1970_ns + (date ? g_date_time_get_utc_offset(date) * 1000 : 0);
    step_ns = MIN(step_ns, DAY_NS);
    return (step_ns - local_ns % step_ns) % step_ns;
}

const char *pg_clock_format(uint64_t step_ns, uint64_t span_ns)
{
    return step_ns >= DAY_NS           ? "%m-%d"
           : span_ns > DAY_NS          ? "%m-%d %H:%M"
           : step_ns >= 60 * SECOND_NS ? "%H:%M"
                                       : "%T";
}

char *pg_format_time(uint64_t time_ns)
{
    if (time_ns >= 2 * DAY_NS)
        return g_strdup_printf("%.1f d", (double)time_ns / DAY_NS);
    if (time_ns >= HOUR_NS)
        return g_strdup_printf("%.1f h", (double)time_ns / HOUR_NS);
    return format_scaled(time_ns, 1000, (const char *[]){"ns", "us", "ms", "s", NULL});
}

char *pg_format_share(double share)
{
    if (share > 0 && share < 0.01)
        return g_strdup("<1%");
    return g_strdup_printf("%.0f%%", share < 1 ? MIN(share * 100, 99) : share * 100);
}
