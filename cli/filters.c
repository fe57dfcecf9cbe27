#include "filters.h"

#include <string.h>

#include "stream/error.h"
#include "stream/quantity.h"

#define FAULT_KINDS (1u << PG_KIND(MINOR) | 1u << PG_KIND(MAJOR))

/* The words of all the values, between commas or spaces. */
static GStrv split_all(GStrv values)
{
    g_autofree char *joined = g_strjoinv(",", values);
    return g_regex_split_simple("[, ]+", g_strstrip(joined), G_REGEX_RAW, 0);
}

static gboolean parse_pids(CliFilters *filters, GError **error)
{
    g_auto(GStrv) words = split_all(filters->pids);
    filters->criteria.pids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (GStrv word = words; *word; word++) {
        guint64 pid;
        if (!**word)
            continue;
        if (!g_ascii_string_to_unsigned(*word, 10, 1, UINT32_MAX, &pid, NULL))
            return pg_fail(error, PG_ERROR_USAGE,
                           "--pid takes numbers, not '%s'; --process takes a name", *word);
        g_array_append_vals(filters->criteria.pids, &(uint32_t){pid}, 1);
    }
    return filters->criteria.pids->len || pg_fail(error, PG_ERROR_USAGE, "--pid needs a number");
}

static uint32_t kinds_named(const char *name)
{
    for (Pagein__Kind kind = PG_KIND(TOUCH); kind < PG_KIND_COUNT; kind++)
        if (g_ascii_strcasecmp(name, pg_kind_name(kind)) == 0)
            return 1u << kind;
    return g_ascii_strcasecmp(name, "fault") == 0 ? FAULT_KINDS : 0;
}

static gboolean fail_for_kind(const char *name, GError **error)
{
    g_autoptr(GString) names = g_string_new("fault");
    for (Pagein__Kind kind = PG_KIND(TOUCH); kind < PG_KIND_COUNT; kind++)
        g_string_append_printf(names, ", %s", pg_kind_name(kind));
    return pg_fail(error, PG_ERROR_USAGE, "unknown kind '%s'; use %s", name, names->str);
}

static gboolean parse_kinds(CliFilters *filters, GError **error)
{
    g_auto(GStrv) words = split_all(filters->kinds);
    for (GStrv word = words; *word; word++) {
        uint32_t kinds = kinds_named(g_strdelimit(*word, "_", '-'));
        if (**word && !kinds)
            return fail_for_kind(*word, error);
        filters->criteria.kinds |= kinds;
    }
    return filters->criteria.kinds || fail_for_kind("", error);
}

static PgMoment parse_moment(const char *text)
{
    PgMoment moment = {.is_time = TRUE};
    if (!text)
        return (PgMoment){0};
    if (*text == '@' &&
        g_ascii_string_to_unsigned(text + 1, 10, 0, UINT64_MAX, &moment.time_ns, NULL))
        moment.is_absolute = TRUE;
    else if (!pg_parse_duration_ns(text, &moment.time_ns))
        moment = (PgMoment){.mark = text};
    return moment;
}

gboolean cli_filters_parse(CliFilters *filters, GError **error)
{
    PgMoment from = filters->criteria.from = parse_moment(filters->from);
    PgMoment until = filters->criteria.until = parse_moment(filters->until);
    if (from.is_time && until.is_time && from.is_absolute == until.is_absolute &&
        from.time_ns >= until.time_ns)
        return pg_fail(error, PG_ERROR_USAGE, "--until %s must be later than --from %s",
                       filters->until, filters->from);
    return (!filters->pids || parse_pids(filters, error)) &&
           (!filters->kinds || parse_kinds(filters, error));
}

gboolean cli_filters_are_set(const CliFilters *filters)
{
    return filters->pids || filters->kinds || filters->from || filters->until ||
           filters->criteria.programs || filters->criteria.mappings;
}

/*
 * Says which of the chosen kinds the run cannot hold, so that their absence is not taken for a
 * count of 0. It fails where the filter would take some faults for what they may not be.
 */
static gboolean check_kinds(uint32_t kinds, const CliReading *reading, GError **error)
{
    const Pagein__RunHeader *header = reading->model->header;
    if (pg_run_holds(header, PG_FACT(FAULTS)) && (kinds & FAULT_KINDS) == FAULT_KINDS)
        kinds &= ~FAULT_KINDS;
    PgFacts lacking = 0;
    for (Pagein__Kind kind = PG_KIND(TOUCH); kind < PG_KIND_COUNT; kind++)
        if (kinds & 1u << kind)
            lacking |= (PgFacts)1 << pg_kind_fact(kind) & ~pg_run_facts(header);
    if (!lacking)
        return TRUE;
    g_autofree char *text = pg_facts_describe(lacking, "or");
    if (pg_run_holds(header, PG_FACT(FAULTS)) &&
        lacking & (PG_FACT(MINOR_FAULTS) | PG_FACT(MAJOR_FAULTS)))
        return pg_fail(error, PG_ERROR_FAILED,
                       "%s holds no %s; --kind fault takes all of its faults",
                       pg_source_name(reading->source), text);
    pg_say("%s holds no %s, as it comes from %s", pg_source_name(reading->source), text,
           pg_run_recorder(header));
    return TRUE;
}

gboolean cli_filters_start(CliFilters *filters, const CliReading *reading, GError **error)
{
    filters->selection = (PgSelection){.criteria = &filters->criteria, .model = reading->model};
    if (pg_run_is_text(reading->model->header) && (filters->from || filters->until))
        return pg_fail(error, PG_ERROR_FAILED,
                       "%s has no marks, and does not say how fast its clock ran; --from and "
                       "--until need a recording from `pagein record`",
                       pg_source_name(reading->source));
    return check_kinds(filters->criteria.kinds, reading, error);
}

static gboolean is_bare_number(const PgMoment *moment)
{
    return moment->mark && g_ascii_isdigit(*moment->mark) &&
           !moment->mark[strspn(moment->mark, "0123456789.,")];
}

gboolean cli_filters_finish(const CliFilters *filters, GError **error)
{
    if (!pg_selection_check(&filters->selection, error)) {
        if (is_bare_number(&filters->criteria.from) || is_bare_number(&filters->criteria.until))
            g_prefix_error(error, "a time needs its unit, as in 1.5s or 250ms, and ");
        return FALSE;
    }
    if (cli_filters_are_set(filters) && !filters->selection.taken_count)
        pg_say("no event passes the filters; `pagein report` lists the processes and files");
    return TRUE;
}

void cli_filters_clear(CliFilters *filters)
{
    g_strfreev(filters->pids);
    g_strfreev(filters->kinds);
    g_free(filters->from);
    g_free(filters->until);
    g_clear_pointer(&filters->criteria.pids, g_array_unref);
    g_strfreev(filters->criteria.programs);
    g_strfreev(filters->criteria.mappings);
}
