#include "order_result.h"

#include <stdio.h>
#include <string.h>

#include "formats/linker_order.h"
#include "order_notes.h"
#include "stream/bytes.h"

#define NOTE_COLUMNS 80

static void add_rows(json_t *rows, const PgLinkOrder *order, PgLayout *const layouts[],
                     const CliOrderRun *run, const CliOrderRun *again, const PgPieces *relinked)
{
    g_autoptr(GArray) spans = pg_used_file_spans(run->binary, order->pieces);
    g_autoptr(GArray) new_spans = again ? pg_used_file_spans(again->binary, relinked) : NULL;
    for (PgArea area = 0; area < PG_AREA_COUNT; area++) {
        g_autoptr(GArray) before = pg_layout_pages(NULL, order->pieces, area, spans);
        if (!before->len)
            continue;
        json_t *row = cli_add_row(rows);
        cli_set_text(row, "source", pg_source_name(run->reading.source));
        cli_set_text(row, "section", pg_area_name(area));
        cli_set_count(row, "pages_before", before->len);
        cli_set_null(row, "used_bytes");
        cli_set_null(row, "pages_predicted");
        cli_set_null(row, "pages_measured");
        if (area == PG_AREA_TEXT || run->binary->knows_data) {
            g_autoptr(GArray) after = pg_layout_pages(layouts[area], order->pieces, area, spans);
            cli_set_count(row, "used_bytes", pg_pages_used_bytes(before));
            cli_set_count(row, "pages_predicted", after->len);
        }
        if (again) {
            g_autoptr(GArray) measured = pg_layout_pages(NULL, relinked, area, new_spans);
            cli_set_count(row, "pages_measured", measured->len);
        }
    }
}

static json_t *make_rows(const PgLinkOrder *order, const GPtrArray *runs,
                         const CliRelinked *relinked)
{
    PgLayout *layouts[PG_AREA_COUNT];
    for (PgArea area = 0; area < PG_AREA_COUNT; area++)
        layouts[area] = pg_layout_predict(order, area);
    json_t *rows = json_array();
    for (guint i = 0; i < runs->len; i++)
        add_rows(rows, order, layouts, runs->pdata[i], relinked ? relinked->runs->pdata[i] : NULL,
                 relinked ? relinked->pieces : NULL);
    for (PgArea area = 0; area < PG_AREA_COUNT; area++)
        pg_layout_free(layouts[area]);
    return rows;
}

static void compare_endings(json_t *notes, const GPtrArray *runs, const GPtrArray *repeats)
{
    for (guint i = 0; i < runs->len; i++) {
        const CliOrderRun *run = runs->pdata[i];
        g_autofree char *before = cli_order_run_ending(run);
        g_autofree char *after = cli_order_run_ending(repeats->pdata[i]);
        if (strcmp(before, after) != 0)
            cli_order_note(notes, "other-ending",
                           "The command of %s ended differently: %s before, %s now. Check the new "
                           "binary before you trust its figures.",
                           pg_source_name(run->reading.source), before, after);
    }
}

static void note_gaps(json_t *notes, const GPtrArray *runs, const char *consequence)
{
    for (guint i = 0; i < runs->len; i++) {
        g_auto(PgGaps) gaps = cli_reading_gaps(&((const CliOrderRun *)runs->pdata[i])->reading);
        if (pg_gaps_gravest(&gaps))
            cli_order_note(notes, "incomplete-run", "%s. %s", pg_gaps_gravest(&gaps), consequence);
    }
}

static void note_renamed(json_t *notes, const PgLinkOrder *order, const CliRecipe *recipe)
{
    if (order->linker != PG_LINKER_LLD || !order->renamed_count)
        return;
    cli_order_note(
        notes, "renamed-functions",
        "%u of these functions have a suffix from LTO or rustc that edits change. %s%s%s",
        order->renamed_count,
        recipe->companion_path ? "The script " : "Give -o a regular file, to get a script that",
        recipe->companion_path ?: "",
        " finds them under any suffix; keep it with the order, and link with both.");
}

static void set_words(json_t *result, const char *key, GStrv words)
{
    json_t *list = words ? json_array() : json_null();
    for (; words && *words; words++)
        json_array_append_new(list, cli_json_text(*words));
    json_object_set_new(result, key, list);
}

