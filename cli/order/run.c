#include "cli/order/run.h"

#include <glib/gstdio.h>
#include <string.h>

#include "cli/order/spawn.h"
#include "lib/base/error.h"
#include "lib/base/printable.h"
#include "lib/recording/bytes.h"
#include "lib/recording/facts.h"

#define SHOWN_ID_BYTES 6

void cli_order_run_free(CliOrderRun *run)
{

    cli_reading_clear(&run->reading);
    g_free(run);
}

static char *describe_build(const PgFile *file)
{
    if (!file->build_id)
        return g_strdup("no build id");
    size_t size_bytes;
    const uint8_t *id = g_bytes_get_data(file->build_id, &size_bytes);
    GString *text = g_string_new("build id ");
    for (size_t i = 0; i < MIN(size_bytes, SHOWN_ID_BYTES); i++)
        g_string_append_printf(text, "%02x", id[i]);
    return g_string_free(text, FALSE);
}

static gboolean fail_for_absence(const CliOrderRun *run, const PgFile *binary, GError **error)
{
    const char *name = pg_source_name(run->reading.source);
    const Pagein__RunHeader *header = run->reading.model->header;
    if (!pg_run_holds(header, PG_FACT(BLOCKS) | PG_FACT(FUNCTION_STARTS)))
        return pg_fail(error, PG_ERROR_FAILED,
                       "%s does not show which code ran; record with `pagein record` or "
                       "`pagein record --functions`",
                       name);
    if (!pg_run_holds(header, PG_FACT(NAMES)))
        return pg_fail(error, PG_ERROR_FAILED,
                       "%s does not say which builds ran; record without --no-symbols", name);

    if (run->reading.input->filter)
        return pg_fail(error, PG_ERROR_FAILED,
                       "the filters leave no code of this build of %s in %s; record a command that "
                       "uses it, or filter less",
                       binary->path, name);

    g_autofree char *wanted = g_path_get_basename(binary->path);
    const GPtrArray *files = pg_used_bytes_files(run->usage);
    const PgUsedFile *busiest = NULL;
    for (guint i = 0; i < files->len; i++) {
        const PgUsedFile *usage = files->pdata[i];
        g_autofree char *base = g_path_get_basename(usage->file->path);
        if (strcmp(base, wanted) == 0 && usage->instructions.count) {
            g_autofree char *recorded = describe_build(usage->file);
            g_autofree char *given = describe_build(binary);
            return pg_fail(error, PG_ERROR_FAILED,
                           "%s is a recording of another build: %s had %s, and %s has %s; record "
                           "again, or give the file that was recorded",
                           name, usage->file->path, recorded, binary->path, given);
        }
        if (!busiest || usage->instructions.count > busiest->instructions.count)
            busiest = usage;
    }
    return pg_fail(error, PG_ERROR_FAILED,
                   "%s ran no code of this build of %s%s%s; record a command that uses it", name,
                   binary->path, busiest ? ", and most of " : "",
                   busiest ? busiest->file->path : "");
}

CliOrderRun *cli_order_run_read(const char *name, const CliInput *input, const PgPieces *pieces,
                                GError **error)
{
    g_autoptr(CliOrderRun) run = g_new0(CliOrderRun, 1);
    if (!cli_reading_open(&run->reading, name, input, error) ||
        !(run->usage = cli_reading_analyse(&run->reading, &pg_used_bytes_analysis, error)))
        return NULL;
    run->binary = pg_used_bytes_of_build(run->usage, pieces);
    if (run->binary && run->binary->instructions.count)
        return g_steal_pointer(&run);
    cli_reading_finish(&run->reading);
    fail_for_absence(run, pieces->identity, error);
    return NULL;
}

static GStrv record_command(const CliOrderRun *run, const char *output, GStrv command)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_strv_builder_add(words, self ? self : "pagein");
    g_strv_builder_add(words, "record");
    g_strv_builder_add(words, "-o");
    g_strv_builder_add(words, output);
    if (run->binary->only_starts)
        g_strv_builder_add(words, "--functions");
    if (run->binary->knows_data)
        g_strv_builder_add(words, "--data");
    g_strv_builder_add(words, "--");
    for (; *command; command++)
        g_strv_builder_add(words, *command);
    return g_strv_builder_end(words);
}

CliOrderRun *cli_order_run_repeat(const CliOrderRun *run, const PgPieces *pieces, GError **error)
{
    const Pagein__RunHeader *header = run->reading.model->header;
    g_auto(GStrv) command = pg_bytes_dup_all(header->command, header->n_command);
    g_autofree char *folder = pg_bytes_dup(header->directory);
    g_autofree char *shown = pg_printable_command((const char *const *)command);
    g_autofree char *scratch = g_dir_make_tmp("pagein-order-XXXXXX", error);
    if (!scratch)
        return NULL;
    pg_say("recording again, in %s: %s", folder, shown);

    /* The recorder exits with the command's status, which need not be 0. */
    g_autofree char *output = g_canonicalize_filename("again.pagein", scratch);
    g_auto(GStrv) words = record_command(run, output, command);
    int status;
    CliOrderRun *again = NULL;
    if (cli_spawn_quietly(words, *folder ? folder : NULL, &status, error))
        again = cli_order_run_read(output, run->reading.input, pieces, error);
    g_unlink(output);
    g_rmdir(scratch);
    return again;
}

char *cli_order_run_ending(const CliOrderRun *run)
{
    const GPtrArray *processes = run->reading.model->processes;
    const PgProcess *last = processes->pdata[0];
    for (guint i = 1; i < processes->len; i++) {
        const PgProcess *process = processes->pdata[i];
        if (process->pid == last->pid && last->ending == PAGEIN__ENDING__ENDING_EXEC)
            last = process;
    }
    return pg_process_describe_end(last);
}
