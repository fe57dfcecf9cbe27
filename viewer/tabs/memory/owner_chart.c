#include "viewer/tabs/memory/owner_chart.h"

#include <math.h>

#include "viewer/data/playhead.h"
#include "viewer/data/session.h"
#include "viewer/tabs/levels_picture.h"
#include "viewer/widgets/widgets.h"

#define FLAG_TOP 19

struct OwnerChart {
    Session *session;
    const MemoryReport *report;
    GtkWidget *drawing;
    GtkWidget *legend;
    TimeDrag drag;
};

/* Fills in `picture`, or returns FALSE if there is no report. */
static gboolean picture_of(const OwnerChart *chart, LevelsPicture *picture)
{
    const Session *session = chart->session;
    if (!chart->report || !session_model(session))
        return FALSE;
    *picture = levels_picture_of(session, NULL, chart->report->timeline, chart->drawing);
    picture->peak_bytes = chart->report->peak.resident_bytes;
    if (session->until_ns) {
        picture->axis.start_ns = session->from_ns;
        picture->axis.end_ns = session->until_ns;
        picture->hides_range = TRUE;
    }
    return TRUE;
}

/* The session's moment need not be at the peak that the tab shows, since it may follow the run. */
static void draw_peak(const OwnerChart *chart, const LevelsPicture *picture, const Canvas *canvas)
{
    const PgInstant *peak = &chart->report->peak;
    if (!peak->resident_bytes || peak->time_ns == playhead_time_ns(chart->session))
        return;
    double x = round(time_axis_x(&picture->axis, peak->time_ns));
    for (int y = FLAG_TOP; y < canvas->height - 3; y += 6)
        canvas_box(canvas, canvas->palette->tones[TONE_TEXT], x, y, 1, 3);
}

static gboolean on_draw(GtkWidget *widget, cairo_t *cr, OwnerChart *chart)
{
    SESSION_LOCK(chart->session);
    g_auto(Canvas) canvas = canvas_begin(widget, cr);
    LevelsPicture picture;
    if (picture_of(chart, &picture)) {
        levels_picture_draw(&picture, &canvas);
        draw_peak(chart, &picture, &canvas);
        time_drag_draw(&chart->drag, &picture.axis, &canvas);
    }
    canvas_focus(&canvas, widget);
    return TRUE;
}

static gboolean on_button(GtkWidget *widget, GdkEventButton *event, OwnerChart *chart)
{
    SESSION_LOCK(chart->session);
    LevelsPicture picture;
    if (event->button != GDK_BUTTON_PRIMARY || !picture_of(chart, &picture))
        return FALSE;
    if (time_drag_take_button(&chart->drag, &picture.axis, chart->session, widget, event))
        playhead_go_to_time(chart->session, time_axis_time(&picture.axis, event->x));
    return TRUE;
}

static gboolean on_key(GtkWidget *widget G_GNUC_UNUSED, GdkEventKey *event, OwnerChart *chart)
{
    SESSION_LOCK(chart->session);
    LevelsPicture picture;
    return picture_of(chart, &picture) &&
           time_axis_handle_key(&picture.axis, chart->session, event);
}

static gboolean on_tooltip(GtkWidget *widget G_GNUC_UNUSED, int x, int y, gboolean by_keyboard,
                           GtkTooltip *tooltip, OwnerChart *chart)
{
    SESSION_LOCK(chart->session);
    LevelsPicture picture;
    if (by_keyboard || chart->drag.is_pressed || !picture_of(chart, &picture))
        return FALSE;
    g_autofree char *text = time_axis_describe_milestone(&picture.axis, chart->session, x)
                                ?: levels_picture_describe_point(&picture, x, y);
    gtk_tooltip_set_text(tooltip, text);
    return text != NULL;
}

static void describe(OwnerChart *chart)
{
    SESSION_LOCK(chart->session);
    LevelsPicture picture;
    levels_picture_explain(picture_of(chart, &picture) ? &picture : NULL, chart->drawing,
                           chart->legend);
}

void owner_chart_set(OwnerChart *chart, const MemoryReport *report)
{
    chart->report = report;
    describe(chart);
}

/* While the session follows the run, the chart is drawn again only a few times a second. */
static void on_change(void *data, Change changes)
{
    if (changes != (CHANGE_DATA | CHANGE_TIME | CHANGE_MODEL))
        gtk_widget_queue_draw(((OwnerChart *)data)->drawing);
}

OwnerChart *owner_chart_new(Session *session)
{
    OwnerChart *chart = g_new(OwnerChart, 1);
    *chart = (OwnerChart){.session = session,
                          .drawing = drawing_area_new("Owners over time"),
                          .legend = widget_with_class(legend_new(), "bar")};
    g_object_set(chart->drawing, "width-request", 280, "height-request", 110, "vexpand", TRUE,
                 "has-tooltip", TRUE, NULL);
    time_drag_attach(&chart->drag, chart->drawing);
    g_object_connect(chart->drawing, "signal::draw", on_draw, chart, "signal::button-press-event",
                     on_button, chart, "signal::button-release-event", on_button, chart,
                     "signal::key-press-event", on_key, chart, "signal::query-tooltip", on_tooltip,
                     chart, "swapped-signal::style-updated", describe, chart, NULL);
    session_watch(session, CHANGE_TIME | CHANGE_SLOW, on_change, chart);
    return chart;
}

GtkWidget *owner_chart_widget(const OwnerChart *chart)
{
    return chart->drawing;
}

GtkWidget *owner_chart_legend(const OwnerChart *chart)
{
    return chart->legend;
}
