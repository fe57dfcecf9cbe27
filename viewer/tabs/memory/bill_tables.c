#include "viewer/tabs/memory/bill_tables.h"

#include <string.h>

#include "viewer/widgets/table.h"
#include "viewer/widgets/widgets.h"

enum {
    PARTS,
    FILES,
    SIDE_COUNT
};

static const struct {
    const char *name;
    Column columns[5];
} layouts[SIDE_COUNT] = {
    {"Parts of the bill",
     {{"Charged", 76, COLUMN_NUMBER}, {"Share", 54, COLUMN_NUMBER}, {"For", 150, COLUMN_WIDE}}},
    {"Files on the bill",
     {{"Charged", 76, COLUMN_NUMBER},
      {"Mapped", 76, COLUMN_NUMBER},
      {"As", 104, 0},
      {"File", 100, COLUMN_WIDE | COLUMN_PATH}}},
};

typedef struct {
    GtkWidget *title;
    Table *table;
    GPtrArray *rows; /* These are borrowed from a Sheet. */
} Side;

struct BillTables {
    GtkWidget *widget;
    GtkWidget *remarks;
    Side sides[SIDE_COUNT];
};

static char *text_of(void *data, guint row, guint column)
{
    const GPtrArray *cells = ((Side *)data)->rows->pdata[row];
    return column < cells->len ? g_strdup(cells->pdata[column]) : NULL;
}

void bill_tables_set(BillTables *tables, const Sheets *bill, const char *search)
{
    for (guint i = 0; i < SIDE_COUNT; i++) {
        Side *side = &tables->sides[i];
        const Sheet *sheet =
            bill && i < bill->tables->len ? &g_array_index(bill->tables, Sheet, i) : NULL;
        g_ptr_array_set_size(side->rows, 0);
        for (guint row = 0; sheet && row < sheet->rows->len; row++) {
            GPtrArray *cells = sheet->rows->pdata[row];
            if (i == PARTS || strcasestr(cells->pdata[cells->len - 1], search))
                g_ptr_array_add(side->rows, cells);
        }
        table_set_count(side->table, side->rows->len);
        label_take_text(side->title, sheet ? g_strdup(sheet->title) : NULL);
    }
    label_show_text(tables->remarks, bill ? g_strdup(bill->prose->str) : NULL);
}

BillTables *bill_tables_new(Session *session)
{
    BillTables *tables = g_new0(BillTables, 1);
    tables->widget = column_new();
    GtkWidget *row = box_add(
        tables->widget, g_object_new(GTK_TYPE_BOX, "homogeneous", TRUE, "spacing", 8, NULL), TRUE);
    for (guint i = 0; i < SIDE_COUNT; i++) {
        Side *side = &tables->sides[i];
        GtkWidget *column = box_add(row, column_new(), TRUE);
        side->title = box_add(box_add(column, bar_new(), FALSE), label_new(NULL, "heading"), TRUE);
        side->rows = g_ptr_array_new();
        side->table = table_new(session, layouts[i].name, layouts[i].columns,
                                &(Rows){.text = text_of, .data = side});
        box_add(column, table_widget(side->table), TRUE);
    }
    tables->remarks = widget_with_class(paragraph_new(NULL, "dim-label"), "bar");
    box_add(tables->widget, widget_hidden(tables->remarks), FALSE);
    return tables;
}

GtkWidget *bill_tables_widget(const BillTables *tables)
{
    return tables->widget;
}
