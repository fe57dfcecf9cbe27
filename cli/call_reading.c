#include "call_reading.h"

#include "stream/error.h"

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
    if (!reading->model->header->calls) {
        pg_fail(error, PG_ERROR_FAILED,
                "%s has no call profile; record with `pagein record --calls` or --pagein-calls=yes",
                pg_source_name(reading->source));
        return NULL;
    }
    g_autoptr(PgCallCounter) counter = pg_call_counter_new(reading->model);
    PgObserver observer = {.item = pg_call_counter_add, .data = counter};
    if (!cli_reading_replay(reading, &observer, error))
        return NULL;
    say_what_is_missing(reading->model);
    cli_reading_say_refusals(pg_call_counter_names(counter));
    return pg_call_counter_profile(counter);
}
