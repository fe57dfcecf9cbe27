#include "cli/order/result.h"

#include <stdio.h>
#include <string.h>

#include "cli/order/advice.h"
#include "lib/analysis/order/layout.h"
#include "lib/export/linker_order.h"

/* The pages of one section that one recording used. */
typedef struct {
    const char *source;
    PgArea area;
    PgValue used, before, predicted, measured;
} Row;

static void add_rows(GArray *rows, const PgLinkOrder *order, PgLayout *const layouts[],
                     const CliOrderRun *run, const CliOrderRun *again, const PgPieces *relinked)
{
    g_autoptr(GArray) spans = pg_used_file_spans(run->binary, order->pieces);
    g_autoptr(GArray) new_spans = again ? pg_used_file_spans(again->binary, relinked) : NULL;
    for (PgArea area = 0; area < PG_AREA_COUNT; area++) {
        g_autoptr(GArray) before = pg_layout_pages(NULL, order->pieces, area, spans);
        if (!before->len)
            continue;
        Row row = {pg_source_name(run->reading.source), area, .before = pg_count(before->len)};
        if (area == PG_AREA_TEXT || run->binary->knows_data) {
            g_autoptr(GArray) after = pg_layout_pages(layouts[area], order->pieces, area, spans);
            row.used = pg_size(pg_pages_used_bytes(before));
            row.predicted = pg_count(after->len);
        }
        if (again) {
            g_autoptr(GArray) measured = pg_layout_pages(NULL, relinked, area, new_spans);
            row.measured = pg_count(measured->len);
        }
        g_array_append_val(rows, row);
    }
}

static CliOrderSums put_sections(PgDocument *document, const PgLinkOrder *order,
                                 const GPtrArray *runs, const CliRelinked *relinked)
{
    PgLayout *layouts[PG_AREA_COUNT];
    for (PgArea area = 0; area < PG_AREA_COUNT; area++)
        layouts[area] = pg_layout_predict(order, area);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(Row));
    for (guint i = 0; i < runs->len; i++)
        add_rows(rows, order, layouts, runs->pdata[i], relinked ? relinked->runs->pdata[i] : NULL,
                 relinked ? relinked->pieces : NULL);
    for (PgArea area = 0; area < PG_AREA_COUNT; area++)
        pg_layout_free(layouts[area]);

    PG_PUT_TABLE (document, .key = "sections") {
        for (guint i = 0; i < rows->len; i++) {
            const Row *row = &g_array_index(rows, Row, i);
            pg_put_row(document);
            pg_put(document, "source", runs->len > 1 ? "Recording" : NULL, pg_text(row->source));
            pg_put(document, "section", "Section", pg_text(pg_area_name(row->area)));
            pg_put(document, "used_bytes", "Used", row->used);
            pg_put(document, "pages_before", "Pages before", row->before);
            pg_put(document, "pages_predicted", "Predicted", row->predicted);
            pg_put(document, "pages_measured", "Measured", row->measured);
        }
    }
    CliOrderSums sums = {0};
    for (guint i = 0; i < rows->len; i++) {
        const Row *row = &g_array_index(rows, Row, i);
        gboolean is_code = row->area == PG_AREA_TEXT;
        *(is_code ? &sums.code_before : &sums.data_before) += row->before.number;
        sums.code_predicted += is_code ? row->predicted.number : 0;
        sums.code_measured += is_code ? row->measured.number : 0;
    }
    return sums;
}

static void compare_endings(PgDocument *document, const GPtrArray *runs, const GPtrArray *repeats)
{
    for (guint i = 0; i < runs->len; i++) {
        const CliOrderRun *run = runs->pdata[i];
        g_autofree char *before = cli_order_run_ending(run);
        g_autofree char *after = cli_order_run_ending(repeats->pdata[i]);
        if (strcmp(before, after) != 0)
            cli_order_remark(
                document, "other-ending",
                "The command of %s ended differently: %s before, %s now. Check the new "
                "binary before you trust its figures.",
                pg_source_name(run->reading.source), before, after);
    }
}

static void remark_on_gaps(PgDocument *document, const GPtrArray *runs, const char *consequence)
{
    for (guint i = 0; i < runs->len; i++) {
        g_auto(PgGaps) gaps = cli_reading_gaps(&((const CliOrderRun *)runs->pdata[i])->reading);
        if (pg_gaps_gravest(&gaps))
            cli_order_remark(document, "incomplete-run", "%s. %s", pg_gaps_gravest(&gaps),
                             consequence);
    }
}

