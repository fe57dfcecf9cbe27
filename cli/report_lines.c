#include "report_lines.h"

#include "analysis/line_counts.h"
#include "stream/error.h"
#include "views.h"

typedef struct {
    PgSummary *summary; /* it follows the window's marks */
    PgLineCounts *counts;
} Lines;

static void on_item(const PgModel *model, const PgItem *item, void *data)
{
    Lines *lines = data;
    if (item->kind == PG_KIND(NOTE))
        pg_summary_add(model, item, lines->summary);
    else if (pg_summary_is_inside(lines->summary, item->time_ns))
        pg_line_counts_add(lines->counts, model, item);
}

static void set_frame(json_t *object, const PgSourceFrame *frame)
{
    cli_set_text(object, "function", frame->function);
    cli_set_text(object, "source", frame->source);
    json_object_set_new(object, "line", frame->source ? json_integer(frame->line) : json_null());
}

static void set_for_json(json_t *row, const PgFrames *frames)
{
    set_frame(row, &frames->frames[0]);
    json_t *callers = json_array();
    for (size_t i = 1; i < frames->count; i++)
        set_frame(cli_add_row(callers), &frames->frames[i]);
    json_object_set_new(row, "inlined_in", callers);
}

static void set_for_text(json_t *row, const PgSourceFrame *frame, const char *prefix)
{
    g_autofree char *function = g_strconcat(prefix, frame->function ?: "???", NULL);
    cli_set_text(row, "function", function);
    if (!frame->source)
        return;
    g_autofree char *name = g_path_get_basename(frame->source);
    g_autofree char *place = g_strdup_printf("%s:%d", name, frame->line);
    cli_set_text(row, "source", place);
}

static void print(const PgModel *model, const PgLineCounts *counts, gboolean json)
{
    static const CliColumn columns[] = {
        {"touches", "Touches", CLI_COUNT}, CLI_FAULT_COLUMNS,
        {"source", "Line", CLI_TEXT},      {"function", "Function", CLI_TEXT},
        {"file", "File", CLI_TEXT},        {0},
    };
    g_autoptr(GPtrArray) list = pg_line_counts_rows(counts);
    g_autoptr(json_t) rows = json_array();
    for (guint i = 0; i < list->len; i++) {
        const PgLineCount *count = g_ptr_array_index(list, i);
        json_t *row = cli_add_row(rows);
        if (cli_has_faults(model))
            cli_set_faults(row, model, count->minor_faults, count->major_faults);
        else
            cli_set_count(row, "touches", count->touches);
        if (!json)
            cli_hide_sum_of_faults(row);
        cli_set_text(row, "file", count->file);
        if (json)
            set_for_json(row, count->frames);
        for (size_t n = 0; !json && n < count->frames->count; n++)
            set_for_text(n ? cli_add_row(rows) : row, &count->frames->frames[n],
                         n ? "  inlined in " : "");
    }
    cli_print_rows(columns, rows, json);
}

int cli_report_lines(CliReading *reading, const PgWindow *window, gboolean json, GError **error)
{
    if (!cli_reading_require(reading, PG_FACTS_OF_PAGES, error))
        return 1;
    g_autoptr(PgSummary) summary = pg_summary_new(reading->model, window);
    PgNames *names = pg_summary_names(summary);
    pg_names_use_debug_files(names);
    g_autoptr(PgLineCounts) counts = pg_line_counts_new(names);
    Lines lines = {summary, counts};
    if (!cli_reading_replay(reading, &(PgObserver){.item = on_item, .data = &lines}, error))
        return 1;
    uint64_t start_time_ns;
    uint64_t end_time_ns;
    if (pg_summary_span(summary, &start_time_ns, &end_time_ns, error))
        print(reading->model, counts, json);
    cli_reading_say_refusals(names);
    return cli_reading_finish(reading);
}
