#include "viewer/tabs/change_tables.h"

#include <string.h>

#include "lib/base/compare.h"
#include "lib/report/value.h"
#include "viewer/widgets/table.h"
#include "viewer/widgets/widgets.h"

#define MAX_COLUMNS 6
#define UNSORTED G_MAXUINT

typedef struct {
    PgValue values[MAX_COLUMNS];
} Cells;

static Cells file_cells(const Difference *difference, guint index)
{
    const PgFileChange *file = &g_array_index(difference->diff->files, PgFileChange, index);
    if (file->change == PG_CHANGE_NONE)
        return (Cells){0};
    PgValue before = pg_size(file->bytes_before);
    PgValue after = pg_size(file->bytes_after);
    return (Cells){{pg_text(file->is_rebuilt ? "rebuilt" : pg_change_name(file->change)),
                    pg_quiet(pg_growth(before, after)), before, after, pg_text(file->path),
                    pg_if(g_strcmp0(file->old_path, file->path) != 0, pg_text(file->old_path))}};
}

static Cells function_cells(const Difference *difference, guint index)
{
    const PgFunctionChange *function =
        &g_array_index(difference->diff->functions, PgFunctionChange, index);
    PgValue before = pg_size(function->memory_pages_before << difference->after->model->page_shift);
    PgValue after = pg_size(function->memory_pages_after << difference->after->model->page_shift);
    return (Cells){{pg_text(pg_change_name(function->change)), pg_quiet(pg_growth(before, after)),
                    pg_quiet(before), pg_quiet(after), pg_text(function->name),
                    pg_text(function->path)}};
}

static Cells page_cells(const Difference *difference, guint index)
{
    const PgPageChange *page = &g_array_index(difference->diff->pages, PgPageChange, index);
    return (Cells){{pg_text(pg_change_name(page->change)), pg_offset(page->offset),
                    pg_text(page->name), pg_text(page->path)}};
}

enum {
    FILES,
    FUNCTIONS,
    PAGES,
    SUBJECT_COUNT
};

/* A row whose first cell is not known has not changed, and is left out. */
static const struct {
    const char *name;
    Cells (*cells)(const Difference *difference, guint index);
    Column columns[MAX_COLUMNS + 1];
} subjects[SUBJECT_COUNT] = {
    [FILES] = {"Changed files",
               file_cells,
               {{"Change", 80, 0},
                {"Growth", 100, COLUMN_NUMBER},
                {"Before", 90, COLUMN_NUMBER},
                {"After", 90, COLUMN_NUMBER},
                {"File", 200, COLUMN_WIDE | COLUMN_PATH},
                {"Was", 280, COLUMN_PATH}}},
    [FUNCTIONS] = {"Changed functions",
                   function_cells,
                   {{"Change", 80, 0},
                    {"Anonymous memory", 140, COLUMN_NUMBER},
                    {"Before", 90, COLUMN_NUMBER},
                    {"After", 90, COLUMN_NUMBER},
                    {"Function", 200, COLUMN_WIDE},
                    {"File", 340, COLUMN_PATH}}},
    [PAGES] = {"Changed pages",
               page_cells,
               {{"Change", 80, 0},
                {"Offset", 100, COLUMN_NUMBER},
                {"First used for", 200, COLUMN_WIDE},
                {"File", 420, COLUMN_PATH}}},
};

typedef struct {
    const ChangeTables *owner;
    guint subject;
    Table *table;
    GtkWidget *tab;
    GArray *indices; /* Each is a guint, which says where a row lies in the diff. */
    guint order;
    gboolean is_reversed;
} List;

struct ChangeTables {
    GtkWidget *widget;
    const Difference *difference;
    char *search;
    List lists[SUBJECT_COUNT];
};

static Cells cells_of(const List *list, guint index)
{
    return subjects[list->subject].cells(list->owner->difference, index);
}

