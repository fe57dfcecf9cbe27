#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "cli/filters.h"
#include "cli/reading.h"
#include "lib/base/error.h"
#include "lib/export/events.h"
#include "lib/export/text_writer.h"

#define BUFFER_BYTES (1u << 16)

typedef struct {
    const PgPass *pass;
    PgRowWriter rows;
    PgTextWriter *text; /* This is NULL unless the format is text. */
    gboolean follows;
} Dump;

static void write_buffer(GString *buffer)
{
    fwrite(buffer->str, 1, buffer->len, stdout);
    g_string_truncate(buffer, 0);
}

static void observe(void *data, const PgStep *step)
{
    Dump *dump = data;
    gboolean is_row = dump->rows.of_files ? pg_item_note(step->item, PG_NOTE(FILE_USE)) != NULL
                                          : pg_kind_is_event(step->item->kind);
    if (dump->text)
        pg_text_writer_append(dump->text, dump->rows.out, step);
    else if (is_row && !step->left_out)
        pg_row_writer_append(&dump->rows, step);
    if (dump->rows.out->len >= BUFFER_BYTES)
        write_buffer(dump->rows.out);
}

static gboolean flush(void *data, const Pagein__Frame *frame G_GNUC_UNUSED)
{
    const Dump *dump = data;
    write_buffer(dump->rows.out);
    return fflush(stdout) == 0 && !ferror(stdout) && !(dump->follows && dump->pass->has_ended);
}

static void say_what_is_not_shown(const CliReading *reading, gboolean of_files, gboolean is_text)
{
    const Pagein__RunHeader *header = reading->model->header;
    const char *name = pg_source_name(reading->source);
    if (of_files) {
        if (!pg_run_holds(header, PG_FACT(FILE_USES)))
            pg_say("%s does not say which files were used", name);
    } else if (pg_run_holds(header, PG_FACT(FUNCTION_STARTS))) {
        pg_say("%s was recorded with --functions, and so has no page events; "
               "`pagein report --by function` lists its functions",
               name);
    } else if (!pg_run_holds(header, PG_FACTS_OF_PAGES)) {
        pg_say("%s was recorded with --files, and so has no page events; dump it with --files",
               name);
    } else if (is_text && pg_run_holds(header, PG_FACT(FAULTS))) {
        pg_say("%s holds the kernel's faults, and the text format shows only first touches; "
               "use --format csv or --format jsonl",
               name);
    } else if (is_text && reading->input->filter &&
               reading->input->filter->kinds & ~PG_KIND_BIT(TOUCH)) {
        pg_say("the text format shows only first touches; use --format csv or --format jsonl");
    }
}

static int dump_run(CliReading *reading, const char *format, PgRowWriter rows, GError **error)
{
    static const PgAnalysis analysis = {.observe = observe, .frame = flush};
    gboolean is_text = g_str_equal(format, "text");
    say_what_is_not_shown(reading, rows.of_files, is_text);
    g_autoptr(GString) buffer = g_string_new(NULL);
    rows.out = buffer;
    rows.is_json = g_str_equal(format, "jsonl");
    rows.names = reading->pass->names;
    if (rows.with_lines)
        pg_names_use_debug_files(rows.names);
    g_autoptr(PgTextWriter) text = is_text ? pg_text_writer_new(reading->model, rows.names) : NULL;
    Dump dump = {reading->pass, rows, text, reading->input->source.follow};
    if (g_str_equal(format, "csv"))
        pg_row_writer_append_header(&dump.rows, reading->model);
    flush(&dump, NULL);
    pg_pass_join(reading->pass, &analysis, &dump);
    gboolean played = cli_reading_replay(reading, error);
    write_buffer(buffer);
    return played ? cli_reading_finish(reading) : 1;
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    g_autofree char *format = NULL;
    PgRowWriter rows = {0};
    g_auto(CliInput) input = {0};

    const GOptionEntry options[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format, "What to print; text is the default",
         "text|csv|jsonl"},
        {"follow", 0, 0, G_OPTION_ARG_NONE, &input.source.follow,
         "Print events as they arrive, until the run ends", NULL},
        {"lines", 0, 0, G_OPTION_ARG_NONE, &rows.with_lines,
         "Add source lines and inlined functions, from debug files", NULL},
        {"files", 0, 0, G_OPTION_ARG_NONE, &rows.of_files,
         "Print the uses of files in place of page events, as csv or jsonl", NULL},
        {0},
    };
    g_auto(GStrv) operands = cli_parse_sources(command, argv, options, &input, 1, 1, error);
    if (!operands)
        return 2;
    if (format && !g_strv_contains((const char *const[]){"text", "csv", "jsonl", NULL}, format))
        return pg_fail(error, PG_ERROR_USAGE, "unknown format '%s'; use text, csv or jsonl",
                       format);
    if (rows.of_files && (g_strcmp0(format, "text") == 0 || rows.with_lines ||
                          (input.filter && input.filter->kinds)))
        return pg_fail(error, PG_ERROR_USAGE, "--files takes no --format text, --lines or --kind");

    input.reads_part &= !rows.of_files;
    input.source.wait_for_run = input.source.follow;
    g_auto(CliReading) reading = {0};
    if (!cli_reading_open(&reading, operands[0], &input, error))
        return 1;
    return dump_run(&reading, format ?: rows.of_files ? "csv" : "text", rows, error);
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
    .reads_parts = TRUE,
    .run = run,
};
