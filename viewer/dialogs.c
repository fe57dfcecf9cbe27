#include "viewer/dialogs.h"

#include "lib/base/printable.h"
#include "viewer/screenshot.h"

static GtkFileChooser *new_chooser(GtkWidget *widget, const char *title,
                                   GtkFileChooserAction action)
{
    return GTK_FILE_CHOOSER(gtk_file_chooser_native_new(
        title, GTK_WINDOW(gtk_widget_get_toplevel(widget)), action, NULL, NULL));
}

/* Runs the chooser and frees it. Returns a new path, or NULL if the user chose nothing. */
static char *ask(GtkFileChooser *chooser)
{
    int answer = gtk_native_dialog_run(GTK_NATIVE_DIALOG(chooser));
    char *path = answer == GTK_RESPONSE_ACCEPT ? gtk_file_chooser_get_filename(chooser) : NULL;
    g_object_unref(chooser);
    return path;
}

static void add_filter(GtkFileChooser *chooser, const char *name, const char *const *patterns)
{
    GtkFileFilter *filter = gtk_file_filter_new();
    gtk_file_filter_set_name(filter, name);
    for (; *patterns; patterns++)
        gtk_file_filter_add_pattern(filter, *patterns);
    gtk_file_chooser_add_filter(chooser, filter);
}

char *dialog_choose_file(GtkWidget *widget, const char *title)
{
    return ask(new_chooser(widget, title, GTK_FILE_CHOOSER_ACTION_OPEN));
}

char *dialog_choose_recording(GtkWidget *widget, const char *title)
{
    GtkFileChooser *chooser = new_chooser(widget, title, GTK_FILE_CHOOSER_ACTION_OPEN);
    add_filter(chooser, "Recordings", (const char *[]){"*.pagein", "pagein.*", NULL});
    add_filter(chooser, "All files", (const char *[]){"*", NULL});
    return ask(chooser);
}

void dialog_open_file(GtkWidget *widget, Session *session)
{
    g_autofree char *path = dialog_choose_recording(widget, "Open a recording");
    if (path)
        session_open(session, path);
}

void dialog_save_picture(GtkWidget *widget)
{
    GtkWidget *window = gtk_widget_get_toplevel(widget);
    /* The picture is taken first, since a live run moves on while the user looks for a name. */
    g_autoptr(GBytes) picture = screenshot_take(window);
    GtkFileChooser *chooser = new_chooser(widget, "Save a picture", GTK_FILE_CHOOSER_ACTION_SAVE);
    gtk_file_chooser_set_current_name(chooser, "pagein.png");
    gtk_file_chooser_set_do_overwrite_confirmation(chooser, TRUE);
    g_autofree char *path = ask(chooser);
    g_autoptr(GError) error = NULL;
    if (!path || screenshot_save(picture, path, &error))
        return;
    g_autofree char *message = pg_printable(error->message);
    GtkWidget *dialog = gtk_message_dialog_new(GTK_WINDOW(window), GTK_DIALOG_MODAL,
                                               GTK_MESSAGE_ERROR, GTK_BUTTONS_CLOSE, "%s", message);
    gtk_dialog_run(GTK_DIALOG(dialog));
    gtk_widget_destroy(dialog);
}
