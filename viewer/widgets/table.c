#include "viewer/widgets/table.h"

#include "viewer/widgets/widgets.h"

/* To add or remove more rows than this, the GtkListStore is taken out of the view. */
#define BULK_ROWS 200
#define CELL_PADDING 10
#define NUMBER_KEY "pagein-column"

struct Table {
    Session *session;
    Rows rows;
    GtkWidget *widget;
    GtkTreeView *tree;
    GtkListStore *store; /* Its rows are empty, and only give the view its length. */
    guint count;
    gboolean is_changing;
};

static guint row_of(GtkTreeModel *model, GtkTreeIter *iter)
{
    g_autoptr(GtkTreePath) path = gtk_tree_model_get_path(model, iter);
    return gtk_tree_path_get_indices(path)[0];
}

static guint number_of(GtkTreeViewColumn *column)
{
    return GPOINTER_TO_UINT(g_object_get_data(G_OBJECT(column), NUMBER_KEY));
}

static void fill_text(GtkTreeViewColumn *column, GtkCellRenderer *cell, GtkTreeModel *model,
                      GtkTreeIter *iter, void *data)
{
    Table *table = data;
    SESSION_LOCK(table->session);
    guint row = row_of(model, iter);
    g_autofree char *text =
        row < table->count ? table->rows.text(table->rows.data, row, number_of(column)) : NULL;
    g_object_set(cell, "text", text, NULL);
    if (table->rows.heat && row < table->count)
        cell_set_heat(cell, table->rows.heat(table->rows.data, row));
}

static void fill_chip(GtkTreeViewColumn *column G_GNUC_UNUSED, GtkCellRenderer *cell,
                      GtkTreeModel *model, GtkTreeIter *iter, void *data)
{
    Table *table = data;
    SESSION_LOCK(table->session);
    guint row = row_of(model, iter);
    if (row >= table->count)
        return;
    g_autofree char *markup =
        g_strdup_printf("<span foreground='#%06x'>■</span>",
                        table->rows.colour(table->rows.data, row, palette_of(table->widget)));
    g_object_set(cell, "markup", markup, NULL);
}

guint table_marked_row(const Table *table)
{
    GtkTreeModel *model;
    GtkTreeIter iter;
    return gtk_tree_selection_get_selected(gtk_tree_view_get_selection(table->tree), &model, &iter)
               ? row_of(model, &iter)
               : G_MAXUINT;
}

static void on_selection(Table *table)
{
    SESSION_LOCK(table->session);
    if (!table->is_changing && table->rows.chosen && table_marked_row(table) < table->count)
        table->rows.chosen(table->rows.data, table_marked_row(table));
}

static void on_activation(Table *table)
{
    SESSION_LOCK(table->session);
    if (table->rows.activated && table_marked_row(table) < table->count)
        table->rows.activated(table->rows.data, table_marked_row(table));
}

static void on_title(GtkTreeViewColumn *column, Table *table)
{
    SESSION_LOCK(table->session);
    table->rows.sort(table->rows.data, number_of(column));
}

static gboolean on_key(GtkWidget *widget, GdkEventKey *event, Table *table)
{
    SESSION_LOCK(table->session);
    guint row = table_marked_row(table);
    if (event->keyval != GDK_KEY_c || !(event->state & GDK_CONTROL_MASK) || row >= table->count)
        return FALSE;
    g_autoptr(GString) line = g_string_new(NULL);
    for (guint i = 0; i < gtk_tree_view_get_n_columns(table->tree); i++) {
        g_autofree char *text = table->rows.text(table->rows.data, row, i);
        if (gtk_tree_view_column_get_visible(gtk_tree_view_get_column(table->tree, (int)i)))
            g_string_append_printf(line, "%s%s", i ? "\t" : "", text ? text : "");
    }
    gtk_clipboard_set_text(gtk_widget_get_clipboard(widget, GDK_SELECTION_CLIPBOARD), line->str,
                           -1);
    return TRUE;
}

static void add_column(Table *table, const Column *wanted, guint number)
{
    gboolean is_number = (wanted->flags & COLUMN_NUMBER) != 0;
    GtkTreeViewColumn *column = g_object_new(
        GTK_TYPE_TREE_VIEW_COLUMN, "title", wanted->title, "sizing", GTK_TREE_VIEW_COLUMN_FIXED,
        "fixed-width", wanted->width, "expand", (wanted->flags & COLUMN_WIDE) != 0, "resizable",
        TRUE, "alignment", is_number ? 1.0 : 0.0, "clickable", table->rows.sort != NULL, NULL);
    g_object_set_data(G_OBJECT(column), NUMBER_KEY, GUINT_TO_POINTER(number));
    if (table->rows.sort)
        g_signal_connect(column, "clicked", G_CALLBACK(on_title), table);
    if (wanted->flags & COLUMN_CHIP) {
        GtkCellRenderer *chip = g_object_new(GTK_TYPE_CELL_RENDERER_TEXT, "ypad", 0, NULL);
        gtk_tree_view_column_pack_start(column, chip, FALSE);
        gtk_tree_view_column_set_cell_data_func(column, chip, fill_chip, table, NULL);
    }
    GtkCellRenderer *cell = g_object_new(
        GTK_TYPE_CELL_RENDERER_TEXT, "xalign", is_number ? 1.0 : 0.0, "ypad", 1, "ellipsize",
        wanted->flags & COLUMN_PATH ? PANGO_ELLIPSIZE_START : PANGO_ELLIPSIZE_END, NULL);
    if (wanted->flags & COLUMN_CODE)
        g_object_set(cell, "family", "monospace", NULL);
    gtk_tree_view_column_pack_start(column, cell, TRUE);
    gtk_tree_view_column_set_cell_data_func(column, cell, fill_text, table, NULL);
    gtk_tree_view_append_column(table->tree, column);
}

