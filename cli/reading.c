#include "cli/reading.h"

#include "lib/base/error.h"
#include "lib/import/open.h"
#include "lib/import/revisit.h"
#include "lib/model/apply.h"
#include "lib/model/replay.h"

/*
 * Says which of the chosen kinds the run cannot hold, so that their absence is not taken for a
 * count of 0. It fails where the filter would take some faults for what they may not be.
 */
static gboolean check_kinds(const CliReading *reading, PgKinds kinds, GError **error)
{
    const Pagein__RunHeader *header = reading->model->header;
    PgKinds faults = pg_kinds_with(PG_IS_FAULT);
    if (pg_run_holds(header, PG_FACT(FAULTS)) && (kinds & faults) == faults)
        kinds &= ~faults;
    PgFacts lacking = 0;
    for (Pagein__Kind kind = 0; kind < PG_KIND_COUNT; kind++)
        lacking |= (kinds >> kind & 1) << pg_kind_fact(kind) & ~pg_run_facts(header);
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

/* Fails if the filter asks of each event for something that the run does not say. */
static gboolean check_event_filters(const CliReading *reading, const PgFilter *filter,
                                    GError **error)
{
    if (filter->causes && !cli_reading_require(reading, PG_FACT(CAUSES), error))
        return FALSE;
    if (filter->mappings && pg_run_is_counted(reading->model->header) &&
        (!filter->kinds || filter->kinds & (PG_KIND_BIT(MINOR) | pg_kinds_with(PG_IS_SWAP))))
        return pg_fail(
            error, PG_ERROR_FAILED,
            "%s is a light run, so --mapping cannot choose among its minor faults or its swapping; "
            "add --kind major,cache-add,cache-remove, or record it without --light",
            pg_source_name(reading->source));
    if (filter->threads && !cli_reading_require(reading, PG_FACTS_OF_PAGES, error))
        return FALSE;
    if (pg_filter_names_threads(filter) &&
        !cli_reading_require(reading, PG_FACT(THREAD_NAMES), error)) {
        g_prefix_error(error, "--thread can take only an id here, since ");
        return FALSE;
    }
    return TRUE;
}

/* Gives the input's filter, with its times of day and the like placed in this run. */
static gboolean place_span(const CliReading *reading, PgFilter **filter, GError **error)
{
    const CliInput *input = reading->input;
    if (input->at && !pg_find_moments(reading->source, &input->source, input->at, NULL, error))
        return FALSE;
    if (!input->filter)
        return TRUE;
    g_auto(PgMoment) from = pg_moment_copy(input->filter->from);
    g_auto(PgMoment) until = pg_moment_copy(input->filter->until);
    if (!pg_find_moments(reading->source, &input->source, &from, &until, error))
        return FALSE;
    const Pagein__RunHeader *header = reading->model->header;
    if (from.is_time && until.is_time && (input->filter->from.mark || input->filter->until.mark) &&
        pg_moment_time_ns(&from, header) >= pg_moment_time_ns(&until, header))
        return pg_fail(error, PG_ERROR_USAGE, "--until %s must be later than --from %s",
                       input->until, input->from);
    *filter = pg_filter_with_span(input->filter, from, until);
    return TRUE;
}

/* Makes the pass, and moves the source to where the part that is to be read begins. */
static gboolean begin_part(CliReading *reading, GError **error)
{
    const CliInput *input = reading->input;
    g_autoptr(PgFilter) filter = NULL;
    if (!place_span(reading, &filter, error)) {
        g_prefix_error(error, "%s: ", pg_source_name(reading->source));
        return FALSE;
    }
    reading->pass = pg_pass_new(reading->model, filter);
    if (input->from || input->until)
        reading->model->last_time_ns = pg_source_last_time_ns(reading->source);
    reading->excerpt = cli_excerpt_choose(input, filter, reading->model);
    if (!reading->excerpt.from_ns)
        return TRUE;
    PgSource *part = pg_reopen(reading->source, &input->source, reading->excerpt.from_ns, error);
    if (!part)
        return FALSE;
    pg_source_free(reading->source);
    reading->source = part;
    return TRUE;
}

gboolean cli_reading_open(CliReading *reading, const char *name, const CliInput *input,
                          GError **error)
{
    static const CliInput whole;
    input = reading->input = input ?: &whole;
    reading->source = pg_open(name, &input->source, error);
    if (!reading->source)
        return FALSE;
    reading->model = pg_model_new(pg_source_header(reading->source));
    if ((input->from || input->until) && !pg_run_holds(reading->model->header, PG_FACT(TIMES)))
        return pg_fail(error, PG_ERROR_FAILED,
                       "%s has no marks, and does not say how fast its clock ran; --from and "
                       "--until need a recording from `pagein record`",
                       pg_source_name(reading->source));
    if (!begin_part(reading, error))
        return FALSE;
    if (input->filter && input->filter->mappings &&
        pg_run_holds(reading->model->header, PG_FACT(DESCRIPTIONS)))
        pg_say("%s does not say what was mapped, so --mapping finds only pages of code, and none "
               "of data",
               pg_source_name(reading->source));
    return !input->filter || (check_kinds(reading, input->filter->kinds, error) &&
                              check_event_filters(reading, input->filter, error));
}

gboolean cli_reading_require(const CliReading *reading, PgFacts facts, GError **error)
{
    return pg_run_require(reading->model->header, pg_source_name(reading->source), facts, error);
}

gboolean cli_reading_replay(CliReading *reading, GError **error)
{
    PgPass *pass = reading->pass;
    cli_excerpt_join(&reading->excerpt, pass);
    if (!pg_replay(reading->source, reading->model, &pass->observer, NULL, &reading->late_damage) &&
        !g_error_matches(reading->late_damage, PG_ERROR, PG_ERROR_DAMAGED)) {
        g_propagate_error(error, g_steal_pointer(&reading->late_damage));
        return FALSE;
    }
    if (pg_pass_finish(pass, error))
        return TRUE;
    /* A gap may be the reason why a mark is missing. */
    cli_reading_finish(reading);
    g_prefix_error(error, "%s: ", pg_source_name(reading->source));
    return FALSE;
}

void *cli_reading_analyse(CliReading *reading, const PgAnalysis *analysis, GError **error)
{
    if (analysis->needs && !cli_reading_require(reading, analysis->needs, error))
        return NULL;
    void *result = pg_pass_add(reading->pass, analysis);
    return cli_reading_replay(reading, error) ? result : NULL;
}

PgGaps cli_reading_gaps(const CliReading *reading)
{
    return pg_run_gaps(reading->source, reading->model, reading->late_damage);
}

/* Returns a new sentence that says why the filters have left no event. */
static char *explain_emptiness(const CliReading *reading)
{
    const char *name = pg_source_name(reading->source);
    if (reading->pass->has_begun)
        return g_strdup_printf("no event passes the filters in %s; `pagein report` without them "
                               "lists the processes and files",
                               name);
    return g_strdup_printf("no event passes the filters in %s, which ends before --from %s; "
                           "`pagein report` without that says how long it is",
                           name, reading->input->from);
}

/* Returns a new array of the sentences that anyone who reads the results must know. */
static GPtrArray *find_caveats(const CliReading *reading)
{
    GPtrArray *caveats = g_ptr_array_new_with_free_func(g_free);
    const GPtrArray *refusals = pg_names_refusals(reading->pass->names);
    for (guint i = 0; i < refusals->len; i++)
        g_ptr_array_add(caveats,
                        g_strdup_printf("%s; give the recorded build with --sysroot or --debug-dir",
                                        (const char *)refusals->pdata[i]));
    g_auto(PgGaps) gaps = cli_reading_gaps(reading);
    g_autofree char *unread =
        cli_excerpt_describe(&reading->excerpt, reading->model, pg_source_name(reading->source));
    if (cli_excerpt_has_skipped(&reading->excerpt, reading->model))
        g_clear_pointer(&gaps.trimmed, g_free);
    const char *const sentences[] = {
        unread,      gaps.trimmed,     gaps.losses,
        gaps.damage, gaps.unfinished,  reading->explains_counting ? NULL : gaps.counting,
        gaps.storms, reading->omission};
    for (size_t i = 0; i < G_N_ELEMENTS(sentences); i++)
        if (sentences[i])
            g_ptr_array_add(caveats, g_strdup(sentences[i]));
    if (gaps.counting && (reading->input->from || reading->input->until))
        g_ptr_array_add(
            caveats,
            g_strdup("a light run sums its counts in parts of up to a second, and a part that lies "
                     "across --from or --until counts on the side where it ends"));
    if (reading->pass->is_finished && reading->pass->filter && !reading->pass->took_any &&
        !reading->may_be_empty)
        g_ptr_array_add(caveats, explain_emptiness(reading));
    return caveats;
}

void cli_reading_put_caveats(const CliReading *reading, PgDocument *document)
{
    g_autoptr(GPtrArray) caveats = find_caveats(reading);
    for (guint i = 0; i < caveats->len; i++)
        pg_put_prose(document, PG_PROSE_CAVEAT, pg_text(caveats->pdata[i]));
}

int cli_reading_finish(const CliReading *reading)
{
    /* On a terminal, the warnings belong under the results, where they are seen. */
    fflush(stdout);
    g_autoptr(GPtrArray) caveats = find_caveats(reading);
    for (guint i = 0; i < caveats->len; i++)
        pg_say("%s", (const char *)caveats->pdata[i]);
    g_auto(PgGaps) gaps = cli_reading_gaps(reading);
    return gaps.damage ? 1 : 0;
}

void cli_reading_clear(CliReading *reading)
{
    g_clear_error(&reading->late_damage);
    g_clear_pointer(&reading->omission, g_free);
    g_clear_pointer(&reading->pass, pg_pass_free);
    g_clear_pointer(&reading->model, pg_model_free);
    g_clear_pointer(&reading->source, pg_source_free);
}

int cli_run_report(const CliCommand *command, GStrv argv, const char *json_help, CliReport report,
                   GError **error)
{
    gboolean json = FALSE;
    const GOptionEntry options[] = {{"json", 0, 0, G_OPTION_ARG_NONE, &json, json_help, NULL}, {0}};
    g_auto(CliInput) input = {0};
    g_auto(GStrv) operands = cli_parse_sources(command, argv, options, &input, 1, 1, error);
    g_auto(CliReading) reading = {0};
    if (!operands || !cli_reading_open(&reading, operands[0], &input, error))
        return 1;
    g_autoptr(PgDocument) document = cli_document_new(json, stdout);
    return report(&reading, document, error) ? cli_reading_finish(&reading) : 1;
}
