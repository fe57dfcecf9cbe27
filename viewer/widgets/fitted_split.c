#include "viewer/widgets/fitted_split.h"

static gboolean fit(void *data)
{
    FittedSplit *split = data;
    int most = (int)(split->share * gtk_widget_get_allocated_height(split->widget));
    int position = MIN(split->height(split->data), most);
    /* GTK lays the widgets out again for each position, even one that it then has to correct. */
    int least;
    int greatest;
    g_object_get(split->widget, "min-position", &least, "max-position", &greatest, NULL);
    if (!split->is_moved)
        gtk_paned_set_position(GTK_PANED(split->widget), MIN(MAX(position, least), greatest));
    split->fitter = 0;
    return G_SOURCE_REMOVE;
}

/* The divider cannot be moved while GTK lays the tab out, so that waits until it has done so. */
void fitted_split_ask(FittedSplit *split, gboolean is_forced)
{
    split->is_moved &= !is_forced;
    if (!split->fitter)
        split->fitter = g_idle_add_full(G_PRIORITY_HIGH_IDLE, fit, split, NULL);
}

static void on_allocation(FittedSplit *split)
{
    fitted_split_ask(split, FALSE);
}

/* GTK moves the divider too, when a widget needs more room. */
static void on_position(FittedSplit *split)
{
    g_autoptr(GdkEvent) event = gtk_get_current_event();
    split->is_moved |= event && (gtk_get_event_widget(event) == split->widget ||
                                 gtk_widget_is_focus(split->widget));
}

GtkWidget *fitted_split_make(FittedSplit *split, GtkWidget *upper, GtkWidget *lower)
{
    split->widget = gtk_paned_new(GTK_ORIENTATION_VERTICAL);
    gtk_paned_pack1(GTK_PANED(split->widget), upper, FALSE, TRUE);
    gtk_paned_pack2(GTK_PANED(split->widget), lower, TRUE, FALSE);
    gtk_paned_set_position(GTK_PANED(split->widget), 0);
    g_signal_connect_swapped(split->widget, "size-allocate", G_CALLBACK(on_allocation), split);
    g_signal_connect_swapped(split->widget, "notify::position", G_CALLBACK(on_position), split);
    return split->widget;
}