static char *text_of(void *data, guint row, guint column)
{
    const List *list = data;
    return pg_value_text(cells_of(list, g_array_index(list->indices, guint, row)).values[column]);
}

static gboolean matches(const Cells *cells, const char *search)
{
    for (const PgValue *value = cells->values; value < cells->values + MAX_COLUMNS; value++)
        if (value->is_known && value->type == PG_VALUE_TEXT && strcasestr(value->text, search))
            return TRUE;
    return FALSE;
}

static double signed_number(PgValue value)
{
    return value.sign == '-' ? -(double)value.number : (double)value.number;
}

static int compare_rows(const void *left, const void *right, void *data)
{
    const List *list = data;
    PgValue a = cells_of(list, *(const guint *)left).values[list->order];
    PgValue b = cells_of(list, *(const guint *)right).values[list->order];
    int sign = a.type == PG_VALUE_TEXT ? g_strcmp0(a.text, b.text)
                                       : PG_COMPARE(signed_number(b), signed_number(a));
    return list->is_reversed ? -sign : sign;
}

static void fill(List *list)
{
    static const char *const titles[SUBJECT_COUNT] = {"Files", NULL, "Pages of files"};
    const Difference *difference = list->owner->difference;
    g_array_set_size(list->indices, 0);
    if (!difference) {
        table_set_count(list->table, 0);
        return;
    }
    const GArray *changes[SUBJECT_COUNT] = {difference->diff->files, difference->diff->functions,
                                            difference->diff->pages};
    for (guint i = 0; i < changes[list->subject]->len; i++) {
        Cells cells = cells_of(list, i);
        if (matches(&cells, list->owner->search))
            g_array_append_val(list->indices, i);
    }
    if (list->order != UNSORTED)
        g_array_sort_with_data(list->indices, compare_rows, list);
    table_set_count(list->table, list->indices->len);
    const char *title = titles[list->subject] ?: pg_usage_words(difference->after->kind)->functions;
    label_take_text(list->tab, pg_value_text(PG_PHRASE("{}: {}", pg_text(title),
                                                       pg_count_of(list->indices->len, "change"))));
}

static void on_sort(void *data, guint column)
{
    List *list = data;
    list->is_reversed = column == list->order && !list->is_reversed;
    list->order = column;
    fill(list);
}

void change_tables_set(ChangeTables *tables, const Difference *difference)
{
    /* The tables are emptied first, since their rows are indices into the last difference. */
    for (guint i = 0; i < SUBJECT_COUNT; i++)
        table_set_count(tables->lists[i].table, 0);
    tables->difference = difference;
    for (guint i = 0; i < SUBJECT_COUNT; i++)
        fill(&tables->lists[i]);
}

void change_tables_set_search(ChangeTables *tables, const char *text)
{
    g_free(tables->search);
    tables->search = g_strdup(text);
    change_tables_set(tables, tables->difference);
}

ChangeTables *change_tables_new(Session *session)
{
    ChangeTables *tables = g_new(ChangeTables, 1);
    *tables = (ChangeTables){.widget = g_object_new(GTK_TYPE_NOTEBOOK, "show-border", FALSE, NULL),
                             .search = g_strdup("")};
    for (guint i = 0; i < SUBJECT_COUNT; i++) {
        List *list = &tables->lists[i];
        *list = (List){.owner = tables,
                       .subject = i,
                       .tab = gtk_label_new(NULL),
                       .indices = g_array_new(FALSE, FALSE, sizeof(guint)),
                       .order = UNSORTED};
        list->table = table_new(session, subjects[i].name, subjects[i].columns,
                                &(Rows){.text = text_of, .sort = on_sort, .data = list});
        gtk_notebook_append_page(GTK_NOTEBOOK(tables->widget), table_widget(list->table),
                                 list->tab);
    }
    return tables;
}

GtkWidget *change_tables_widget(const ChangeTables *tables)
{
    return tables->widget;
}
