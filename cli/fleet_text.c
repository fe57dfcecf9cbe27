#include "fleet_text.h"

#include <math.h>
#include <stdio.h>

#include "stream/bytes.h"
#include "stream/error.h"
#include "stream/quantity.h"

static const CliColumn sums[] = {
    {"minor_faults", "Minor", CLI_COUNT}, {"major_faults", "Major", CLI_COUNT},
    {"latency_ns", "Time", CLI_DURATION}, {"swap_ins", "Swap in", CLI_COUNT},
    {"swap_outs", "Swap out", CLI_COUNT}, {"touches", "Touches", CLI_COUNT},
};

static uint64_t count_in(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void append_count(GString *text, const char *before, uint64_t count, const char *noun,
                         const char *plural)
{
    g_autofree char *number = pg_format_count(count);
    g_string_append_printf(text, "%s%s %s%s", before, number, noun, count == 1 ? "" : plural);
}

static void append_total(GString *text, const json_t *total)
{
    const char *label = json_string_value(json_object_get(total, "label"));
    if (label) {
        g_autofree char *printable = pg_printable(label);
        g_string_append_printf(text, "%s: ", printable);
    }
    append_count(text, "", count_in(total, "runs"), "run", "s");
    append_count(text, " on ", count_in(total, "hosts"), "host", "s");
    if (count_in(total, "minor_faults") || count_in(total, "major_faults")) {
        append_count(text, ", ", count_in(total, "minor_faults"), "minor", "");
        append_count(text, " and ", count_in(total, "major_faults"), "major fault", "s");
    }
    if (count_in(total, "touches"))
        append_count(text, ", ", count_in(total, "touches"), "first touch", "es");
    g_string_append_c(text, '\n');
}

static void add_column(GArray *columns, const char *key, const char *title, CliType type)
{
    g_array_append_val(columns, ((CliColumn){key, title, type}));
}

static void add_names(GArray *columns, json_t *rows, const FleetSubject *subject)
{
    add_column(columns, subject->key, subject->title, CLI_TEXT);
    if (g_str_equal(subject->key, "function"))
        add_column(columns, "file", "File", CLI_TEXT);
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (json_is_null(json_object_get(json_array_get(rows, i), subject->key)))
            cli_set_text(json_array_get(rows, i), subject->key,
                         g_str_equal(subject->key, "label") ? "(none)" : "?");
}

static void lay_out_top(GString *text, GArray *columns, json_t *rows, const FleetQuestion *question,
                        const json_t *answer)
{
    const json_t *total = json_object_get(answer, "total");
    append_total(text, total);
    for (size_t i = 0; i < G_N_ELEMENTS(sums); i++)
        if (count_in(total, sums[i].key))
            g_array_append_val(columns, sums[i]);
    if (question->subject->key) {
        add_column(columns, "runs", "Runs", CLI_COUNT);
        add_column(columns, "source", "Most in", CLI_ID);
        add_names(columns, rows, question->subject);
        return;
    }
    add_column(columns, "source", "Run", CLI_ID);
    add_column(columns, "started", "Started", CLI_ID);
    add_column(columns, "host", "Host", CLI_TEXT);
    add_column(columns, "label", "Label", CLI_TEXT);
    add_column(columns, "command", "Command", CLI_TEXT);
}

/* A small mean keeps two digits, so that a rare fault is not shown as none. */
static void spell(json_t *row, const char *key, CliType type, gboolean has_sign)
{
    double value = json_real_value(json_object_get(row, key));
    double size = fabs(value);
    g_autofree char *number = type == CLI_COUNT && size < 10 ? g_strdup_printf("%.2g", size)
                                                             : cli_format(type, llround(size));
    g_autofree char *text = g_strconcat(value < 0 ? "-" : has_sign ? "+" : "", number, NULL);
    cli_set_text(row, key, text);
}

static void lay_out_difference(GString *text, GArray *columns, json_t *rows,
                               const FleetQuestion *question, const json_t *answer)
{
    const FleetMeasure *measure =
        fleet_measure(json_string_value(json_object_get(answer, "measure")));
    CliType type = measure == fleet_measure("time") ? CLI_DURATION : CLI_COUNT;
    append_total(text, json_object_get(answer, "before"));
    append_total(text, json_object_get(answer, "after"));
    g_string_append_printf(text, "\n%s in %s, %s%s\n",
                           json_array_size(rows) ? "The largest changes" : "No change",
                           measure->words, question->totals ? "in all" : "for a mean run",
                           json_array_size(rows) ? ":" : ".");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        gboolean grew = json_real_value(json_object_get(row, "change")) > 0;
        json_object_set(row, "source",
                        json_object_get(row, grew ? "after_source" : "before_source"));
        spell(row, "before", type, FALSE);
        spell(row, "after", type, FALSE);
        spell(row, "change", type, TRUE);
    }
    add_column(columns, "before", "Before", CLI_ID);
    add_column(columns, "after", "After", CLI_ID);
    add_column(columns, "change", "Change", CLI_ID);
    add_column(columns, "source", "Most in", CLI_ID);
    add_names(columns, rows, question->subject);
}

void fleet_print(const FleetQuestion *question, const json_t *answer)
{
    g_autoptr(json_t) rows = json_deep_copy(json_object_get(answer, "rows"));
    g_autoptr(GArray) columns = g_array_new(TRUE, TRUE, sizeof(CliColumn));
    g_autoptr(GString) text = g_string_new(NULL);
    if (!question->compared[0] && !json_array_size(rows)) {
        pg_say("nothing that has been forwarded matches");
        return;
    }
    (question->compared[0] ? lay_out_difference : lay_out_top)(text, columns, rows, question,
                                                               answer);
    if (json_array_size(rows))
        cli_table_append(g_string_append_c(text, '\n'), &g_array_index(columns, CliColumn, 0), rows,
                         (CliLayout){.width = cli_terminal_width()});
    fputs(text->str, stdout);
}

static uint64_t count_in_totals(const json_t *answer, const char *key)
{
    return count_in(json_object_get(answer, "total"), key) +
           count_in(json_object_get(answer, "before"), key) +
           count_in(json_object_get(answer, "after"), key);
}

void fleet_say_losses(const json_t *answer)
{
    uint64_t lost_count = count_in_totals(answer, "lost");
    uint64_t split_count = count_in_totals(answer, "split_runs");
    g_autoptr(GString) text = g_string_new(NULL);
    append_count(text, "these runs lack at least ", lost_count, "event", "s");
    if (lost_count)
        pg_say("%s: lost while recording, dropped by a collector before forwarding, or imported "
               "faults that may be minor or major",
               text->str);
    append_count(g_string_truncate(text, 0), "the answer is partial: of ", split_count, "run", "s");
    if (split_count)
        pg_say("%s on several collectors, none has all events, and only the longest copy counts",
               text->str);
}
