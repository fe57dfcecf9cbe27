/* Says which part of a long run is held, and leads to the others. It is hidden for a whole run. */
#include "viewer/data/parts.h"
#include "viewer/data/text.h"
#include "viewer/panels/panels.h"
#include "viewer/widgets/widgets.h"

typedef struct {
    Session *session;
    GtkWidget *widget;
    GtkWidget *words;
    GtkWidget *earlier;
    GtkWidget *later;
} PartBar;

static void on_change(void *data, Change changes G_GNUC_UNUSED)
{
    const PartBar *bar = data;
    const Session *session = bar->session;
    gboolean has_earlier = session_model(session) && parts_has_earlier(session);
    gboolean has_later = session_model(session) && parts_has_later(session);
    gtk_widget_set_visible(bar->widget, has_earlier || has_later);
    gtk_widget_set_sensitive(bar->earlier, has_earlier);
    gtk_widget_set_sensitive(bar->later, has_later);
    if (!has_earlier && !has_later)
        return;
    g_autofree char *from = text_time(session, session->run->start_ns);
    g_autofree char *end = text_time(session, session->run->head->time_ns);
    g_autofree char *until = has_later ? g_strconcat("to ", end, NULL) : g_strdup("on");
    label_take_text(bar->words,
                    g_strdup_printf("The run is longer than --history holds. Every tab shows the "
                                    "part from %s %s.",
                                    from, until));
}

static GtkWidget *add_button(const PartBar *bar, const char *name, void (*go)(Session *))
{
    GtkWidget *button = box_add(bar->widget, gtk_button_new_with_label(name), FALSE);
    gtk_widget_set_focus_on_click(button, FALSE);
    g_signal_connect_swapped(button, "clicked", G_CALLBACK(go), bar->session);
    return button;
}

GtkWidget *part_bar_new(Session *session)
{
    PartBar *bar = g_new0(PartBar, 1);
    bar->session = session;
    bar->widget = widget_with_class(bar_new(), "transport");
    bar->words = box_add(bar->widget, label_new(NULL, NULL), TRUE);
    bar->earlier = add_button(bar, "Earlier part", parts_go_earlier);
    bar->later = add_button(bar, "Later part", parts_go_later);
    gtk_widget_show_all(bar->widget);
    gtk_widget_hide(bar->widget);
    session_watch(session, CHANGE_SLOW, on_change, bar);
    return widget_hidden(bar->widget);
}
