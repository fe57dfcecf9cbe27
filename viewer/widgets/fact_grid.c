#include "viewer/widgets/fact_grid.h"

#include "viewer/widgets/widgets.h"

GtkWidget *fact_grid_new(void)
{
    return widget_with_class(
        g_object_new(GTK_TYPE_GRID, "column-spacing", 10, "row-spacing", 3, NULL), "facts");
}

static void add_row(GtkGrid *grid, int row)
{
    GtkWidget *name = g_object_new(GTK_TYPE_LABEL, "xalign", 1.0, "yalign", 0.0, NULL);
    GtkWidget *value = g_object_new(GTK_TYPE_LABEL, "xalign", 0.0, "yalign", 0.0, "selectable",
                                    TRUE, "wrap", TRUE, "wrap-mode", PANGO_WRAP_WORD_CHAR, "lines",
                                    3, "ellipsize", PANGO_ELLIPSIZE_MIDDLE, "hexpand", TRUE,
                                    "max-width-chars", 10, "can-focus", FALSE, NULL);
    PangoAttrList *attributes = pango_attr_list_new();
    pango_attr_list_insert(attributes, pango_attr_insert_hyphens_new(FALSE));
    gtk_label_set_attributes(GTK_LABEL(value), attributes);
    pango_attr_list_unref(attributes);
    gtk_label_set_mnemonic_widget(GTK_LABEL(name), value);
    gtk_grid_attach(grid, widget_hidden(widget_with_class(name, "dim-label")), 0, row, 1, 1);
    gtk_grid_attach(grid, widget_hidden(value), 1, row, 1, 1);
}

void fact_grid_take(GtkWidget *grid, int row, const char *name, char *value)
{
    if (!gtk_grid_get_child_at(GTK_GRID(grid), 0, row))
        add_row(GTK_GRID(grid), row);
    GtkWidget *name_label = gtk_grid_get_child_at(GTK_GRID(grid), 0, row);
    GtkWidget *value_label = gtk_grid_get_child_at(GTK_GRID(grid), 1, row);
    gtk_widget_set_visible(name_label, value && *value);
    gtk_widget_set_visible(value_label, value && *value);
    label_take_text(name_label, g_strdup(name));
    label_take_text(value_label, value);
}