json_t *cli_order_result(const PgLinkOrder *order, const CliRecipe *recipe, const GPtrArray *runs,
                         const CliRelinked *relinked)
{
    const char *binary = order->pieces->identity->path;
    g_autofree char *ordered = g_strconcat(binary, ".ordered", NULL);
    g_auto(GStrv) bolt =
        recipe->after ? cli_words_with(recipe->after, binary, "-o", ordered, NULL) : NULL;
    uint64_t variable_count = 0;
    for (PgArea area = PG_AREA_TEXT + 1; area < PG_AREA_COUNT; area++)
        variable_count += order->wanted[area]->len;

    json_t *result = json_object();
    cli_set_text(result, "binary", binary);
    cli_set_text(result, "linker", pg_linker_name(order->linker));
    cli_set_text(result, "output", recipe->path);
    cli_set_text(result, "companion", recipe->companion_path);
    cli_set_count(result, "functions", order->wanted[PG_AREA_TEXT]->len);
    cli_set_count(result, "function_bytes", order->function_bytes);
    cli_set_count(result, "likely_functions", order->likely->len);
    cli_set_count(result, "variables", variable_count);
    set_words(result, "prelink_command", recipe->before);
    set_words(result, "link_flags", recipe->flags);
    set_words(result, "bolt_command", bolt);
    cli_set_text(result, "ordered_binary", relinked ? relinked->path : NULL);

    json_t *rows = make_rows(order, runs, relinked);
    json_t *notes = json_array();
    json_object_set_new(result, "sections", rows);
    json_object_set_new(result, "notes", notes);
    note_gaps(notes, runs,
              "The order leaves out what that recording missed, and its figures may be too low.");
    if (relinked) {
        note_gaps(notes, relinked->runs, "The measured pages may therefore be too few.");
        compare_endings(notes, runs, relinked->runs);
    }
    note_renamed(notes, order, recipe);
    cli_order_advise(notes, order, rows);
    return result;
}

static char *get_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? pg_printable(text) : NULL;
}

static char *get_number(const json_t *object, const char *key, CliType type)
{
    return cli_format(type, json_integer_value(json_object_get(object, key)));
}

static void append_step(GString *text, const char *title, const json_t *words, const char *rest)
{
    if (!json_is_array(words))
        return;
    g_autofree const char **list = g_new0(const char *, json_array_size(words) + 1);
    for (size_t i = 0; i < json_array_size(words); i++)
        list[i] = json_string_value(json_array_get(words, i));
    g_autofree char *command = pg_printable_command(list);
    g_string_append_printf(text, "%s\n  %s%s\n", title, command, rest);
}

static void append_table(GString *text, const json_t *rows)
{
    static const CliColumn columns[] = {{"source", "Recording", CLI_TEXT},
                                        {"section", "Section", CLI_TEXT},
                                        {"used_bytes", "Used", CLI_BYTES},
                                        {"pages_before", "Pages before", CLI_COUNT},
                                        {"pages_predicted", "Predicted", CLI_COUNT},
                                        {"pages_measured", "Measured", CLI_COUNT},
                                        {0}};
    gboolean one_source =
        json_equal(json_object_get(json_array_get(rows, 0), "source"),
                   json_object_get(json_array_get(rows, json_array_size(rows) - 1), "source"));
    cli_table_append(text, columns + one_source, rows, (CliLayout){.width = cli_terminal_width()});
}

static void append_wrapped(GString *text, const char *paragraph)
{
    g_auto(GStrv) words = g_strsplit(paragraph, " ", -1);
    size_t column = NOTE_COLUMNS;
    for (GStrv word = words; *word; word++) {
        gboolean fits = column + 1 + strlen(*word) <= NOTE_COLUMNS;
        g_string_append_printf(text, "%c%s", fits ? ' ' : '\n', *word);
        column = (fits ? column + 1 : 0) + strlen(*word);
    }
    g_string_append_c(text, '\n');
}

void cli_order_print(const json_t *result, FILE *stream)
{
    g_autofree char *output = get_text(result, "output");
    g_autofree char *ordered = get_text(result, "ordered_binary");
    g_autofree char *functions = get_number(result, "functions", CLI_COUNT);
    g_autofree char *bytes = get_number(result, "function_bytes", CLI_BYTES);
    g_autofree char *likely = get_number(result, "likely_functions", CLI_COUNT);
    g_autofree char *variables = get_number(result, "variables", CLI_COUNT);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "Wrote %s: %s functions (%s)",
                    strcmp(output, "-") == 0 ? "the order" : output, functions, bytes);
    if (strcmp(variables, "0") != 0)
        g_string_append_printf(text, " and %s variables", variables);
    if (strcmp(likely, "0") != 0)
        g_string_append_printf(text, ", then %s likely functions", likely);
    g_string_append(text, "\n\n");
    append_table(text, json_object_get(result, "sections"));
    g_string_append_c(text, '\n');

    const json_t *prelink = json_object_get(result, "prelink_command");
    append_step(text, "Join the objects and static libraries, in order:", prelink,
                " -o ordered.o OBJECT... ARCHIVE...");
    append_step(text,
                json_is_array(prelink) ? "Link ordered.o in their place, with:" : "Link with:",
                json_object_get(result, "link_flags"), "");
    append_step(text, "Then run:", json_object_get(result, "bolt_command"), "");
    if (ordered)
        g_string_append_printf(text, "\nThe new binary is %s. The original is unchanged.\n",
                               ordered);
    const json_t *notes = json_object_get(result, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++) {
        g_autofree char *note = get_text(json_array_get(notes, i), "text");
        append_wrapped(text, note);
    }
    fputs(text->str, stream);
}
