#include "viewer/data/run_span.h"

#include "lib/analysis/moment.h"
#include "lib/base/error.h"
#include "lib/import/revisit.h"
#include "lib/recording/long_run.h"

static gboolean fail_for_mark(const char *name, GError **error)
{
    return pg_fail(error, PG_ERROR_FAILED,
                   "'%s' is neither a mark of the run nor a time such as 90s, 75h, 03:00, "
                   "'2030-05-17 03:00' or -1h",
                   name);
}

static gboolean fail_for_end(const char *when, const Pagein__RunHeader *header, uint64_t last_ns,
                             GError **error)
{
    g_autofree char *end = pg_run_format_date(header, last_ns);
    return pg_fail(error, PG_ERROR_FAILED, "'%s' lies after the run, which goes up to %s", when,
                   end);
}

static gboolean place_marks(const PgSource *source, const PgSourceOptions *options, PgMoment *ends,
                            GError **error)
{
    const char *names[] = {ends[0].mark, ends[1].mark};
    uint64_t times_ns[G_N_ELEMENTS(names)];
    if (!names[0] && !names[1])
        return TRUE;
    if (!pg_source_last_time_ns(source))
        return pg_fail(error, PG_ERROR_FAILED,
                       "'%s' cannot be found before the run is read; give a time from its start, "
                       "such as 90s",
                       names[0] ?: names[1]);
    if (!pg_find_marks(source, options, names, G_N_ELEMENTS(names), times_ns, error))
        return FALSE;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (!names[i])
            continue;
        if (!times_ns[i])
            return fail_for_mark(names[i], error);
        pg_moment_clear(&ends[i]);
        ends[i] = (PgMoment){.is_time = TRUE, .is_absolute = TRUE, .time_ns = times_ns[i]};
    }
    return TRUE;
}

static gboolean place_ends(const RunSpan *span, const PgSource *source,
                           const PgSourceOptions *options, RunPlace *place, GError **error)
{
    const Pagein__RunHeader *header = pg_source_header(source);
    PgMoment ends[] = {pg_moment_parse(span->from), pg_moment_parse(span->until)};
    gboolean is_placed = pg_find_moments(source, options, &ends[0], &ends[1], error) &&
                         place_marks(source, options, ends, error);
    place->from_ns = MAX(pg_moment_time_ns(&ends[0], header), header->start_time_ns);
    place->until_ns = span->until ? pg_moment_time_ns(&ends[1], header) : 0;
    pg_moment_clear(&ends[0]);
    pg_moment_clear(&ends[1]);
    return is_placed &&
           (!span->until || place->from_ns < place->until_ns ||
            pg_fail(error, PG_ERROR_USAGE, "--until %s must be later than %s%s", span->until,
                    span->from ? "--from " : "the run's start", span->from ?: ""));
}

gboolean run_span_place(const RunSpan *span, const PgSource *source, const PgSourceOptions *options,
                        RunPlace *place, GError **error)
{
    const Pagein__RunHeader *header = pg_source_header(source);
    uint64_t last_ns = pg_source_last_time_ns(source);
    *place = (RunPlace){0};
    if (!place_ends(span, source, options, place, error))
        return FALSE;
    if (last_ns && place->from_ns > last_ns)
        return fail_for_end(span->from ?: span->until, header, last_ns, error);
    if (!pg_run_is_long(header, last_ns)) {
        place->read_from_ns = span->from ? place->from_ns : 0;
        return TRUE;
    }
    place->length_ns = span->length_ns ?: PG_LONG_RUN_NS;
    uint64_t end_ns = MIN(place->until_ns, last_ns);
    if (!span->from && end_ns > place->from_ns + place->length_ns)
        place->from_ns = end_ns - place->length_ns;
    if (span->until)
        place->length_ns = MAX(end_ns - place->from_ns, PG_LEAD_IN_NS);
    else
        end_ns = place->from_ns + place->length_ns;
    place->read_from_ns =
        span->lacks_lead_in ? place->from_ns : pg_run_lead_in_ns(header, place->from_ns);
    if (end_ns < last_ns && last_ns - end_ns > PG_LEAST_UNREAD_NS)
        place->read_until_ns = end_ns + PG_LEAD_OUT_NS;
    return TRUE;
}

gboolean run_span_find(const char *when, const PgModel *model, uint64_t *time_ns, GError **error)
{
    g_auto(PgMoment) moment = pg_moment_parse(when);
    for (guint i = 0; moment.mark && i < model->marks->len; i++) {
        const PgMilestone *mark = &g_array_index(model->marks, PgMilestone, i);
        *time_ns = mark->time_ns;
        if (g_str_equal(mark->text, moment.mark))
            return TRUE;
    }
    if (moment.mark && !pg_mark_looks_like_time(moment.mark))
        return fail_for_mark(when, error);
    PgRunExtent extent = {model->header, MAX(model->time_ns, model->last_time_ns), FALSE};
    if (moment.mark && !pg_moments_place(&extent, &moment, TRUE, &(PgMoment){0}, FALSE, error))
        return FALSE;
    *time_ns = pg_moment_time_ns(&moment, model->header);
    return *time_ns <= extent.last_ns || fail_for_end(when, model->header, extent.last_ns, error);
}
