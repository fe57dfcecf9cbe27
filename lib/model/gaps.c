#include "lib/model/gaps.h"

#include <inttypes.h>

#include "lib/base/quantity.h"
#include "lib/recording/bounds.h"
#include "lib/recording/facts.h"
#include "lib/recording/long_run.h"

static void add_amount(GString *list, uint64_t count, const char *one, const char *many)
{
    g_autofree char *number = pg_format_count(count);
    if (count)
        g_string_append_printf(list, "%s%s %s", list->len ? ", " : "", number,
                               count == 1 ? one : many);
}

char *pg_model_describe_counting(const PgModel *model)
{
    if (!pg_run_is_counted(model->header))
        return NULL;
    GString *text = g_string_new(PG_COUNTING_WORDS);
    g_autoptr(GString) untimed = g_string_new(NULL);
    add_amount(untimed, model->untimed_major_count, "major fault", "major faults");
    /* Every exec has a few of these, for its arguments. */
    if (model->untimed_minor_count > model->totals[PG_KIND(MINOR)] / 10)
        add_amount(untimed, model->untimed_minor_count, "minor fault", "minor faults");
    if (untimed->len)
        g_string_append_printf(text, "; the times leave out %s that had no trap, as in mlock()",
                               untimed->str);
    return g_string_free(text, FALSE);
}

char *pg_model_describe_storms(const PgModel *model)
{
    const PgStorms *storms = &model->storms;
    if (!storms->last_ns)
        return NULL;
    g_autoptr(GString) list = g_string_new(NULL);
    add_amount(list, storms->major_faults, "major fault", "major faults");
    add_amount(list, storms->pages, "page read or evicted", "pages read or evicted");
    add_amount(list, storms->stalls, "stall", "stalls");
    uint64_t start_ns = model->header->start_time_ns;
    uint64_t first_ns = storms->first_ns - MIN(storms->first_ns, start_ns + PG_MAX_COUNT_LAG_NS);
    gboolean has_dates = pg_model_shows_dates(model);
    g_autofree char *from = has_dates ? pg_run_format_date(model->header, start_ns + first_ns)
                                      : pg_format_time(first_ns);
    g_autofree char *until = has_dates
                                 ? pg_run_format_date(model->header, storms->last_ns)
                                 : pg_format_time(storms->last_ns - MIN(storms->last_ns, start_ns));
    return g_strdup_printf(
        "between %s and %s%s, some events came too fast to be kept whole, and were only "
        "counted (%s); "
        "totals are exact, but refaults, rereads and figures by file may be too low",
        from, until, has_dates ? "" : " into the run", list->str);
}

PgGaps pg_run_gaps(const PgSource *source, const PgModel *model, const GError *failure)
{
    const char *name = pg_source_name(source);
    PgGaps gaps = {.damage = failure ? g_strdup(failure->message) : pg_source_damage(source)};
    if (model->restored_event_count)
        gaps.trimmed = g_strdup_printf("%s begins at a checkpoint: the %" PRIu64
                                       " events before it are not shown",
                                       name, model->restored_event_count);
    g_autofree char *losses = pg_model_describe_losses(model);
    if (losses)
        gaps.losses = g_strdup_printf("%s: %s", name, losses);
    if (!gaps.damage && pg_source_is_live(source))
        gaps.unfinished =
            g_strdup_printf("%s is still being recorded, so this is the run only up to now", name);
    g_autofree char *counting = pg_model_describe_counting(model);
    if (counting)
        gaps.counting = g_strdup_printf("%s is a light run: %s", name, counting);
    g_autofree char *storms = pg_model_describe_storms(model);
    if (storms)
        gaps.storms = g_strdup_printf("%s: %s", name, storms);
    return gaps;
}

const char *pg_gaps_gravest(const PgGaps *gaps)
{
    return gaps->damage ?: gaps->losses ?: gaps->unfinished ?: gaps->trimmed;
}

void pg_gaps_clear(PgGaps *gaps)
{
    g_free(gaps->trimmed);
    g_free(gaps->losses);
    g_free(gaps->damage);
    g_free(gaps->unfinished);
    g_free(gaps->counting);
    g_free(gaps->storms);
}
