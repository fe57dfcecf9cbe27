#include "reading.h"

#include <stdio.h>
#include <string.h>

#include "formats/open.h"
#include "stream/error.h"

gboolean cli_reading_open(CliReading *reading, const char *name, const PgSourceOptions *options,
                          GError **error)
{
    reading->source = pg_open(name, options, error);
    if (!reading->source)
        return FALSE;
    reading->model = pg_model_new(pg_source_header(reading->source));
    return TRUE;
}

gboolean cli_reading_replay(CliReading *reading, const PgObserver *observer, GError **error)
{
    if (pg_replay(reading->source, reading->model, observer, &reading->late_damage) ||
        g_error_matches(reading->late_damage, PG_ERROR, PG_ERROR_DAMAGED))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&reading->late_damage));
    return FALSE;
}

gboolean cli_reading_require(const CliReading *reading, PgFacts facts, GError **error)
{
    return pg_run_require(reading->model->header, pg_source_name(reading->source), facts, error);
}

PgGaps cli_reading_gaps(const CliReading *reading)
{
    return pg_run_gaps(reading->source, reading->model, reading->late_damage);
}

char *cli_reading_damage(const CliReading *reading)
{
    g_auto(PgGaps) gaps = cli_reading_gaps(reading);
    return g_steal_pointer(&gaps.damage);
}

int cli_reading_finish(const CliReading *reading)
{
    /* On a terminal, the warnings belong under the results, where they are seen. */
    fflush(stdout);
    g_auto(PgGaps) gaps = cli_reading_gaps(reading);
    const char *const sentences[] = {gaps.trimmed, gaps.losses, gaps.damage, gaps.unfinished};
    for (size_t i = 0; i < G_N_ELEMENTS(sentences); i++)
        if (sentences[i])
            pg_say("%s", sentences[i]);
    return gaps.damage ? 1 : 0;
}

void cli_reading_say_refusals(const PgNames *names)
{
    fflush(stdout);
    const GPtrArray *refusals = pg_names_refusals(names);
    for (guint i = 0; i < refusals->len; i++)
        pg_say("%s; give the recorded build with --sysroot or --debug-dir",
               (const char *)g_ptr_array_index(refusals, i));
}

gboolean cli_take_search_option(const char *option, const char *folder, void *data G_GNUC_UNUSED,
                                GError **error)
{
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
        return pg_fail(error, PG_ERROR_USAGE, "%s needs a folder, and %s is none", option, folder);
    if (strcmp(option, "--sysroot") == 0)
        return g_setenv("PAGEIN_SYSROOT", folder, TRUE);
    if (strchr(folder, ':'))
        return pg_fail(error, PG_ERROR_USAGE,
                       "%s cannot take %s, which has a colon; give a link to it", option, folder);
    g_autofree char *folders = g_strjoin(":", folder, g_getenv("PAGEIN_DEBUG_DIRS"), NULL);
    return g_setenv("PAGEIN_DEBUG_DIRS", folders, TRUE);
}

void cli_reading_clear(CliReading *reading)
{
    g_clear_error(&reading->late_damage);
    g_clear_pointer(&reading->model, pg_model_free);
    g_clear_pointer(&reading->source, pg_source_free);
}
