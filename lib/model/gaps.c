#include "lib/model/gaps.h"

#include <inttypes.h>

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
}
