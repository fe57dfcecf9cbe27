#include "cli/report/call_reading.h"

#include "lib/base/error.h"

static void say_what_is_missing(const PgModel *model)
{
    if (model->restored_event_count)
        pg_say("the start of the run is gone, and its calls with it");
    guint killed_count = 0;
    for (guint i = 0; i < model->processes->len; i++) {
        const PgProcess *process = model->processes->pdata[i];
        killed_count += process->ending == PAGEIN__ENDING__ENDING_KILLED;
    }
    if (killed_count)
        pg_say("%u %s killed without warning, so up to a second of calls may be missing",
               killed_count, killed_count == 1 ? "process was" : "processes were");
}

PgCallProfile *cli_read_calls(CliReading *reading, GError **error)
{
    const CliInput *input = reading->input;
    const PgFilter *filter = input->filter;
    if (filter && (filter->kinds || filter->mappings || filter->threads || filter->causes)) {
        pg_fail(error, PG_ERROR_USAGE,
                "calls are summed over all of a process's pages, so --kind and --mapping cannot "
                "choose among them, and nor can --thread and --cause");
        return NULL;
    }
    if (!pg_run_holds(reading->model->header, pg_calls_analysis.needs)) {
        pg_fail(error, PG_ERROR_FAILED,
                "%s has no call profile; record with `pagein record --calls` or --pagein-calls=yes",
                pg_source_name(reading->source));
        return NULL;
    }
    PgCallCounter *counter = cli_reading_analyse(reading, &pg_calls_analysis, error);
    if (!counter)
        return NULL;
    say_what_is_missing(reading->model);
    if (input->from || input->until)
        pg_say("calls are summed in parts of up to a second, and a part that lies across --from or "
               "--until counts on the side where it ends");
    return pg_call_counter_profile(counter);
}
