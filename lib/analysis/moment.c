#include "lib/analysis/moment.h"

#include "lib/base/error.h"
#include "lib/base/quantity.h"
#include "lib/recording/long_run.h"

#define TIME_OF_DAY "(\\d\\d?):(\\d\\d)(?::(\\d\\d(?:\\.\\d+)?))?"
#define ZONE "(Z|[+-]\\d\\d(?::?\\d\\d)?)"
#define CLOCK_PATTERN "^(?:(\\d{4}-\\d\\d-\\d\\d)(?:[T ]|$))?(?:" TIME_OF_DAY " ?" ZONE "?)?$"

enum {
    DATE_GROUP = 1,
    HOUR_GROUP,
    MINUTE_GROUP,
    SECOND_GROUP,
    ZONE_GROUP,
    GROUP_COUNT
};

PgMoment pg_moment_parse(const char *text)
{
    PgMoment moment = {.is_time = TRUE};
    if (!text)
        return (PgMoment){0};
    if (*text == '@' &&
        g_ascii_string_to_unsigned(text + 1, 10, 0, UINT64_MAX, &moment.time_ns, NULL))
        moment.is_absolute = TRUE;
    else if (!pg_parse_duration_ns(text, &moment.time_ns))
        moment = (PgMoment){.mark = g_strdup(text)};
    return moment;
}

PgMoment pg_moment_copy(PgMoment moment)
{
    moment.mark = g_strdup(moment.mark);
    return moment;
}

void pg_moment_clear(PgMoment *moment)
{
    g_clear_pointer(&moment->mark, g_free);
}

uint64_t pg_moment_time_ns(const PgMoment *moment, const Pagein__RunHeader *header)
{
    uint64_t origin_ns = moment->is_absolute ? 0 : header->start_time_ns;
    return origin_ns + MIN(moment->time_ns, UINT64_MAX - origin_ns);
}

/* Returns a new list of the groups of CLOCK_PATTERN, each empty if it is left out, or NULL. */
static GStrv split_clock(const char *text)
{
    g_autoptr(GRegex) pattern = g_regex_new(CLOCK_PATTERN, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!*text || !g_regex_match(pattern, text, 0, &match))
        return NULL;
    GStrv groups = g_new0(char *, GROUP_COUNT + 1);
    for (int i = 0; i < GROUP_COUNT; i++)
        groups[i] = g_match_info_fetch(match, i) ?: g_strdup("");
    return groups;
}

static gboolean parse_from_end(const char *text, uint64_t *time_ns)
{
    return *text == '-' && pg_parse_duration_ns(text + 1, time_ns);
}

gboolean pg_mark_looks_like_time(const char *name)
{
    uint64_t time_ns;
    g_auto(GStrv) groups = name && g_ascii_isdigit(*name) ? split_clock(name) : NULL;
    return groups || (name && parse_from_end(name, &time_ns));
}

static gboolean is_time_of_day(const char *text)
{
    g_auto(GStrv) groups = split_clock(text);
    return groups && !*groups[DATE_GROUP];
}

/*
 * Gives a time on a date as the nanoseconds since the run's start, which are negative before it.
 * Returns FALSE if there is no such date or time.
 */
static gboolean place_on(const Pagein__RunHeader *header, const char *date, GStrv groups,
                         __int128 *since_ns)
{
    const char *hour = *groups[HOUR_GROUP] ? groups[HOUR_GROUP] : "00";
    g_autofree char *iso =
        g_strdup_printf("%sT%s%s:%s:%s%s", date, hour[1] ? "" : "0", hour,
                        *groups[MINUTE_GROUP] ? groups[MINUTE_GROUP] : "00",
                        *groups[SECOND_GROUP] ? groups[SECOND_GROUP] : "00", groups[ZONE_GROUP]);
    g_autoptr(GTimeZone) zone = g_time_zone_new_local();
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(iso, zone);
    if (!time)
        return FALSE;
    __int128 wall_us =
        (__int128)g_date_time_to_unix(time) * G_USEC_PER_SEC + g_date_time_get_microsecond(time);
    *since_ns = wall_us * 1000 - header->start_wall_ns;
    return TRUE;
}

