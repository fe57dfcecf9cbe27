/*
 * Tells of the recording that the window started, and stops it. It is hidden while there is none.
 */
#include "lib/base/printable.h"
#include "viewer/data/recorder.h"
#include "viewer/panels/panels.h"
#include "viewer/widgets/widgets.h"

typedef struct {
    Session *session;
    GtkWidget *widget;
    GtkWidget *title;
    GtkWidget *path;
    GtkWidget *button;
    GtkWidget *messages;
} RecordingBar;

static void on_change(void *data, Change changes G_GNUC_UNUSED)
{
    static const struct {
        const char *words;
        const char *button;
    } states[] = {
        [RECORDING_RUNS] = {"Recording", "Stop recording"},
        [RECORDING_STOPS] = {"Stopping", "Kill it"},
        [RECORDING_SAVED] = {"Recorded", "Dismiss"},
        [RECORDING_FAILED] = {"Could not record", "Dismiss"},
    };
    const RecordingBar *bar = data;
    const Recording *recording = recorder_recording(bar->session);
    gtk_widget_set_visible(bar->widget, recording->state != RECORDING_NONE);
    if (recording->state == RECORDING_NONE)
        return;
    widget_set_class(bar->widget, "trouble",
                     recording->state == RECORDING_FAILED || recording->ending);
    label_take_text(bar->title,
                    g_strjoin(" ", states[recording->state].words, recording->subject, NULL));
    g_autofree char *path = pg_printable(recording->path);
    label_take_text(bar->path,
                    recording->state == RECORDING_FAILED ? NULL : g_strconcat("to ", path, NULL));
    gtk_button_set_label(GTK_BUTTON(bar->button), states[recording->state].button);
    label_show_text(bar->messages, g_strstrip(g_strjoin("\n", recording->messages ?: "",
                                                        recording->ending, NULL)));
}

static void on_button(Session *session)
{
    if (recorder_is_busy(session))
        recorder_stop(session);
    else
        recorder_dismiss(session);
}

GtkWidget *recording_bar_new(Session *session)
{
    RecordingBar *bar = g_new0(RecordingBar, 1);
    bar->session = session;
    bar->widget = widget_with_class(column_new(), "tinted");
    GtkWidget *row = box_add(bar->widget, bar_new(), FALSE);
    bar->title = box_add(row, label_new(NULL, "heading"), FALSE);
    bar->path = box_add(row, label_new(NULL, NULL), TRUE);
    g_object_set(bar->path, "selectable", TRUE, "can-focus", FALSE, "ellipsize",
                 PANGO_ELLIPSIZE_MIDDLE, NULL);
    bar->button =
        box_add(row, text_button_new("Stop recording", G_CALLBACK(on_button), session), FALSE);
    bar->messages = box_add(bar->widget, widget_hidden(paragraph_new(NULL, "bar")), FALSE);
    g_object_set(bar->messages, "selectable", TRUE, "can-focus", FALSE, NULL);
    session_watch(session, CHANGE_RECORDING, on_change, bar);
    return widget_hidden(bar->widget);
}
