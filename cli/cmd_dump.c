#include <stdio.h>
#include <string.h>

#include "command.h"
#include "filters.h"
#include "formats/events.h"
#include "formats/text_writer.h"
#include "reading.h"

#define BUFFER_BYTES (1u << 16)

typedef struct {
    PgEventsFormat format;
    PgTextWriter *text; /* NULL for the other formats */
    PgNames *names;
    GString *buffer;
    gboolean with_lines;
    PgSelection *selection;
    gboolean follows;
} Dump;

static void write_buffer(Dump *dump)
{
    fwrite(dump->buffer->str, 1, dump->buffer->len, stdout);
    g_string_truncate(dump->buffer, 0);
}

static void on_item(const PgModel *model, const PgItem *item, void *data)
{
    Dump *dump = data;
    gboolean is_taken = pg_selection_takes(dump->selection, item);
    if (dump->text)
        pg_text_writer_append(dump->text, dump->buffer, item, is_taken);
    else if (is_taken)
        pg_events_append(dump->buffer, dump->format, dump->with_lines, model, dump->names, item);
    if (dump->buffer->len >= BUFFER_BYTES)
        write_buffer(dump);
}

static gboolean flush(Dump *dump)
{
    write_buffer(dump);
    return fflush(stdout) == 0 && !ferror(stdout);
}

static gboolean on_frame(const PgModel *model G_GNUC_UNUSED,
                         const Pagein__Frame *frame G_GNUC_UNUSED, void *data)
{
    Dump *dump = data;
    return flush(dump) && !(dump->follows && dump->selection->has_ended);
}

static int dump_source(CliReading *reading, const char *format, gboolean with_lines,
                       gboolean follows, CliFilters *filters, GError **error)
{
    gboolean is_text = strcmp(format, "text") == 0;
    const Pagein__RunHeader *header = reading->model->header;
    if (is_text && pg_run_holds(header, PG_FACT(FAULTS)))
        pg_say("%s holds the kernel's faults, and the text format shows only first touches; "
               "use --format csv or --format jsonl",
               pg_source_name(reading->source));
    else if (is_text && filters->criteria.kinds & ~(1u << PG_KIND(TOUCH)))
        pg_say("the text format shows only first touches; use --format csv or --format jsonl");
    if (pg_run_holds(header, PG_FACT(FUNCTION_STARTS)))
        pg_say("%s was recorded with --functions, and so has no page events; "
               "`pagein report --by function` lists its functions",
               pg_source_name(reading->source));
    else if (!pg_run_holds(header, PG_FACTS_OF_PAGES))
        pg_say("%s was recorded with --files, and so has no page events; dump it with --files",
               pg_source_name(reading->source));

    g_autoptr(PgNames) names = pg_names_new(reading->model);
    if (with_lines)
        pg_names_use_debug_files(names);
    g_autoptr(PgTextWriter) text = is_text ? pg_text_writer_new(reading->model, names) : NULL;
    g_autoptr(GString) buffer = g_string_new(NULL);
    Dump dump = {strcmp(format, "csv") == 0 ? PG_EVENTS_CSV : PG_EVENTS_JSONL,
                 text,
                 names,
                 buffer,
                 with_lines,
                 &filters->selection,
                 follows};
    if (dump.format == PG_EVENTS_CSV)
        pg_events_append_csv_header(buffer, with_lines);
    flush(&dump);
    gboolean played = cli_reading_replay(reading, &(PgObserver){on_item, on_frame, &dump}, error);
    write_buffer(&dump);
    cli_reading_say_refusals(names);
    if (!played)
        return 1;
    int status = cli_reading_finish(reading);
    return cli_filters_finish(filters, error) ? status : 1;
}

static void on_file_item(const PgModel *model, const PgItem *item, void *data)
{
    Dump *dump = data;
    pg_selection_takes(dump->selection, item);
    if (pg_item_note(item, PG_NOTE(FILE_USE)) && pg_selection_is_open(dump->selection) &&
        pg_selection_has_process(dump->selection, pg_model_process(model, item->space))) {
        pg_events_append_file_use(dump->buffer, dump->format, model, item);
        dump->selection->taken_count++;
    }
}

static int dump_files(CliReading *reading, const char *format, gboolean follows,
                      CliFilters *filters, GError **error)
{
    if (!pg_run_holds(reading->model->header, PG_FACT(FILE_USES)))
        pg_say("%s does not say which files were used", pg_source_name(reading->source));
    g_autoptr(GString) buffer = g_string_new(NULL);
    Dump dump = {.format = g_strcmp0(format, "jsonl") == 0 ? PG_EVENTS_JSONL : PG_EVENTS_CSV,
                 .buffer = buffer,
                 .selection = &filters->selection,
                 .follows = follows};
    if (dump.format == PG_EVENTS_CSV)
        pg_events_append_file_header(buffer);
    flush(&dump);
    if (!cli_reading_replay(reading, &(PgObserver){on_file_item, on_frame, &dump}, error))
        return 1;
    int status = cli_reading_finish(reading);
    return cli_filters_finish(filters, error) ? status : 1;
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_autofree char *format = NULL;
    gboolean with_lines = FALSE;
    gboolean files = FALSE;
    PgSourceOptions source = {0};
    g_auto(CliFilters) filters = {0};
    const GOptionEntry options[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format, "What to print; text is the default",
         "text|csv|jsonl"},
        {"follow", 0, 0, G_OPTION_ARG_NONE, &source.follow,
         "Print events as they arrive, until the run ends", NULL},
        {"lines", 0, 0, G_OPTION_ARG_NONE, &with_lines,
         "Add source lines and inlined functions, from debug files", NULL},
        {"files", 0, 0, G_OPTION_ARG_NONE, &files,
         "Print the uses of files in place of page events, as csv or jsonl", NULL},
        CLI_FILTER_OPTIONS(&filters),
        CLI_SEARCH_OPTIONS,
        {0},
    };
    g_auto(GStrv) operands = cli_parse(command, argv, options, &source, 1, 1, error);
    if (!operands || !cli_filters_parse(&filters, error))
        return 2;
    if (format && !g_strv_contains((const char *const[]){"text", "csv", "jsonl", NULL}, format))
        return pg_fail(error, PG_ERROR_USAGE, "unknown format '%s'; use text, csv or jsonl",
                       format);
    if (files && (g_strcmp0(format, "text") == 0 || with_lines || filters.criteria.kinds ||
                  filters.criteria.mappings))
        return pg_fail(error, PG_ERROR_USAGE,
                       "--files takes no --format text, --lines, --kind or --mapping");

    source.wait_for_run = source.follow;
    g_auto(CliReading) reading = {0};
    if (!cli_reading_open(&reading, operands[0], &source, error) ||
        !cli_filters_start(&filters, &reading, error))
        return 1;
    if (files)
        return dump_files(&reading, format, source.follow, &filters, error);
    return dump_source(&reading, format ? format : "text", with_lines, source.follow, &filters,
                       error);
}

const CliCommand cli_dump = {
    .name = "dump",
    .operands = "SOURCE",
    .summary = "Print a run's events, one to a line",
    .details = "The text format has first touches only. CSV and JSON lines have every event.\n\n"
               "Examples:\n"
               "  pagein dump ls.pagein\n"
               "  pagein dump app.pagein --format csv --kind major --mapping 'libc.*' --until 2s\n"
               "  pagein dump pagein://collector/last --format csv --follow\n",
    .run = run,
};
