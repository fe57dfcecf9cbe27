#include "viewer/data/sheets.h"

static GPtrArray *last_rows(const Sheets *sheets)
{
    return g_array_index(sheets->tables, Sheet, sheets->tables->len - 1).rows;
}

static void put(PgDocument *document, const char *key G_GNUC_UNUSED, const char *title,
                const PgValue *value)
{
    const Sheets *sheets = (Sheets *)document;
    if (title && sheets->is_in_table)
        g_ptr_array_add(last_rows(sheets)->pdata[last_rows(sheets)->len - 1],
                        pg_value_text(*value));
}

static void open_part(PgDocument *document G_GNUC_UNUSED, const char *key G_GNUC_UNUSED,
                      gboolean is_list G_GNUC_UNUSED)
{
}

static void close_part(PgDocument *document G_GNUC_UNUSED)
{
}

static void begin_row(PgDocument *document)
{
    const Sheets *sheets = (Sheets *)document;
    if (sheets->is_in_table)
        g_ptr_array_add(last_rows(sheets), g_ptr_array_new_with_free_func(g_free));
}

static gboolean pass(PgDocument *document, const PgTableStyle *style, guint pass_count)
{
    Sheets *sheets = (Sheets *)document;
    sheets->is_in_table = pass_count == 0;
    if (!sheets->is_in_table)
        return FALSE;
    Sheet sheet = {pg_value_text(style->title),
                   g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref)};
    g_array_append_val(sheets->tables, sheet);
    return TRUE;
}

static void put_prose(PgDocument *document, PgProse kind G_GNUC_UNUSED, const PgValue *value)
{
    GString *prose = ((Sheets *)document)->prose;
    g_string_append(prose, prose->len ? "\n" : "");
    pg_value_append(prose, value, FALSE);
}

static void clear_sheet(void *sheet)
{
    g_free(((Sheet *)sheet)->title);
    g_ptr_array_unref(((Sheet *)sheet)->rows);
}

static void free_sheets(PgDocument *document)
{
    Sheets *sheets = (Sheets *)document;
    g_array_unref(sheets->tables);
    g_string_free(sheets->prose, TRUE);
    g_free(sheets);
}

Sheets *sheets_new(void)
{
    static const PgDrawer drawer = {.put = put,
                                    .open = open_part,
                                    .row = begin_row,
                                    .close = close_part,
                                    .pass = pass,
                                    .free = free_sheets,
                                    .prose = put_prose};
    Sheets *sheets = g_new(Sheets, 1);
    *sheets = (Sheets){.document = {.drawer = &drawer, .is_for_people = TRUE},
                       .tables = g_array_new(FALSE, FALSE, sizeof(Sheet)),
                       .prose = g_string_new(NULL)};
    g_array_set_clear_func(sheets->tables, clear_sheet);
    return sheets;
}
