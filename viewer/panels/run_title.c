/* The title of the open run: its command above, and its source below. */
#include "lib/base/printable.h"
#include "lib/net/address.h"
#include "lib/recording/bytes.h"
#include "viewer/panels/panels.h"
#include "viewer/widgets/widgets.h"

typedef struct {
    Session *session;
    GtkWidget *command;
    GtkWidget *source;
} RunTitle;

static void on_change(void *data, Change changes G_GNUC_UNUSED)
{
    const RunTitle *title = data;
    const Run *run = title->session->run;
    const PgModel *model = session_model(title->session);
    const char *name = !run ? "" : run->name ? run->name : run->source;
    g_autofree char *base = pg_is_url(name) ? g_strdup(name) : g_path_get_basename(name);
    g_autofree char *source = pg_printable(base);
    g_auto(GStrv) words =
        model ? pg_bytes_dup_all(model->header->command, model->header->n_command) : NULL;
    label_take_text(title->command, words && *words
                                        ? pg_printable_command((const char *const *)words)
                                        : g_strdup("pagein"));
    g_autofree char *window_title =
        run ? g_strconcat(source, " – pagein", NULL) : g_strdup("pagein");
    gtk_window_set_title(GTK_WINDOW(gtk_widget_get_toplevel(title->command)), window_title);
    label_take_text(title->source, run ? g_steal_pointer(&source) : NULL);
}

GtkWidget *run_title_new(Session *session)
{
    RunTitle *title = g_new0(RunTitle, 1);
    GtkWidget *widget = column_new();
    gtk_widget_set_valign(widget, GTK_ALIGN_CENTER);
    *title = (RunTitle){session, box_add(widget, label_new(NULL, "heading"), FALSE), NULL};
    title->source = box_add(widget, label_new(NULL, "dim-label"), FALSE);
    session_watch(session, CHANGE_RUN, on_change, title);
    return widget;
}
