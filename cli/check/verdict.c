#include "cli/check/verdict.h"

#include "lib/report/value.h"

static void doubt(CliVerdict *verdict, const char *format, ...) G_GNUC_PRINTF(2, 3);
static void doubt(CliVerdict *verdict, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(verdict->doubts, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

static void measure(CliVerdict *verdict, const CliReading *reading, CliLimitKind kind,
                    PgFacts facts, uint64_t found)
{
    CliLimit *limit = &verdict->limits[kind];
    g_autoptr(GError) lack = NULL;
    for (; facts && !lack; facts &= facts - 1)
        cli_reading_require(reading, facts & -facts, &lack);
    limit->is_known = !lack && reading->pass->has_begun;
    limit->found = found;
    if (lack && limit->is_set)
        doubt(verdict, "%s", lack->message);
}

static void check_doubtful(CliVerdict *verdict, CliLimitKind kind, uint64_t count)
{
    const CliLimit *limit = &verdict->limits[kind];
    if (!limit->is_set || cli_limit_is_passed(limit) || limit->found + count <= limit->limit)
        return;
    g_ptr_array_add(
        verdict->doubts,
        pg_value_text(PG_PHRASE(
            "a light run cannot tell whether the filters should take {}, counted within a second "
            "after the span or without a cause or a file; record it without --light",
            pg_count_of(count, kind == CLI_LIMIT_MAJOR ? "more major fault" : "more fault"))));
}

static void check_gaps(CliVerdict *verdict, const CliReading *reading, const PgSpan *span)
{
    const PgPass *pass = reading->pass;
    g_auto(PgGaps) gaps = cli_reading_gaps(reading);
    const char *loss = span->loss
                           ?: verdict->limits[CLI_LIMIT_RESIDENT].is_set ? span->earlier_loss
                                                                         : NULL;
    if (gaps.damage)
        doubt(verdict, "%s", gaps.damage);
    if (loss)
        doubt(verdict, "events that it needs were lost: %s", loss);
    gboolean awaits_counts =
        gaps.counting && reading->model->time_ns <= pass->end_ns + PG_MAX_COUNT_LAG_NS;
    if (gaps.unfinished && (!pass->has_ended || awaits_counts))
        doubt(verdict, "%s", gaps.unfinished);
    /* A mark that the pass has seen came after the checkpoint. */
    if (gaps.trimmed && !(pass->filter && pass->filter->from.mark) &&
        (!pass->has_begun || pass->begin_ns < reading->model->restored_time_ns))
        doubt(verdict, "%s", gaps.trimmed);
}

static void check_choice(CliVerdict *verdict, const CliReading *reading, const PgSpan *span)
{
    if (!reading->pass->has_begun)
        doubt(verdict, "the run ends before --from %s", reading->input->from);
    else if (reading->pass->has_ended && reading->pass->filter->until.is_time &&
             reading->pass->end_ns <=
                 MAX(reading->pass->begin_ns, reading->model->header->start_time_ns))
        doubt(verdict,
              "--until %s comes before the span begins; a time counts from the run's start",
              reading->input->until);
    else if (reading->pass->has_stray_end)
        doubt(verdict, "the mark '%s' came while no span was open, so the marks do not pair up",
              reading->input->until);
    else if (!span->has_process)
        doubt(verdict, "no process%s ran in that span; `pagein report --by process` lists them all",
              pg_filter_chooses_processes(reading->pass->filter) ? " that passes the filters" : "");
    else if (span->missing_threads->len)
        doubt(
            verdict,
            "no thread '%s' ran in that span; `pagein report --by thread` lists those that faulted",
            (const char *)span->missing_threads->pdata[0]);
    else if (!span->has_mapping)
        doubt(verdict, "no mapping passes --mapping; `pagein report --by mapping` lists them all");
}

void cli_verdict_reach(CliVerdict *verdict, const CliReading *reading, const PgSpan *span,
                       const GError *failure)
{
    const Pagein__RunHeader *header = reading->model->header;
    verdict->doubts = g_ptr_array_new_with_free_func(g_free);
    verdict->lacks_span = failure != NULL;
    if (failure)
        doubt(verdict, "%s", failure->message);
    gboolean is_unsorted =
        pg_run_has_unsorted_faults(header) && !pg_run_holds(header, PG_FACT(MAJOR_FAULTS));
    PgFacts populated =
        pg_run_holds(header, PG_FACT(POPULATE_CALLS) | PG_FACT(COUNTED)) ? 0 : PG_FACT(POPULATED);
    measure(verdict, reading, CLI_LIMIT_FAULTS,
            is_unsorted ? 0 : PG_FACT(MINOR_FAULTS) | PG_FACT(MAJOR_FAULTS),
            pg_counts_page_ins(&span->counts));
    measure(verdict, reading, CLI_LIMIT_MAJOR, PG_FACT(MAJOR_FAULTS), span->counts.major_faults);
    measure(verdict, reading, CLI_LIMIT_RESIDENT, PG_FACT(FRAMES) | populated, span->peak_bytes);
    check_doubtful(verdict, CLI_LIMIT_FAULTS, pg_counts_page_ins(&span->doubtful));
    check_doubtful(verdict, CLI_LIMIT_MAJOR, span->doubtful.major_faults);
    check_gaps(verdict, reading, span);
    if (!failure)
        check_choice(verdict, reading, span);
    PgFacts unseen = (PG_FACT(KERNEL_FAULTS) | populated) & ~header->facts;
    verdict->blind_spots = unseen ? pg_facts_describe(unseen, "or") : NULL;
}

void cli_verdict_clear(CliVerdict *verdict)
{
    g_clear_pointer(&verdict->doubts, g_ptr_array_unref);
    g_free(verdict->blind_spots);
}

char *cli_verdict_failure(const CliVerdict *verdict)
{
    const CliLimit *faults = &verdict->limits[CLI_LIMIT_FAULTS];
    const CliLimit *major = &verdict->limits[CLI_LIMIT_MAJOR];
    const CliLimit *resident = &verdict->limits[CLI_LIMIT_RESIDENT];
    if (verdict->lacks_span)
        return g_strdup(verdict->doubts->pdata[0]);
    if (cli_limit_is_passed(faults))
        return pg_value_text(PG_PHRASE("{}, where --max-faults allows {}",
                                       pg_count_of(faults->found, "fault"),
                                       pg_count(faults->limit)));
    if (cli_limit_is_passed(major))
        return pg_value_text(PG_PHRASE("{}, where --max-major allows {}",
                                       pg_count_of(major->found, "major fault"),
                                       pg_count(major->limit)));
    if (cli_limit_is_passed(resident))
        return pg_value_text(PG_PHRASE("{} resident, which is {} more than --max-resident allows",
                                       pg_size(resident->found),
                                       pg_size(resident->found - resident->limit)));
    return verdict->doubts->len
               ? g_strconcat("the run cannot show that the limits were kept, since ",
                             verdict->doubts->pdata[0], NULL)
               : NULL;
}

char *cli_verdict_caveat(const CliVerdict *verdict)
{
    if (!verdict->blind_spots)
        return NULL;
    return g_strdup_printf("the limits were kept in what was recorded, but this run cannot show "
                           "%s; as root, `pagein record --native` sees those too",
                           verdict->blind_spots);
}
