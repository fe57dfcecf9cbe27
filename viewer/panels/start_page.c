/* What the window shows while nothing is open: ways to record, a collector, a file, recent ones. */
#include <string.h>

#include "lib/base/printable.h"
#include "viewer/data/sources.h"
#include "viewer/dialogs.h"
#include "viewer/panels/panels.h"
#include "viewer/widgets/widgets.h"

#define COLUMN_WIDTH 470
#define COLUMN_GAP 48

typedef struct {
    Session *session;
    GtkWidget *host;
    GtkWidget *key;
    GtkWidget *insecure;
    GtkWidget *error;
    GtkWidget *recent_box;
    GtkWidget *recent_list;
    GArray *recents;
} StartPage;

static void show_error(const StartPage *page, const char *message)
{
    label_show_text(page->error, message ? pg_printable(message) : NULL);
}

static void open_source(const StartPage *page, const char *source, const char *key_file)
{
    RunOptions *options = &page->session->options;
    options->key_file = g_intern_string(key_file);
    options->insecure = gtk_toggle_button_get_active(GTK_TOGGLE_BUTTON(page->insecure));
    session_open(page->session, source);
}

static void connect_to_host(const StartPage *page)
{
    g_autofree char *typed = g_strstrip(g_strdup(gtk_entry_get_text(GTK_ENTRY(page->host))));
    g_autoptr(GError) error = NULL;
    g_autofree char *source = source_of_argument(*typed ? typed : "localhost", &error);
    g_autofree char *key_file = gtk_file_chooser_get_filename(GTK_FILE_CHOOSER(page->key));
    if (source)
        open_source(page, source, key_file);
    else
        show_error(page, error->message);
}

static void on_recent(GtkListBox *list G_GNUC_UNUSED, GtkListBoxRow *row, const StartPage *page)
{
    const Recent *recent = &g_array_index(page->recents, Recent, gtk_list_box_row_get_index(row));
    g_autofree char *source = g_strdup(recent->source);
    open_source(page, source, recent->key_file);
}

static GtkWidget *make_recent_row(const Recent *recent)
{
    g_autofree char *host = source_host(recent->source);
    g_autofree char *name = pg_printable(host ? host : recent->source);
    GtkWidget *row = widget_with_class(bar_new(), "tall");
    box_add(row,
            gtk_image_new_from_icon_name(
                host ? "network-server-symbolic" : "text-x-generic-symbolic", GTK_ICON_SIZE_MENU),
            FALSE);
    GtkWidget *label = box_add(row, label_new(name, NULL), TRUE);
    g_object_set(label, "ellipsize", PANGO_ELLIPSIZE_START, "max-width-chars", 10, NULL);
    gtk_widget_show_all(row);
    return row;
}

static void list_recents(StartPage *page)
{
    g_autoptr(GList) rows = gtk_container_get_children(GTK_CONTAINER(page->recent_list));
    for (const GList *row = rows; row; row = row->next)
        gtk_widget_destroy(row->data);
    g_clear_pointer(&page->recents, g_array_unref);
    page->recents = recents_load();
    for (guint i = 0; i < page->recents->len; i++)
        gtk_container_add(GTK_CONTAINER(page->recent_list),
                          make_recent_row(&g_array_index(page->recents, Recent, i)));
    gtk_widget_set_visible(page->recent_box, page->recents->len > 0);
}

static void on_change(void *data, Change changes)
{
    const StartPage *page = data;
    const Session *session = page->session;
    const Run *run = session->run;
    show_error(page, run && run->error && !run->head ? run->error->message : NULL);
    /* A run that a script opens for --screenshot does not go into the recent list. */
    if (changes & CHANGE_RUN && session_model(session) && session->options.patient)
        recents_add(run->source, session->options.key_file);
}

static void choose_file(StartPage *page)
{
    dialog_open_file(page->host, page->session);
}

static void forget_key(StartPage *page)
{
    gtk_file_chooser_unselect_all(GTK_FILE_CHOOSER(page->key));
}

