#include "lib/report/sheet.h"

#include <string.h>

size_t pg_character_width(const char *text)
{
    gunichar character = g_utf8_get_char(text);
    if (character < 0x80)
        return 1;
    return g_unichar_iszerowidth(character) ? 0 : 1 + !!g_unichar_iswide(character);
}

size_t pg_text_width(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += pg_character_width(text);
    return width;
}

char *pg_text_shorten(const char *text, size_t max_characters)
{
    if ((size_t)g_utf8_strlen(text, -1) <= max_characters)
        return g_strdup(text);
    g_autofree char *start = g_utf8_substring(text, 0, (glong)max_characters - 1);
    return g_strconcat(start, "…", NULL);
}

/*
 * Returns the column of a title, and adds it if it is new. A row may skip columns. A new column
 * goes after the last one that the row has filled.
 */
static PgSheetColumn *find_column(PgSheet *sheet, const char *title)
{
    guint index = sheet->next_column;
    while (title && index < sheet->columns->len &&
           g_strcmp0(pg_sheet_column(sheet, index)->title, title) != 0)
        index++;
    if (index == sheet->columns->len || (!title && pg_sheet_column(sheet, index)->title))
        g_array_insert_val(sheet->columns, index = sheet->next_column,
                           ((PgSheetColumn){.title = title, .text = g_string_new(NULL)}));
    sheet->next_column = index + 1;
    return pg_sheet_column(sheet, index);
}

static void put_cell(PgSheetColumn *column, const PgValue *value)
{
    gboolean is_text = value->type == PG_VALUE_TEXT || value->type == PG_VALUE_COMMAND ||
                       value->type == PG_VALUE_PHRASE;
    gboolean is_real = value->type == PG_VALUE_SHARE || value->type == PG_VALUE_RATIO;
    pg_value_append(column->text, value, FALSE);
    column->is_text |= column->text->len && !value->is_right && is_text;
    column->is_name |= value->is_name || value->type == PG_VALUE_COMMAND;
    column->has_number = value->is_known && !is_text;
    column->number = is_real ? value->real : (double)value->number;
    column->number *= value->sign == '-' ? -1 : 1;
    column->sign = value->sign;
}

void pg_sheet_put(PgDocument *document, const char *key, const char *title, const PgValue *value)
{
    PgSheet *sheet = (PgSheet *)document;
    if (title && sheet->is_in_row &&
        !(key && sheet->omitted && g_strv_contains(sheet->omitted, key)))
        put_cell(find_column(sheet, title), value);
    else if (title && !sheet->columns && value->is_known)
        sheet->drawer->field(sheet, title, value);
}

void pg_sheet_bar(PgDocument *document, const PgValue *value)
{
    PgSheet *sheet = (PgSheet *)document;
    PgSheetColumn *column = sheet->is_in_row ? find_column(sheet, NULL) : NULL;
    if (!column || !value->is_known)
        return;
    if (value->type == PG_VALUE_SHARE) {
        column->number = CLAMP(value->real, 0, 1);
    } else {
        column->largest = MAX(column->largest, value->number);
        column->number = (double)value->number / (double)MAX(column->largest, 1);
    }
    column->widest_bar = MAX(column->widest_bar, column->number);
}

void pg_sheet_open(PgDocument *document, const char *key G_GNUC_UNUSED,
                   gboolean is_list G_GNUC_UNUSED)
{
    ((PgSheet *)document)->depth++;
}

void pg_sheet_close(PgDocument *document)
{
    ((PgSheet *)document)->depth--;
}

static void end_row(PgSheet *sheet)
{
    if (!sheet->is_in_row)
        return;
    if (sheet->is_drawing && !sheet->is_full)
        sheet->drawer->row(sheet);
    sheet->cut_row_count += sheet->is_drawing && sheet->is_full && !sheet->is_subrow;
    for (guint i = 0; i < sheet->columns->len; i++) {
        PgSheetColumn *column = pg_sheet_column(sheet, i);
        size_t width = sheet->is_drawing ? 0 : pg_text_width(column->text->str);
        column->width = MAX(column->width, width);
        g_string_truncate(column->text, 0);
        column->has_number = FALSE;
        column->number = 0;
        column->sign = 0;
    }
    sheet->next_column = 0;
    sheet->is_in_row = FALSE;
}

void pg_sheet_row(PgDocument *document)
{
    PgSheet *sheet = (PgSheet *)document;
    end_row(sheet);
    sheet->is_subrow = sheet->depth > 0;
    document->row_count += sheet->columns && !sheet->is_subrow;
    sheet->is_in_row =
        sheet->columns && (!sheet->max_rows || document->row_count <= sheet->max_rows);
}

static void clear_column(void *column)
{
    g_string_free(((PgSheetColumn *)column)->text, TRUE);
}

/* The first pass measures the columns, and the second draws them. An empty table is not drawn. */
gboolean pg_sheet_pass(PgDocument *document, const PgTableStyle *style, guint pass_count)
{
    PgSheet *sheet = (PgSheet *)document;
    end_row(sheet);
    if (pass_count == 0) {
        sheet->columns = g_array_new(FALSE, FALSE, sizeof(PgSheetColumn));
        g_array_set_clear_func(sheet->columns, clear_column);
    } else if (pass_count == 1 && document->row_count) {
        sheet->drawer->begin_table(sheet, style);
        sheet->is_drawing = TRUE;
    } else {
        if (sheet->is_drawing && sheet->drawer->end_table)
            sheet->drawer->end_table(sheet);
        sheet->is_drawing = FALSE;
        g_clear_pointer(&sheet->columns, g_array_unref);
        return FALSE;
    }
    sheet->omitted = style->omitted;
    sheet->max_rows = style->max_rows;
    sheet->depth = document->row_count = 0;
    return TRUE;
}

gboolean pg_sheet_take_room(PgSheet *sheet, size_t size_bytes)
{
    sheet->is_full |= size_bytes > sheet->room_bytes;
    sheet->room_bytes -= sheet->is_full ? 0 : size_bytes;
    return !sheet->is_full;
}

void pg_sheet_confess_cut(PgSheet *sheet)
{
    if (!sheet->is_full)
        return;
    sheet->is_full = FALSE;
    sheet->room_bytes = SIZE_MAX;
    PgValue cards = pg_nonzero(pg_count_of(sheet->cut_card_count, "more section"));
    PgValue rows = pg_nonzero(pg_count_of(sheet->cut_row_count, "more row"));
    pg_put_prose(
        &sheet->base, PG_PROSE_CAVEAT,
        PG_PHRASE(
            "The report is cut here, so that it can be sent.{} Text and JSON have no such limit.",
            pg_if(cards.is_known || rows.is_known,
                  PG_PHRASE(" It leaves out {}{}{}.", cards,
                            pg_if(cards.is_known && rows.is_known, pg_text(" and ")), rows))));
}

void pg_sheet_unfolded(PgDocument *document, const char *start, const PgValue *value,
                       size_t width G_GNUC_UNUSED)
{
    pg_put_paragraph(document, PG_PHRASE("{}{}", pg_text(start), *value));
}
