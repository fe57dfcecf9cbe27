#include "viewer/tabs/memory/owner_list.h"

#include <string.h>

#include "lib/base/compare.h"
#include "viewer/widgets/table.h"
#include "viewer/widgets/widgets.h"

#define STACK_WIDTH 230

enum {
    SHARE,
    RESIDENT,
    OWNER,
    COLD,
    FREED,
    PINNED,
    COPIED,
    HOW,
    PROCESS
};

static const Column columns[] = {
    {"Share", 50, COLUMN_NUMBER},
    {"Resident", 72, COLUMN_NUMBER},
    {"Owner", 200, COLUMN_WIDE},
    {"Cold", 72, COLUMN_NUMBER},
    {"Freed", 72, COLUMN_NUMBER},
    {"Pinned", 72, COLUMN_NUMBER},
    {"Copied", 72, COLUMN_NUMBER},
    {"How", 68, 0},
    {"Process", 84, 0},
    {NULL, 0, 0},
};

static const PgAmount amounts[] = {[RESIDENT] = PG_AMOUNT_RESIDENT,
                                   [COLD] = PG_AMOUNT_COLD,
                                   [FREED] = PG_AMOUNT_FREED,
                                   [PINNED] = PG_AMOUNT_PINNED,
                                   [COPIED] = PG_AMOUNT_COPIED};

struct OwnerList {
    void (*chosen)(void *data, gboolean is_activated);
    void *data;
    GtkWidget *widget;
    Table *table;
    GtkWidget *name;
    GtkWidget *figures;
    GtkWidget *stack;

    const MemoryReport *report;
    GPtrArray *rows; /* These are the OwnerRow that match the search, in the chosen order. */
    guint order;
    char *chosen_key; /* This finds the user's choice again in the next report. It may be NULL. */
    const OwnerRow *shown;
};

static gboolean is_figure(guint column)
{
    return column != OWNER && column < HOW;
}

static PgAmount amount_of(const OwnerList *list, guint column)
{
    return column == SHARE ? list->report->question.amount : amounts[column];
}

static char *text_of(void *data, guint index, guint column)
{
    const OwnerList *list = data;
    const OwnerRow *row = list->rows->pdata[index];
    if (column == OWNER)
        return g_strconcat(row->name, row->callers ? " ← " : NULL, row->callers, NULL);
    if (!is_figure(column))
        return g_strdup(column == HOW ? pg_owner_kind_words(row->kind) : row->program);
    PgAmount amount = amount_of(list, column);
    return pg_value_text(column == SHARE ? pg_share(row->bytes[amount], list->report->bytes[amount])
                                         : pg_quiet(pg_size(row->bytes[amount])));
}

static int compare_rows(const void *left, const void *right, void *data)
{
    const OwnerList *list = data;
    const OwnerRow *a = *(OwnerRow *const *)left;
    const OwnerRow *b = *(OwnerRow *const *)right;
    if (is_figure(list->order))
        return PG_COMPARE(b->bytes[amount_of(list, list->order)],
                          a->bytes[amount_of(list, list->order)]);
    return list->order == HOW       ? PG_COMPARE(a->kind, b->kind)
           : list->order == PROCESS ? strcmp(a->program, b->program)
                                    : strcmp(a->name, b->name);
}

static char *key_of(const OwnerRow *row)
{
    return g_strdup_printf("%d\n%s\n%s", (int)row->kind, row->program, row->name);
}

static char *describe_figures(const OwnerRow *row)
{
    const uint64_t *bytes = row->bytes;
    return pg_value_text(PG_PHRASE(
        "{} resident{}{}{}{}", pg_size(bytes[PG_AMOUNT_RESIDENT]),
        pg_if(bytes[PG_AMOUNT_SHARED], PG_PHRASE(", {} shared", pg_size(bytes[PG_AMOUNT_SHARED]))),
        pg_if(bytes[PG_AMOUNT_SWAPPED],
              PG_PHRASE(", {} in swap", pg_size(bytes[PG_AMOUNT_SWAPPED]))),
        pg_if(bytes[PG_AMOUNT_PINNED],
              PG_PHRASE("\n{} live on the pinned pages", pg_size(bytes[PG_AMOUNT_SURVIVING]))),
        pg_if(row->stack_count > 1 && *row->stack,
              PG_PHRASE("\nThe largest of {} stacks:", pg_count(row->stack_count)))));
}