static void add_collector_form(StartPage *page, GtkWidget *column)
{
    form_add_section(column, "Watch a collector", "HOST[:PORT], or nothing for this machine");
    GtkWidget *row = form_add_row(column);
    page->host = box_add(row, gtk_entry_new(), TRUE);
    widget_set_name(page->host, "Collector");
    GtkWidget *button = box_add(
        row, widget_with_class(gtk_button_new_with_label("Connect"), "suggested-action"), FALSE);
    g_signal_connect_swapped(page->host, "activate", G_CALLBACK(connect_to_host), page);
    g_signal_connect_swapped(button, "clicked", G_CALLBACK(connect_to_host), page);

    row = form_add_row(column);
    box_add(row, gtk_label_new("Key, if not the usual"), FALSE);
    page->key = box_add(row,
                        gtk_file_chooser_button_new("Choose the collector’s read key",
                                                    GTK_FILE_CHOOSER_ACTION_OPEN),
                        TRUE);
    gtk_file_chooser_set_show_hidden(GTK_FILE_CHOOSER(page->key), TRUE);
    widget_set_name(page->key, "Key");
    if (page->session->options.key_file) {
        g_autofree char *path = g_canonicalize_filename(page->session->options.key_file, NULL);
        gtk_file_chooser_set_filename(GTK_FILE_CHOOSER(page->key), path);
    }
    box_add(
        row,
        icon_button_new("edit-clear-symbolic", "Use the usual key", G_CALLBACK(forget_key), page),
        FALSE);
    page->insecure = box_add(row, gtk_check_button_new_with_label("Insecure, no key"), FALSE);
    gtk_toggle_button_set_active(GTK_TOGGLE_BUTTON(page->insecure),
                                 page->session->options.insecure);
}

static void add_file_form(StartPage *page, GtkWidget *column)
{
    form_add_section(column, "Open a recording", NULL);
    GtkWidget *row = form_add_row(column);
    box_add(row, label_new("Choose a file, or drop one on this window", "dim-label"), TRUE);
    box_add(row, text_button_new("Open…", G_CALLBACK(choose_file), page), FALSE);

    page->recent_box = box_add(column, form_new(), FALSE);
    form_add_section(page->recent_box, "Recent", NULL);
    page->recent_list =
        box_add(page->recent_box, widget_with_class(gtk_list_box_new(), "frame"), FALSE);
    gtk_list_box_set_selection_mode(GTK_LIST_BOX(page->recent_list), GTK_SELECTION_NONE);
    widget_set_name(page->recent_list, "Recent");
    g_signal_connect(page->recent_list, "row-activated", G_CALLBACK(on_recent), page);
}

/*
 * Builds the page when it is first shown, since a file chooser is slow to make and most starts of
 * the viewer never need it.
 */
static void on_shown(GtkWidget *whole, StartPage *page)
{
    if (!page->host) {
        GtkWidget *columns =
            g_object_new(GTK_TYPE_BOX, "spacing", COLUMN_GAP, "homogeneous", TRUE, NULL);
        box_add(whole, columns, FALSE);
        box_add(columns, record_form_new(page->session), TRUE);
        GtkWidget *column = box_add(columns, form_new(), TRUE);
        gtk_widget_set_size_request(column, COLUMN_WIDTH, -1);
        add_collector_form(page, column);
        add_file_form(page, column);
        gtk_widget_show_all(whole);
    }
    list_recents(page);
    gtk_widget_grab_focus(page->host);
}

GtkWidget *start_page_new(Session *session)
{
    StartPage *page = g_new0(StartPage, 1);
    page->session = session;
    GtkWidget *column =
        g_object_new(GTK_TYPE_BOX, "orientation", GTK_ORIENTATION_VERTICAL, "spacing", 8, "halign",
                     GTK_ALIGN_CENTER, "valign", GTK_ALIGN_CENTER, "margin", 16, NULL);
    box_add(column, label_new("pagein", "banner"), FALSE);
    box_add(
        column,
        label_new("See which pages a program or a machine uses, when, and because of which code.",
                  "dim-label"),
        FALSE);
    page->error = box_add(column, widget_hidden(paragraph_new(NULL, "warnings")), FALSE);
    g_signal_connect_after(column, "map", G_CALLBACK(on_shown), page);
    session_watch(session, CHANGE_SLOW, on_change, page);
    GtkWidget *scroller = gtk_scrolled_window_new(NULL, NULL);
    gtk_container_add(GTK_CONTAINER(scroller), column);
    return scroller;
}