/* Finds the last such time of day before `near_ns`, or with `is_after` the first one after it. */
static gboolean place_near(const Pagein__RunHeader *header, GStrv groups, uint64_t near_ns,
                           gboolean is_after, __int128 *since_ns)
{
    g_autoptr(GDateTime) near = g_date_time_new_from_unix_utc(
        (gint64)(pg_run_wall_ns(header, near_ns) / 1000 / G_USEC_PER_SEC));
    __int128 near_since_ns = (__int128)near_ns - header->start_time_ns;
    /* In any zone, the wanted date lies within two days of the date in UTC. */
    for (int day = -2; near && day <= 2; day++) {
        g_autoptr(GDateTime) other = g_date_time_add_days(near, is_after ? day : -day);
        g_autofree char *date = g_date_time_format(other, "%F");
        if (place_on(header, date, groups, since_ns) &&
            (is_after ? *since_ns > near_since_ns : *since_ns < near_since_ns))
            return TRUE;
    }
    return FALSE;
}

static gboolean fail_outside(const PgRunExtent *extent, const char *text, GError **error)
{
    g_autofree char *start = pg_run_format_date(extent->header, 0);
    g_autofree char *end = pg_run_format_date(extent->header, extent->last_ns);
    return pg_fail(error, PG_ERROR_FAILED,
                   "'%s' lies outside the run, which goes from %s to %s; give a time between those",
                   text, start, end);
}

/* `near_ns` and `is_after` say which day a time of day lies on, as for place_near(). */
static gboolean place(const PgRunExtent *extent, PgMoment *moment, gboolean is_until,
                      uint64_t near_ns, gboolean is_after, GError **error)
{
    const Pagein__RunHeader *header = extent->header;
    const char *text = moment->mark;
    __int128 length_ns = (__int128)extent->last_ns - header->start_time_ns;
    __int128 since_ns;
    uint64_t back_ns;
    g_auto(GStrv) groups = split_clock(text);
    if (parse_from_end(text, &back_ns))
        since_ns = length_ns - back_ns;
    else if (!header->start_wall_ns)
        return pg_fail(error, PG_ERROR_FAILED,
                       "the run does not say when it was recorded, so '%s' cannot be found in it; "
                       "give a time from its start, such as 75h",
                       text);
    else if (*groups[DATE_GROUP] ? !place_on(header, groups[DATE_GROUP], groups, &since_ns)
                                 : !place_near(header, groups, near_ns, is_after, &since_ns))
        return pg_fail(error, PG_ERROR_USAGE,
                       "'%s' is neither a mark of the run nor a time such as 03:00 or "
                       "'2030-05-17 03:00'",
                       text);
    /* A run that began at 03:00:20 has had the time 03:00, as its user sees it. */
    gboolean has_never_come = is_time_of_day(text) && since_ns + PG_MINUTE_NS <= 0;
    if (is_until ? since_ns <= 0 : has_never_come || (since_ns > length_ns && !extent->may_go_on))
        return fail_outside(extent, text, error);
    pg_moment_clear(moment);
    since_ns = CLAMP(since_ns + header->start_time_ns, 0, UINT64_MAX);
    *moment = (PgMoment){.is_time = TRUE, .is_absolute = TRUE, .time_ns = (uint64_t)since_ns};
    return TRUE;
}

gboolean pg_moments_place(const PgRunExtent *extent, PgMoment *from, gboolean places_from,
                          PgMoment *until, gboolean places_until, GError **error)
{
    const Pagein__RunHeader *header = extent->header;
    uint64_t end_ns = extent->last_ns + (extent->last_ns < UINT64_MAX);
    gboolean follows_from =
        places_until && is_time_of_day(until->mark) && (places_from || from->is_time);
    if (places_until && !follows_from && !place(extent, until, TRUE, end_ns, FALSE, error))
        return FALSE;
    if (until->is_time)
        end_ns = MIN(end_ns, pg_moment_time_ns(until, header));
    return (!places_from || place(extent, from, FALSE, end_ns, FALSE, error)) &&
           (!follows_from ||
            place(extent, until, TRUE, pg_moment_time_ns(from, header), TRUE, error));
}