static void show_owner(OwnerList *list, const OwnerRow *row)
{
    list->shown = row;
    label_take_text(list->name, row ? g_strdup(row->name) : NULL);
    label_take_text(list->figures, row ? describe_figures(row) : NULL);
    label_take_text(list->stack, row ? g_strdup(row->stack) : NULL);
}

/* Until the user chooses an owner, the first one's stack is shown. */
static void arrange(OwnerList *list)
{
    g_ptr_array_sort_with_data(list->rows, compare_rows, list);
    table_set_count(list->table, list->rows->len);
    guint marked = 0;
    for (guint i = 0; list->chosen_key && !marked && i < list->rows->len; i++) {
        g_autofree char *key = key_of(list->rows->pdata[i]);
        marked = g_str_equal(key, list->chosen_key) ? i : 0;
    }
    table_mark(list->table, marked);
    show_owner(list, list->rows->len ? list->rows->pdata[marked] : NULL);
}

void owner_list_set(OwnerList *list, const MemoryReport *report, const char *search)
{
    list->report = report;
    g_ptr_array_set_size(list->rows, 0);
    for (guint i = 0; report && i < report->owners->len; i++) {
        OwnerRow *row = &g_array_index(report->owners, OwnerRow, i);
        if (strcasestr(row->name, search) || strcasestr(row->stack, search) ||
            strcasestr(row->program, search))
            g_ptr_array_add(list->rows, row);
    }
    arrange(list);
    if (!report)
        return;
    for (guint column = COLD; column <= COPIED; column++) {
        PgAmount amount = amounts[column];
        gboolean is_shown = report->matters[amount] || amount == report->question.amount;
        table_set_title(list->table, column, is_shown ? columns[column].title : NULL);
    }
    table_set_title(list->table, PROCESS, report->has_programs ? columns[PROCESS].title : NULL);
}

const OwnerRow *owner_list_shown(const OwnerList *list)
{
    return list->shown;
}

static void on_chosen(void *data, guint index)
{
    OwnerList *list = data;
    show_owner(list, list->rows->pdata[index]);
    g_free(list->chosen_key);
    list->chosen_key = key_of(list->shown);
    list->chosen(list->data, FALSE);
}

static void on_activated(void *data, guint index G_GNUC_UNUSED)
{
    const OwnerList *list = data;
    list->chosen(list->data, TRUE);
}

static void on_sort(void *data, guint column)
{
    ((OwnerList *)data)->order = column;
    arrange(data);
}

static GtkWidget *make_stack_panel(OwnerList *list)
{
    GtkWidget *column = g_object_new(GTK_TYPE_BOX, "orientation", GTK_ORIENTATION_VERTICAL,
                                     "spacing", 3, "margin", 8, NULL);
    list->name = box_add(column, paragraph_new(NULL, "heading"), FALSE);
    list->figures = box_add(column, paragraph_new(NULL, "dim-label"), FALSE);
    list->stack = box_add(column, paragraph_new(NULL, NULL), FALSE);
    g_object_set(list->stack, "selectable", TRUE, "can-focus", FALSE, NULL);
    GtkWidget *panel = scroller_new();
    gtk_widget_set_size_request(panel, STACK_WIDTH, -1);
    gtk_container_add(GTK_CONTAINER(panel), column);
    return panel;
}

OwnerList *owner_list_new(Session *session, void (*chosen)(void *data, gboolean is_activated),
                          void *data)
{
    OwnerList *list = g_new(OwnerList, 1);
    *list = (OwnerList){.chosen = chosen,
                        .data = data,
                        .widget = gtk_paned_new(GTK_ORIENTATION_HORIZONTAL),
                        .rows = g_ptr_array_new()};
    list->table = table_new(session, "Owners", columns,
                            &(Rows){.text = text_of,
                                    .chosen = on_chosen,
                                    .activated = on_activated,
                                    .sort = on_sort,
                                    .data = list});
    gtk_paned_pack1(GTK_PANED(list->widget), table_widget(list->table), TRUE, FALSE);
    gtk_paned_pack2(GTK_PANED(list->widget), make_stack_panel(list), FALSE, FALSE);
    return list;
}

GtkWidget *owner_list_widget(const OwnerList *list)
{
    return list->widget;
}
