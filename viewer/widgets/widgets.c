#include "viewer/widgets/widgets.h"

#include <math.h>
#include <string.h>

void widget_set_name(GtkWidget *widget, const char *name)
{
    atk_object_set_name(gtk_widget_get_accessible(widget), name);
}

GtkWidget *widget_with_class(GtkWidget *widget, const char *style_class)
{
    gtk_style_context_add_class(gtk_widget_get_style_context(widget), style_class);
    return widget;
}

void widget_set_class(GtkWidget *widget, const char *style_class, gboolean has_it)
{
    if (has_it)
        widget_with_class(widget, style_class);
    else
        gtk_style_context_remove_class(gtk_widget_get_style_context(widget), style_class);
}

GtkWidget *box_add(GtkWidget *box, GtkWidget *child, gboolean expand)
{
    gtk_box_pack_start(GTK_BOX(box), child, expand, TRUE, 0);
    return child;
}

GtkWidget *column_new(void)
{
    return gtk_box_new(GTK_ORIENTATION_VERTICAL, 0);
}

GtkWidget *form_new(void)
{
    return gtk_box_new(GTK_ORIENTATION_VERTICAL, 8);
}

void form_add_section(GtkWidget *form, const char *heading, const char *hint)
{
    box_add(form, widget_with_class(label_new(heading, "heading"), "section"), FALSE);
    if (hint)
        box_add(form, label_new(hint, "dim-label"), FALSE);
}

GtkWidget *form_add_row(GtkWidget *form)
{
    return box_add(form, gtk_box_new(GTK_ORIENTATION_HORIZONTAL, 8), FALSE);
}

GtkWidget *scroller_new(void)
{
    return g_object_new(GTK_TYPE_SCROLLED_WINDOW, "overlay-scrolling", FALSE, "hscrollbar-policy",
                        GTK_POLICY_NEVER, NULL);
}

GtkWidget *bar_new(void)
{
    return widget_with_class(gtk_box_new(GTK_ORIENTATION_HORIZONTAL, 8), "bar");
}

GtkWidget *label_new(const char *text, const char *style_class)
{
    GtkWidget *label = g_object_new(GTK_TYPE_LABEL, "label", text, "xalign", 0.0, "ellipsize",
                                    PANGO_ELLIPSIZE_END, NULL);
    return style_class ? widget_with_class(label, style_class) : label;
}

GtkWidget *paragraph_new(const char *text, const char *style_class)
{
    GtkWidget *label = g_object_new(GTK_TYPE_LABEL, "label", text, "xalign", 0.0, "wrap", TRUE,
                                    "wrap-mode", PANGO_WRAP_WORD_CHAR, "max-width-chars", 10, NULL);
    return style_class ? widget_with_class(label, style_class) : label;
}

void label_take_text(GtkWidget *label, char *text)
{
    if (strcmp(gtk_label_get_text(GTK_LABEL(label)), text ? text : "") != 0)
        gtk_label_set_text(GTK_LABEL(label), text);
    g_free(text);
}

void label_show_text(GtkWidget *label, char *text)
{
    gtk_widget_set_visible(label, text && *text);
    label_take_text(label, text);
}

GtkWidget *text_button_new(const char *label, GCallback clicked, void *data)
{
    GtkWidget *button = g_object_new(GTK_TYPE_BUTTON, "label", label, "focus-on-click", FALSE,
                                     "valign", GTK_ALIGN_CENTER, NULL);
    g_signal_connect_swapped(button, "clicked", clicked, data);
    return button;
}

GtkWidget *icon_button_new(const char *icon, const char *name, GCallback clicked, void *data)
{
    GtkWidget *button = gtk_button_new_from_icon_name(icon, GTK_ICON_SIZE_MENU);
    gtk_widget_set_tooltip_text(button, name);
    gtk_widget_set_focus_on_click(button, FALSE);
    gtk_widget_set_valign(button, GTK_ALIGN_CENTER);
    widget_set_name(button, name);
    g_signal_connect_swapped(button, "clicked", clicked, data);
    return button;
}

GtkWidget *choices_new(void)
{
    return widget_with_class(g_object_new(GTK_TYPE_BOX, "valign", GTK_ALIGN_CENTER, NULL),
                             "linked");
}

GtkWidget *choices_add(GtkWidget *choices, const char *label)
{
    g_autoptr(GList) others = gtk_container_get_children(GTK_CONTAINER(choices));
    return box_add(choices,
                   g_object_new(GTK_TYPE_RADIO_BUTTON, "label", label, "draw-indicator", FALSE,
                                "focus-on-click", FALSE, "group", others ? others->data : NULL,
                                NULL),
                   FALSE);
}

GtkWidget *search_entry_new(GCallback changed, void *data)
{
    GtkWidget *entry =
        g_object_new(GTK_TYPE_SEARCH_ENTRY, "placeholder-text", "Search", "width-chars", 16, NULL);
    widget_set_name(entry, "Search");
    g_signal_connect_swapped(entry, "search-changed", changed, data);
    return entry;
}

GtkWidget *drawing_area_new(const char *name)
{
    GtkWidget *area = g_object_new(GTK_TYPE_DRAWING_AREA, "can-focus", TRUE, NULL);
    gtk_widget_add_events(area, GDK_BUTTON_PRESS_MASK | GDK_BUTTON_RELEASE_MASK |
                                    GDK_POINTER_MOTION_MASK | GDK_SCROLL_MASK |
                                    GDK_SMOOTH_SCROLL_MASK | GDK_KEY_PRESS_MASK);
    widget_set_name(area, name);
    return area;
}

GtkWidget *widget_hidden(GtkWidget *widget)
{
    gtk_widget_show_all(widget);
    gtk_widget_hide(widget);
    gtk_widget_set_no_show_all(widget, TRUE);
    return widget;
}

void cell_set_heat(GtkCellRenderer *cell, double share)
{
    double alpha = share > 0 ? 0.06 + 0.44 * sqrt(MIN(share, 1)) : 0;
    g_object_set(cell, "cell-background-rgba", &(GdkRGBA){0.96, 0.5, 0.05, alpha}, NULL);
}

void legend_append(GString *markup, Colour colour, const char *meaning)
{
    g_autofree char *escaped = g_markup_escape_text(meaning, -1);
    g_autoptr(GString) unbroken = g_string_new(escaped);
    g_string_replace(unbroken, " ", "\u00a0", 0);
    g_string_replace(unbroken, "-", "-\u2060", 0);
    g_string_append_printf(markup, "<span foreground='#%06x'>■</span>\u00a0%s   ", colour,
                           unbroken->str);
}

GtkWidget *legend_new(void)
{
    return widget_with_class(
        g_object_new(GTK_TYPE_LABEL, "xalign", 0.0, "wrap", TRUE, "use-markup", TRUE, NULL),
        "legend");
}

void legend_set(GtkWidget *legend, const GString *markup)
{
    if (strcmp(gtk_label_get_label(GTK_LABEL(legend)), markup->str) != 0)
        gtk_label_set_markup(GTK_LABEL(legend), markup->str);
}

double scroll_steps(const GdkEventScroll *event)
{
    return event->direction == GDK_SCROLL_SMOOTH
               ? event->delta_y
               : (event->direction == GDK_SCROLL_DOWN) - (event->direction == GDK_SCROLL_UP);
}

int zoom_of_key(const GdkEventKey *event)
{
    guint key = event->keyval;
    return (key == GDK_KEY_plus || key == GDK_KEY_equal || key == GDK_KEY_KP_Add) -
           (key == GDK_KEY_minus || key == GDK_KEY_KP_Subtract);
}
