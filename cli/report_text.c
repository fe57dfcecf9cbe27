#include "report_text.h"

#include <string.h>

#include "curve.h"
#include "stream/bytes.h"

#define INDENT 2
#define CURVE_WIDTH 78
#define MAX_MARKS 6
#define MAX_COMMAND_CHARACTERS 300

/* A labelled line, and the strings that were made for it. */
typedef struct {
    GString *text;
    GPtrArray *strings;
} Lines;

static const char *keep(Lines *lines, char *string)
{
    g_ptr_array_add(lines->strings, string);
    return string;
}

static const char *as(Lines *lines, CliType type, uint64_t value)
{
    return keep(lines, cli_format(type, value));
}

static const char *counted(Lines *lines, uint64_t count, const char *noun)
{
    return keep(lines, g_strdup_printf("%s %s%s", as(lines, CLI_COUNT, count), noun,
                                       count == 1 ? "" : "s"));
}

static const char *printable(Lines *lines, ProtobufCBinaryData bytes)
{
    return keep(lines, pg_printable(keep(lines, pg_bytes_dup(bytes))));
}

static uint64_t field(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static const char *share(Lines *lines, const json_t *object, const char *key)
{
    return keep(lines, cli_format_share(json_number_value(json_object_get(object, key))));
}

G_GNUC_PRINTF(3, 4) static void line(Lines *lines, const char *label, const char *format, ...)
{
    g_string_append_printf(lines->text, "%*s%-10s", INDENT, "", label);
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(lines->text, format, arguments);
    va_end(arguments);
    g_string_append_c(lines->text, '\n');
}

/* Goes on with the line before. */
G_GNUC_PRINTF(2, 3) static void more(Lines *lines, const char *format, ...)
{
    g_string_truncate(lines->text, lines->text->len - 1);
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(lines->text, format, arguments);
    va_end(arguments);
    g_string_append_c(lines->text, '\n');
}

static void append_touches(Lines *lines, const PgModel *model, const json_t *totals)
{
    uint64_t pages = field(totals, "touched_pages");
    line(lines, "Touched", "%s (%s)", counted(lines, pages, "page"),
         as(lines, CLI_BYTES, pages << model->page_shift));
    if (field(totals, "mapped_pages"))
        more(lines, ", %s of the %s mapped", share(lines, totals, "touched_share"),
             as(lines, CLI_COUNT, field(totals, "mapped_pages")));
    line(lines, "Touches", "%s: %s of code, %s of data",
         as(lines, CLI_COUNT, field(totals, "touches")),
         as(lines, CLI_COUNT, field(totals, "code_touches")),
         as(lines, CLI_COUNT, field(totals, "data_touches")));
    if (field(totals, "written_pages"))
        more(lines, "; %s written", counted(lines, field(totals, "written_pages"), "page"));
    if (field(totals, "code_pages"))
        line(lines, "Code", "%s ran, %s of the %s that it lies on",
             as(lines, CLI_BYTES, field(totals, "executed_bytes")),
             share(lines, totals, "executed_share"),
             counted(lines, field(totals, "code_pages"), "page"));
}

static void append_faults(Lines *lines, const json_t *totals)
{
    gboolean knows_minor = json_is_integer(json_object_get(totals, "minor_faults"));
    gboolean knows_major = json_is_integer(json_object_get(totals, "major_faults"));
    const char *minor = as(lines, CLI_COUNT, field(totals, "minor_faults"));
    const char *major = as(lines, CLI_COUNT, field(totals, "major_faults"));
    if (knows_minor && knows_major)
        line(lines, "Faults", "%s minor, %s major", minor, major);
    else if (knows_minor)
        line(lines, "Faults", "%s minor; major ones were not recorded", minor);
    else if (knows_major)
        line(lines, "Faults", "%s major; minor ones were not recorded", major);
    else
        line(lines, "Faults", "%s", counted(lines, field(totals, "faults"), "fault"));
    if (field(totals, "latency_ns"))
        more(lines, "; %s in all, %s the longest",
             as(lines, CLI_DURATION, field(totals, "latency_ns")),
             as(lines, CLI_DURATION, field(totals, "max_latency_ns")));
    if (field(totals, "swap_outs") || field(totals, "swap_refaults"))
        line(lines, "Swap", "%s out, %s needed again",
             counted(lines, field(totals, "swap_outs"), "page"),
             as(lines, CLI_COUNT, field(totals, "swap_refaults")));
    if (field(totals, "cache_evictions") || field(totals, "cache_refaults"))
        line(lines, "Cache", "%s evicted, %s read again, %s faulted on again",
             counted(lines, field(totals, "cache_evictions"), "page"),
             as(lines, CLI_COUNT, field(totals, "cache_rereads")),
             as(lines, CLI_COUNT, field(totals, "cache_refaults")));
}

void cli_report_append_totals(GString *text, const CliReport *report)
{
    g_autoptr(GPtrArray) strings = g_ptr_array_new_with_free_func(g_free);
    Lines lines = {text, strings};
    g_autoptr(json_t) totals = cli_report_totals(report);
    if (cli_has_faults(report->reading->model))
        append_faults(&lines, totals);
    else if (pg_run_holds(report->reading->model->header, PG_FACT(TOUCHES)))
        append_touches(&lines, report->reading->model, totals);
    else
        line(&lines, "Pages", "not recorded; `pagein footprint` shows the files that were used");
}

static void append_title(Lines *lines, const CliReading *reading)
{
    const Pagein__RunHeader *header = reading->model->header;
    g_auto(GStrv) words = pg_bytes_dup_all(header->command, header->n_command);
    const char *title =
        keep(lines, words[0] ? cli_brief_command((const char *const *)words, MAX_COMMAND_CHARACTERS)
                             : pg_printable(pg_source_name(reading->source)));
    g_string_append_printf(lines->text, "%s\n", title);
    if (header->label.len)
        line(lines, "Label", "%s", printable(lines, header->label));

    g_autoptr(GDateTime) start =
        g_date_time_new_from_unix_local((gint64)(header->start_wall_ns / 1000000000));
    if (header->start_wall_ns && start)
        line(lines, "Recorded", "%s%s%s with %s",
             keep(lines, g_date_time_format(start, "%Y-%m-%d %H:%M:%S %Z")),
             header->host.len ? " on " : "", printable(lines, header->host),
             pg_run_recorder(header));
}

static void append_process_count(Lines *lines, const PgModel *model)
{
    uint64_t execs = 0;
    for (guint i = 0; i < model->processes->len; i++) {
        const PgProcess *process = g_ptr_array_index(model->processes, i);
        execs += process->origin == PAGEIN__ORIGIN__ORIGIN_EXEC && process->parent_space;
    }
    uint64_t count = model->processes->len - execs;
    more(lines, ", %s process%s", as(lines, CLI_COUNT, count), count == 1 ? "" : "es");
    if (execs)
        more(lines, " and %s", counted(lines, execs, "exec"));
}

static void append_span(Lines *lines, const CliReport *report)
{
    const PgModel *model = report->reading->model;
    const PgWindow *window = &report->window;
    const char *duration = as(lines, CLI_DURATION, report->end_time_ns - report->start_time_ns);
    if (window->from_mark || window->until_mark) {
        line(lines, "Part", "%s", duration);
        if (window->from_mark)
            more(lines, " from '%s'", keep(lines, pg_printable(window->from_mark)));
        if (window->until_mark)
            more(lines, " until '%s'", keep(lines, pg_printable(window->until_mark)));
    } else if (!pg_run_is_text(model->header)) {
        line(lines, "Ran", "%s", duration);
        const PgProcess *only = model->processes->len == 1 ? model->processes->pdata[0] : NULL;
        if (model->processes->len > 1 || (only && !only->instructions))
            append_process_count(lines, model);
        if (only && only->instructions)
            more(lines, ", %s", counted(lines, only->instructions, "instruction"));
        if (only)
            more(lines, "; pid %u %s%s", only->pid, only->ended ? "" : "was still ",
                 keep(lines, pg_process_describe_end(only)));
    }

    for (guint i = 0; i < MIN(model->marks->len, MAX_MARKS); i++) {
        const char *name =
            keep(lines, pg_printable(g_array_index(model->marks, PgMilestone, i).text));
        if (i == 0)
            line(lines, "Marks", "'%s'", name);
        else
            more(lines, ", '%s'", name);
    }
    if (model->marks->len > MAX_MARKS)
        more(lines, " and %s more", as(lines, CLI_COUNT, model->marks->len - MAX_MARKS));
}

static void append_view(Lines *lines, const CliReport *report, unsigned view, size_t max_rows,
                        size_t width)
{
    size_t row_count;
    g_autoptr(json_t) rows = cli_report_view(report, view, max_rows, &row_count);
    if (row_count == 0)
        return;
    g_string_append_printf(lines->text, "\n%s", cli_views[view].title);
    if (row_count > json_array_size(rows))
        g_string_append_printf(lines->text, " (top %zu of %s; all with --by %s)",
                               json_array_size(rows), as(lines, CLI_COUNT, row_count),
                               cli_views[view].name);
    g_string_append_c(lines->text, '\n');
    g_autoptr(json_t) shown = cli_rows_for_overview(rows);
    cli_table_append(lines->text, cli_view_columns(view, report->reading->model), shown,
                     (CliLayout){.width = width, .indent = INDENT});

    const json_t *first = json_array_get(rows, 0);
    if (view == PG_VIEW_FUNCTION && json_is_null(json_object_get(first, "function")))
        g_string_append_printf(lines->text,
                               "%*s??? is all of a file's code that has no symbol: record with its "
                               "debug file installed.\n",
                               INDENT, "");
}

/* The curve of the process that has the largest working set. */
static void append_curve(Lines *lines, const CliReport *report, size_t width)
{
    g_autoptr(GArray) intervals = pg_summary_intervals(report->summary, NULL);
    if (intervals->len == 0)
        return;
    const PgInterval *all = (const PgInterval *)intervals->data;
    const PgInterval *peak = all;
    for (guint i = 0; i < intervals->len; i++)
        if (all[i].pages > peak->pages)
            peak = &all[i];
    const PgInterval *first = peak;
    while (first > all && first[-1].space == peak->space)
        first--;
    g_autoptr(GArray) pages = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (const PgInterval *at = first; at < all + intervals->len && at->space == peak->space; at++)
        g_array_append_vals(pages, &at->pages, 1);

    const PgModel *model = report->reading->model;
    g_string_append(lines->text, "\nWorking set");
    if (model->processes->len > 1) {
        const PgProcess *process = pg_model_process(model, peak->space);
        g_string_append_printf(lines->text, " of %s %u",
                               keep(lines, pg_printable(pg_process_name(process))), process->pid);
    }
    g_string_append_printf(lines->text, " (pages in each of %s; all with --by interval)\n",
                           counted(lines, pages->len, "interval"));
    cli_curve_append(lines->text, (const uint64_t *)pages->data, pages->len,
                     width ? MIN(width, CURVE_WIDTH) : CURVE_WIDTH,
                     as(lines, CLI_COUNT, first->start_instructions),
                     counted(lines, first[pages->len - 1].end_instructions, "instruction"));
}

void cli_report_append(GString *text, const CliReport *report, size_t width)
{
    g_autoptr(GPtrArray) strings = g_ptr_array_new_with_free_func(g_free);
    Lines lines = {text, strings};
    const PgModel *model = report->reading->model;
    append_title(&lines, report->reading);
    append_span(&lines, report);
    cli_report_append_totals(text, report);
    for (size_t i = 0; i < model->header->n_limitations; i++)
        line(&lines, i ? "" : "Limits", "%s", printable(&lines, model->header->limitations[i]));

    if (model->processes->len > 1)
        append_view(&lines, report, PG_VIEW_PROCESS, 10, width);
    append_view(&lines, report, PG_VIEW_FILE, 10, width);
    if (!cli_has_faults(model))
        append_view(&lines, report, PG_VIEW_MAPPING, 5, width);
    append_view(&lines, report, PG_VIEW_FUNCTION, 10, width);
    if (!cli_has_faults(model))
        append_view(&lines, report, PG_VIEW_VARIABLE, 5, width);
    append_view(&lines, report, PG_VIEW_REFAULT, 5, width);
    append_view(&lines, report, CLI_VIEW_LATENCY, 0, width);
    append_curve(&lines, report, width);
    if (g_hash_table_size(model->stacks))
        g_string_append(text, "\nThe run has call stacks: see them with --by stack.\n");
}
