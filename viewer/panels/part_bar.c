/* Says which part of a long run is held, and leads to the others. A short run has no such bar. */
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
    gboolean is_long = session_model(session) && pg_model_shows_dates(session->run->head);
    gtk_widget_set_visible(bar->widget, has_earlier || has_later || is_long);
    gtk_widget_set_sensitive(bar->earlier, has_earlier);
    gtk_widget_set_sensitive(bar->later, has_later);
    if (!has_earlier && !has_later && !is_long)
        return;
    const Run *run = session->run;
    g_autofree char *origin = text_date(session, run->origin_ns);
    g_autofree char *from = text_date(session, run->start_ns);
    g_autofree char *end = text_date(session, run->head->time_ns);
    g_autofree char *until = has_later ? g_strconcat("to ", end, NULL) : g_strdup("on");
    g_autofree char *reason = is_long ? g_strdup_printf("The run began at %s.", origin)
                                      : g_strdup("The run is held in parts.");
    label_take_text(bar->words, has_earlier || has_later
                                    ? g_strdup_printf("%s Every tab shows the part from %s %s.",
                                                      reason, from, until)
                                    : g_steal_pointer(&reason));
}

static void on_go_to(GtkEntry *entry, Session *session)
{
    g_autofree char *when = g_strstrip(g_strdup(gtk_entry_get_text(entry)));
    if (*when)
        parts_go_to(session, when);
    /* The keys that move in time work only while no entry has the focus. */
    gtk_window_set_focus(GTK_WINDOW(gtk_widget_get_toplevel(GTK_WIDGET(entry))), NULL);
}

static void add_entry(const PartBar *bar)
{
    GtkWidget *label = box_add(bar->widget, gtk_label_new_with_mnemonic("_Go to"), FALSE);
    GtkWidget *entry = g_object_new(
        GTK_TYPE_ENTRY, "placeholder-text", "03:00, -1h, 3d", "width-chars", 16, "tooltip-text",
        "A time of day, a date and a time, a time from the run’s end or start, or a mark", NULL);
    widget_set_name(box_add(bar->widget, entry, FALSE), "Go to time");
    gtk_label_set_mnemonic_widget(GTK_LABEL(label), entry);
    g_signal_connect(entry, "activate", G_CALLBACK(on_go_to), bar->session);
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
    add_entry(bar);
    bar->earlier = add_button(bar, "Earlier part", parts_go_earlier);
    bar->later = add_button(bar, "Later part", parts_go_later);
    gtk_widget_show_all(bar->widget);
    gtk_widget_hide(bar->widget);
    session_watch(session, CHANGE_SLOW, on_change, bar);
    return widget_hidden(bar->widget);
}
