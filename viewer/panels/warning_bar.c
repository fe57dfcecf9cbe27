/* Says what is wrong with the run: a lost connection, damage, losses. It is hidden while all is
 * well. */
#include "lib/base/printable.h"
#include "lib/model/gaps.h"
#include "lib/recording/facts.h"
#include "viewer/data/parts.h"
#include "viewer/panels/panels.h"
#include "viewer/widgets/widgets.h"

typedef struct {
    Session *session;
    GtkWidget *label;
} WarningBar;

static void add_line(GString *text, const char *sentence)
{
    g_autofree char *printable = sentence ? pg_printable(sentence) : NULL;
    if (printable)
        g_string_append_printf(text, "%s⚠ %s", text->len ? "\n" : "", printable);
}

static void on_change(void *data, Change changes G_GNUC_UNUSED)
{
    const WarningBar *bar = data;
    const Run *run = bar->session->run;
    GString *text = g_string_new(NULL);
    if (run) {
        g_autofree char *losses = run->head ? pg_model_describe_losses(run->head) : NULL;
        g_autofree char *storms = run->head ? pg_model_describe_storms(run->head) : NULL;
        g_autofree char *problem = history_problem(run->history);
        add_line(text, run->message);
        add_line(text, parts_problem(bar->session));
        add_line(text, run->damage);
        add_line(text, losses);
        add_line(text, storms);
        add_line(text, problem);
        if ((run->head && run->head->is_overdrawn) || (run->cursor && run->cursor->is_overdrawn))
            add_line(text, "the maps lack some pages that processes share, which pass the limit of "
                           "memory; to allow more, set PAGEIN_MEMORY_LIMIT to a number of MiB");
        if (run->head && pg_run_holds(run->head->header, PG_FACT(DESCRIPTIONS)))
            add_line(text, "a text file has cycles, not times; a billion are shown as a second");
        if (run->checkpoint->len && !run->has_earlier)
            add_line(
                text,
                "the run's earlier events are no longer stored; it is shown from a checkpoint on");
    }
    gtk_widget_set_visible(bar->label, text->len > 0);
    label_take_text(bar->label, g_string_free(text, FALSE));
}

GtkWidget *warning_bar_new(Session *session)
{
    WarningBar *bar = g_new0(WarningBar, 1);
    bar->session = session;
    bar->label = g_object_new(GTK_TYPE_LABEL, "xalign", 0.0, "wrap", TRUE, "wrap-mode",
                              PANGO_WRAP_WORD_CHAR, "lines", 3, "ellipsize", PANGO_ELLIPSIZE_END,
                              "selectable", TRUE, "can-focus", FALSE, NULL);
    atk_object_set_description(gtk_widget_get_accessible(bar->label), "Warnings");
    session_watch(session, CHANGE_SLOW, on_change, bar);
    return widget_hidden(widget_with_class(bar->label, "warnings"));
}
