#include "viewer/tabs/absence.h"

#include "lib/base/printable.h"
#include "lib/recording/facts.h"
#include "viewer/data/sources.h"
#include "viewer/widgets/widgets.h"

typedef struct {
    Session *session;
    GtkWidget *notice;
    char *(*explain)(const Session *session, void *data); /* It may be NULL. */
    void *data;
} Cover;

char *absence_explain(const Session *session)
{
    const PgModel *model = session_model(session);
    if (model && pg_run_holds(model->header, PG_FACT(FUNCTION_STARTS)))
        return g_strdup("This run has only the functions that ran: see the Layout tab.\n"
                        "To record pages, leave out --functions:\n\n"
                        "pagein record -o FILE -- COMMAND");
    if (model && !pg_run_holds(model->header, PG_FACTS_OF_PAGES))
        return g_strdup("This run has only the files that were used: see the Files tab.\n"
                        "To record pages too, leave out --files.");
    if (model || !session->run)
        return NULL;
    if (session->run->state == RUN_RECONNECTING)
        return g_strdup("Waiting for the collector.");
    g_autofree char *host = source_host(session->run->source);
    g_autofree char *shown = host ? pg_printable(host) : NULL;
    return shown ? g_strdup_printf("Waiting for a run. Start one with\n\n"
                                   "pagein record --host %s -- COMMAND",
                                   shown)
                 : g_strdup("Opening…");
}

char *absence_explain_counting(const Session *session, void *unused G_GNUC_UNUSED)
{
    const PgModel *model = session_model(session);
    return model && pg_run_is_counted(model->header)
               ? g_strdup("This is a light run, so it has no single pages.\n"
                          "To record them, leave out --light.")
               : NULL;
}

GtkWidget *absence_notice_new(GtkWidget *overlay)
{
    GtkWidget *notice = g_object_new(GTK_TYPE_LABEL, "justify", GTK_JUSTIFY_CENTER, "selectable",
                                     TRUE, "can-focus", FALSE, "wrap", TRUE, NULL);
    gtk_overlay_add_overlay(GTK_OVERLAY(overlay),
                            widget_with_class(widget_hidden(notice), "notice"));
    return notice;
}

static void on_change(void *data, Change changes G_GNUC_UNUSED)
{
    const Cover *cover = data;
    char *reason = cover->explain ? cover->explain(cover->session, cover->data) : NULL;
    reason = reason ?: absence_explain(cover->session);
    gtk_widget_set_visible(cover->notice, reason != NULL);
    label_take_text(cover->notice, reason);
}

GtkWidget *absence_cover(Session *session, GtkWidget *view)
{
    return absence_cover_also(session, view, NULL, NULL);
}

GtkWidget *absence_cover_also(Session *session, GtkWidget *view,
                              char *(*explain)(const Session *session, void *data), void *data)
{
    GtkWidget *overlay = gtk_overlay_new();
    gtk_container_add(GTK_CONTAINER(overlay), view);
    Cover *cover = g_new0(Cover, 1);
    *cover = (Cover){session, absence_notice_new(overlay), explain, data};
    session_watch(session, CHANGE_SLOW, on_change, cover);
    return overlay;
}
