#include "cli/memory/studying.h"

#include "lib/base/error.h"
#include "lib/base/quantity.h"

gboolean cli_study_options_parse(CliStudyOptions *options, GError **error)
{
    PgStudyRequest *request = &options->request;
    request->at = pg_moment_parse(options->at);
    return !options->idle ||
           (pg_parse_duration_ns(options->idle, &request->idle_ns) && request->idle_ns) ||
           pg_fail(error, PG_ERROR_USAGE,
                   "--idle takes a time with its unit, such as 30s or 500ms, not '%s'",
                   options->idle);
}

void cli_study_options_clear(CliStudyOptions *options)
{
    g_free(options->at);
    g_free(options->idle);
    g_free(options->request.at.mark);
}

gboolean cli_study_suits(const CliReading *reading, GError **error)
{
    const PgFilter *filter = reading->input->filter;
    if (filter && (filter->kinds || filter->causes || filter->threads))
        return pg_fail(error, PG_ERROR_USAGE,
                       "resident memory belongs to whole processes, so --thread, --cause and "
                       "--kind cannot choose among their events");
    if (cli_reading_require(reading, PG_FACT(FRAMES), error))
        return TRUE;
    g_prefix_error(error, "cannot tell what was resident: ");
    return FALSE;
}

const PgMemoryAnswer *cli_study_answer_if_any(CliReading *reading, PgStudy *study)
{
    g_autoptr(GError) error = NULL;
    const PgMemoryAnswer *answer = study ? pg_study_answer(study, &error) : NULL;
    if (error)
        reading->omission = g_strdup_printf("the owners of the memory in %s are left out, since %s",
                                            pg_source_name(reading->source), error->message);
    return answer;
}