Table *table_new(Session *session, const char *name, const Column *columns, const Rows *rows)
{
    Table *table = g_new0(Table, 1);
    table->session = session;
    table->rows = *rows;
    table->store = gtk_list_store_new(1, G_TYPE_BOOLEAN);
    table->tree =
        g_object_new(GTK_TYPE_TREE_VIEW, "model", table->store, "enable-search", FALSE, NULL);
    for (guint i = 0; columns[i].title; i++)
        add_column(table, &columns[i], i);
    gtk_tree_view_set_fixed_height_mode(table->tree, TRUE);
    widget_set_name(GTK_WIDGET(table->tree), name);
    g_signal_connect_swapped(gtk_tree_view_get_selection(table->tree), "changed",
                             G_CALLBACK(on_selection), table);
    g_signal_connect_swapped(table->tree, "row-activated", G_CALLBACK(on_activation), table);
    g_signal_connect(table->tree, "key-press-event", G_CALLBACK(on_key), table);
    table->widget = g_object_new(GTK_TYPE_SCROLLED_WINDOW, "overlay-scrolling", FALSE, NULL);
    gtk_container_add(GTK_CONTAINER(table->widget), GTK_WIDGET(table->tree));
    return table;
}

GtkWidget *table_widget(const Table *table)
{
    return table->widget;
}

/* A screen reader keeps what it has read of a row until it hears of a change. */
static void announce_visible_rows(Table *table)
{
    GtkTreeModel *model = GTK_TREE_MODEL(table->store);
    g_autoptr(GtkTreePath) path = NULL;
    g_autoptr(GtkTreePath) last = NULL;
    if (!gtk_tree_view_get_visible_range(table->tree, &path, &last))
        return;
    for (GtkTreeIter iter;
         gtk_tree_path_compare(path, last) <= 0 && gtk_tree_model_get_iter(model, &iter, path);
         gtk_tree_path_next(path))
        gtk_tree_model_row_changed(model, path, &iter);
}

void table_set_count(Table *table, guint count)
{
    GtkTreeModel *model = GTK_TREE_MODEL(table->store);
    guint present = table->count;
    table->count = count;
    table->is_changing = TRUE;
    gboolean in_bulk = MAX(count, present) - MIN(count, present) > BULK_ROWS;
    if (in_bulk)
        gtk_tree_view_set_model(table->tree, NULL);
    GtkTreeIter iter;
    for (; present < count; present++)
        gtk_list_store_append(table->store, &iter);
    if (gtk_tree_model_iter_nth_child(model, &iter, NULL, (int)count))
        while (gtk_list_store_remove(table->store, &iter))
            continue;
    if (in_bulk)
        gtk_tree_view_set_model(table->tree, model);
    announce_visible_rows(table);
    table->is_changing = FALSE;
    gtk_widget_queue_draw(GTK_WIDGET(table->tree));
}

void table_mark(Table *table, guint row)
{
    GtkTreeSelection *selection = gtk_tree_view_get_selection(table->tree);
    GtkTreeIter iter;
    table->is_changing = TRUE;
    if (row < table->count &&
        gtk_tree_model_iter_nth_child(GTK_TREE_MODEL(table->store), &iter, NULL, (int)row))
        gtk_tree_selection_select_iter(selection, &iter);
    else
        gtk_tree_selection_unselect_all(selection);
    table->is_changing = FALSE;
}

void table_set_title(Table *table, guint column, const char *title)
{
    GtkTreeViewColumn *shown = gtk_tree_view_get_column(table->tree, (int)column);
    gtk_tree_view_column_set_visible(shown, title != NULL);
    if (title && g_strcmp0(title, gtk_tree_view_column_get_title(shown)) != 0)
        gtk_tree_view_column_set_title(shown, title);
}

void table_make_room(Table *table, guint column, const char *text)
{
    GtkTreeViewColumn *shown = gtk_tree_view_get_column(table->tree, (int)column);
    g_autoptr(PangoLayout) layout = gtk_widget_create_pango_layout(GTK_WIDGET(table->tree), text);
    int width;
    pango_layout_get_pixel_size(layout, &width, NULL);
    if (width + CELL_PADDING > gtk_tree_view_column_get_fixed_width(shown))
        gtk_tree_view_column_set_fixed_width(shown, width + CELL_PADDING);
}

gboolean table_shows_end(const Table *table)
{
    g_autoptr(GtkTreePath) last = NULL;
    return !gtk_tree_view_get_visible_range(table->tree, NULL, &last) ||
           (guint)gtk_tree_path_get_indices(last)[0] + 2 >= table->count;
}

void table_show_row(Table *table, guint row)
{
    if (row >= table->count)
        return;
    g_autoptr(GtkTreePath) path = gtk_tree_path_new_from_indices((int)row, -1);
    gtk_tree_view_scroll_to_cell(table->tree, path, NULL, FALSE, 0, 0);
}

void table_go_to_row(Table *table, guint row)
{
    if (row >= table->count)
        return;
    g_autoptr(GtkTreePath) path = gtk_tree_path_new_from_indices((int)row, -1);
    /* Left to itself, GTK may keep the cursor in a column that has been hidden. */
    int last = (int)gtk_tree_view_get_n_columns(table->tree) - 1;
    gtk_tree_view_set_cursor(table->tree, path, gtk_tree_view_get_column(table->tree, last), FALSE);
    gtk_tree_view_scroll_to_cell(table->tree, path, NULL, TRUE, 0.4f, 0);
    gtk_widget_grab_focus(GTK_WIDGET(table->tree));
    table_mark(table, G_MAXUINT);
}