static void remark_on_renamed(PgDocument *document, const PgLinkOrder *order,
                              const CliRecipe *recipe)
{
    if (order->linker != PG_LINKER_LLD || !order->renamed_count)
        return;
    cli_order_remark(
        document, "renamed-functions",
        "%u of these functions have a suffix from LTO or rustc that edits change. %s%s%s",
        order->renamed_count,
        recipe->companion_path ? "The script " : "Give -o a regular file, to get a script that",
        recipe->companion_path ?: "",
        " finds them under any suffix; keep it with the order, and link with both.");
}

static void put_what_was_written(PgDocument *document, const PgLinkOrder *order,
                                 const CliRecipe *recipe)
{
    uint64_t variable_count = 0;
    for (PgArea area = PG_AREA_TEXT + 1; area < PG_AREA_COUNT; area++)
        variable_count += order->wanted[area]->len;
    PgValue functions = pg_count(order->wanted[PG_AREA_TEXT]->len);
    pg_put(document, "binary", NULL, pg_text(order->pieces->identity->path));
    pg_put(document, "linker", NULL, pg_text(pg_linker_name(order->linker)));
    pg_put(document, "output", NULL, pg_text(recipe->path));
    pg_put(document, "companion", NULL, pg_text(recipe->companion_path));
    pg_put(document, "functions", NULL, functions);
    pg_put(document, "function_bytes", NULL, pg_size(order->function_bytes));
    pg_put(document, "likely_functions", NULL, pg_count(order->likely->len));
    pg_put(document, "variables", NULL, pg_count(variable_count));
    pg_put_line(document,
                PG_PHRASE("Wrote {}: {} functions ({}){}{}\n",
                          pg_text(g_str_equal(recipe->path, "-") ? "the order" : recipe->path),
                          functions, pg_size(order->function_bytes),
                          pg_if(variable_count,
                                PG_PHRASE(" and {}", pg_count_of(variable_count, "variable"))),
                          pg_if(order->likely->len, PG_PHRASE(", then {} likely functions",
                                                              pg_count(order->likely->len)))));
}

static void put_step(PgDocument *document, const char *key, const char *title, GStrv words,
                     const char *rest)
{
    pg_put(document, key, NULL, pg_command(words, 0));
    if (words)
        pg_put_line(document,
                    PG_PHRASE("{}\n  {}{}", pg_text(title), pg_command(words, 0), pg_text(rest)));
}

void cli_order_report(PgDocument *document, const PgLinkOrder *order, const CliRecipe *recipe,
                      const GPtrArray *runs, const CliRelinked *relinked)
{
    const char *binary = order->pieces->identity->path;
    g_autofree char *ordered = g_strconcat(binary, ".ordered", NULL);
    g_auto(GStrv) bolt =
        recipe->after ? cli_words_with(recipe->after, binary, "-o", ordered, NULL) : NULL;
    pg_put_object(document, NULL);
    put_what_was_written(document, order, recipe);
    CliOrderSums sums = put_sections(document, order, runs, relinked);
    pg_put_line(document, pg_text(""));
    put_step(document, "prelink_command",
             "Join the objects and static libraries, in order:", recipe->before,
             " -o ordered.o OBJECT... ARCHIVE...");
    put_step(document, "link_flags",
             recipe->before ? "Link ordered.o in their place, with:" : "Link with:", recipe->flags,
             "");
    put_step(document, "bolt_command", "Then run:", bolt, "");
    pg_put(document, "ordered_binary", NULL, pg_text(relinked ? relinked->path : NULL));
    if (relinked)
        pg_put_paragraph(document, PG_PHRASE("The new binary is {}. The original is unchanged.",
                                             pg_text(relinked->path)));

    pg_put_list(document, "notes");
    remark_on_gaps(
        document, runs,
        "The order leaves out what that recording missed, and its figures may be too low.");
    if (relinked) {
        remark_on_gaps(document, relinked->runs, "The measured pages may therefore be too few.");
        compare_endings(document, runs, relinked->runs);
    }
    remark_on_renamed(document, order, recipe);
    cli_order_advise(document, order, &sums);
    pg_put_end(document);
    pg_put_end(document);
}
