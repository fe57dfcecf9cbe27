/* Whether the run is loading, live, cut off or complete, with a way to stop a long load. */
#include "viewer/data/text.h"
#include "viewer/panels/panels.h"
#include "viewer/widgets/widgets.h"

typedef struct {
    Session *session;
    GtkWidget *light;
    GtkWidget *words;
    GtkWidget *progress;
    GtkWidget *stop;
} StateView;

static void on_change(void *data, Change changes G_GNUC_UNUSED)
{
    static const struct {
        const char *words;
        Tone tone;
    } states[] = {
        [RUN_OPENING] = {"Waiting", TONE_DIM},
        [RUN_LOADING] = {"Loading", TONE_ACCENT},
        [RUN_LIVE] = {"Live", TONE_GOOD},
        [RUN_RECONNECTING] = {"Reconnecting", TONE_LOSS},
        [RUN_INTERRUPTED] = {"Interrupted", TONE_LOSS},
        [RUN_COMPLETE] = {"Complete", TONE_DIM},
        [RUN_STOPPED] = {"Stopped early", TONE_SWAP_IN},
        [RUN_FULL] = {"One part", TONE_DIM},
        [RUN_FAILED] = {"Failed", TONE_LOSS},
    };
    const StateView *view = data;
    const Session *session = view->session;
    if (!session->run)
        return;
    RunState state = session->run->state;
    gboolean is_damaged = state == RUN_COMPLETE && session->run->damage;
    g_autoptr(GString) light = g_string_new(NULL);
    g_string_printf(light, "<span foreground='#%06x'>●</span>",
                    palette_of(view->light)->tones[is_damaged ? TONE_LOSS : states[state].tone]);
    legend_set(view->light, light);
    label_take_text(view->words,
                    g_strconcat(is_damaged ? "Incomplete" : states[state].words,
                                state == RUN_LIVE && !session->following ? ", looking back" : "",
                                NULL));
    gtk_widget_set_visible(view->progress, state == RUN_LOADING);
    gtk_widget_set_visible(view->stop, state == RUN_LOADING);
    gtk_progress_bar_set_fraction(GTK_PROGRESS_BAR(view->progress), session->run->progress);
}

static void stop(Session *session)
{
    run_stop(session->run);
}

GtkWidget *run_state_new(Session *session)
{
    StateView *view = g_new0(StateView, 1);
    view->session = session;
    GtkWidget *widget = gtk_box_new(GTK_ORIENTATION_HORIZONTAL, 6);
    view->light = box_add(widget, gtk_label_new(NULL), FALSE);
    view->words = box_add(widget, gtk_label_new(NULL), FALSE);
    atk_object_set_description(gtk_widget_get_accessible(view->words), "State of the run");
    view->progress = box_add(widget, widget_hidden(gtk_progress_bar_new()), FALSE);
    gtk_widget_set_valign(view->progress, GTK_ALIGN_CENTER);
    widget_set_name(view->progress, "Loaded");
    view->stop = box_add(widget,
                         widget_hidden(icon_button_new("process-stop-symbolic", "Stop loading",
                                                       G_CALLBACK(stop), session)),
                         FALSE);
    session_watch(session, CHANGE_SLOW, on_change, view);
    return widget;
}
