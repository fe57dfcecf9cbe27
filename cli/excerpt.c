#include "cli/excerpt.h"

#include "lib/recording/long_run.h"

/* The moments `peak` and `end` lie within the span. Any other mark may lie anywhere. */
static gboolean may_lie_anywhere(const PgMoment *at)
{
    return at && at->mark && !g_str_equal(at->mark, "peak") && !g_str_equal(at->mark, "end");
}

CliExcerpt cli_excerpt_choose(const CliInput *input, const PgFilter *filter, const PgModel *model)
{
    const Pagein__RunHeader *header = model->header;
    /* First touches are numbered, and summed by interval, from the start of their process. */
    if (!input->reads_part || !filter || may_lie_anywhere(input->at) ||
        !pg_run_holds(header, PG_FACT(FAULTS)) || !pg_run_is_long(header, model->last_time_ns))
        return (CliExcerpt){0};
    CliExcerpt excerpt = {.may_stop = filter->until.is_time || filter->until.mark};
    uint64_t first_ns = filter->from.is_time ? pg_moment_time_ns(&filter->from, header) : 0;
    if (input->at && input->at->is_time) {
        excerpt.at_ns = pg_moment_time_ns(input->at, header);
        first_ns = MIN(first_ns, excerpt.at_ns);
    }
    excerpt.from_ns = pg_run_lead_in_ns(header, first_ns);
    return excerpt;
}

static gboolean goes_on(void *data, const Pagein__Frame *frame)
{
    const CliExcerpt *excerpt = data;
    PgModel *model = (PgModel *)excerpt->pass->model;
    uint64_t needed_ns = MAX(excerpt->pass->end_ns, excerpt->at_ns);
    model->has_unread_end = frame->body_case == PG_FRAME(BATCH) && excerpt->pass->has_ended &&
                            model->time_ns > needed_ns &&
                            model->time_ns - needed_ns >= PG_LEAD_OUT_NS &&
                            model->last_time_ns > model->time_ns &&
                            model->last_time_ns - needed_ns > PG_LEAST_UNREAD_NS;
    return !model->has_unread_end;
}

void cli_excerpt_join(CliExcerpt *excerpt, PgPass *pass)
{
    static const PgAnalysis analysis = {.frame = goes_on};
    excerpt->pass = pass;
    if (excerpt->may_stop)
        pg_pass_join(pass, &analysis, excerpt);
}

gboolean cli_excerpt_has_skipped(const CliExcerpt *excerpt, const PgModel *model)
{
    return model->restored_time_ns && model->restored_time_ns <= excerpt->from_ns;
}

char *cli_excerpt_describe(const CliExcerpt *excerpt, const PgModel *model, const char *source)
{
    gboolean has_skipped = cli_excerpt_has_skipped(excerpt, model);
    if (!has_skipped && !model->has_unread_end)
        return NULL;
    g_autofree char *start = pg_run_format_date(model->header, 0);
    g_autofree char *end =
        pg_run_format_date(model->header, MAX(model->last_time_ns, model->time_ns));
    g_autofree char *from = pg_run_format_date(model->header, model->restored_time_ns);
    g_autofree char *until = pg_run_format_date(model->header, model->time_ns);
    return g_strdup_printf(
        "%s goes from %s to %s, and was read only from %s to %s. %s%s--read-all reads the rest too",
        source, start, end, from, until,
        has_skipped ? "What happened earlier is blamed for nothing, a file's page that was evicted "
                      "earlier is not seen to come back, and processes and mappings that had ended "
                      "by then may be missing. "
                    : "",
        model->has_unread_end
            ? "What came later is unknown: processes' ends, mappings, marks, lost "
              "events and damage. "
            : "");
}
