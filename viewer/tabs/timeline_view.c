/* The timeline's tab. It shows the chosen range, so a drag both chooses one and zooms into it. */
#include <math.h>

#include "viewer/data/page.h"
#include "viewer/data/playhead.h"
#include "viewer/data/stripes.h"
#include "viewer/data/text.h"
#include "viewer/tabs/absence.h"
#include "viewer/tabs/timeline_picture.h"
#include "viewer/tabs/view.h"
#include "viewer/widgets/widgets.h"

#define NEAR_DOT_PIXELS 6 /* A click on a dot goes to the moment this far after it. */
#define ZOOM_FACTOR 1.5
#define SHORTEST_RANGE_NS 1000

typedef struct {
    Session *session;
    Profile *profile;
    Charter *charter;
    GtkWidget *drawing;
    GtkWidget *title;
    GtkWidget *whole_run;
    GtkWidget *legend;
    TimeDrag drag;
} TimelineView;

/* Fills in `timeline`, or returns FALSE if there is no chart yet. */
static gboolean timeline_of(const TimelineView *view, Timeline *timeline)
{
    const Session *session = view->session;
    const Chart *chart = charter_chart(view->charter);
    if (!chart || !session_model(session))
        return FALSE;
    int width = gtk_widget_get_allocated_width(view->drawing) - TIMELINE_GUTTER - TIMELINE_MARGIN;
    *timeline = (Timeline){session,
                           chart,
                           view->profile->intervals,
                           {chart->start_ns, chart->end_ns, TIMELINE_GUTTER, MAX(width, 1)}};
    return TRUE;
}

static gboolean on_draw(GtkWidget *widget, cairo_t *cr, TimelineView *view)
{
    SESSION_LOCK(view->session);
    g_auto(Canvas) canvas = canvas_begin(widget, cr);
    Timeline timeline;
    if (!timeline_of(view, &timeline))
        return TRUE;
    timeline_draw(&timeline, &canvas);
    time_drag_draw(&view->drag, &timeline.axis, &canvas);
    canvas_focus(&canvas, widget);
    return TRUE;
}

static Place place_at(const TimelineView *view, const Timeline *timeline, double x, double y)
{
    const Dot *dot =
        timeline_dot_at(timeline, gtk_widget_get_allocated_height(view->drawing), x, y);
    return dot && !plot_point_is_read(&dot->point)
               ? (Place){PLACE_PAGE, dot->point.space, dot->point.page_index}
               : (Place){0};
}

static gboolean on_button(GtkWidget *widget, GdkEventButton *event, TimelineView *view)
{
    SESSION_LOCK(view->session);
    Timeline timeline;
    if (event->button != GDK_BUTTON_PRIMARY || !timeline_of(view, &timeline))
        return FALSE;
    if (!time_drag_take_button(&view->drag, &timeline.axis, view->session, widget, event))
        return TRUE;
    Place place = place_at(view, &timeline, event->x, event->y);
    playhead_go_to_time(
        view->session,
        time_axis_time(&timeline.axis, event->x + (place.kind ? NEAR_DOT_PIXELS : 0)));
    if (place.kind)
        session_select(view->session, place);
    return TRUE;
}

/* Scales the range about a time, which stays where it is. */
static void zoom(Session *session, double factor, uint64_t about_ns)
{
    uint64_t start_ns = session->run->start_ns;
    double length_ns = (double)(playhead_end_ns(session) - start_ns);
    double from = session->until_ns ? (double)(session->from_ns - start_ns) : 0;
    double until = session->until_ns ? (double)(session->until_ns - start_ns) : length_ns;
    double about = CLAMP((double)(about_ns - start_ns), from, until);
    from = MAX(about + (from - about) * factor, 0);
    until = MIN(about + (until - about) * factor, length_ns);
    if (until - from >= length_ns)
        session_set_range(session, 0, 0);
    else if (until - from >= SHORTEST_RANGE_NS)
        session_set_range(session, start_ns + (uint64_t)from, start_ns + (uint64_t)until);
}

static gboolean on_scroll(GtkWidget *widget G_GNUC_UNUSED, GdkEventScroll *event,
                          TimelineView *view)
{
    SESSION_LOCK(view->session);
    Timeline timeline;
    if (timeline_of(view, &timeline) && scroll_steps(event) != 0)
        zoom(view->session, pow(ZOOM_FACTOR, scroll_steps(event)),
             time_axis_time(&timeline.axis, event->x));
    return TRUE;
}

static gboolean on_key(GtkWidget *widget G_GNUC_UNUSED, GdkEventKey *event, TimelineView *view)
{
    SESSION_LOCK(view->session);
    Timeline timeline;
    if (!timeline_of(view, &timeline))
        return FALSE;
    if (zoom_of_key(event))
        zoom(view->session, pow(ZOOM_FACTOR, -zoom_of_key(event)), playhead_time_ns(view->session));
    else if (event->keyval == GDK_KEY_0)
        session_set_range(view->session, 0, 0);
    else
        return time_axis_handle_key(&timeline.axis, view->session, event);
    return TRUE;
}

static gboolean on_tooltip(GtkWidget *widget G_GNUC_UNUSED, int x, int y, gboolean by_keyboard,
                           GtkTooltip *tooltip, TimelineView *view)
{
    SESSION_LOCK(view->session);
    Timeline timeline;
    if (by_keyboard || view->drag.is_pressed || !timeline_of(view, &timeline))
        return FALSE;
    g_autofree char *text = time_axis_describe_milestone(&timeline.axis, view->session, x);
    Place place = text ? (Place){0} : place_at(view, &timeline, x, y);
    if (place.kind) {
        g_auto(Facts) facts = place_facts(view->session, place);
        text = facts_describe(&facts);
    }
    gtk_tooltip_set_text(tooltip, text);
    return text != NULL;
}

static void on_change(void *data, Change changes)
{
    TimelineView *view = data;
    const Session *session = view->session;
    SESSION_LOCK(view->session);
    gboolean is_shown = gtk_widget_get_mapped(view->drawing) && session_model(session);
    /* While the session follows the run, nothing on the timeline changes until the next chart. */
    if (changes != (CHANGE_DATA | CHANGE_TIME | CHANGE_MODEL))
        gtk_widget_queue_draw(view->drawing);
    if (!(changes & (CHANGE_SLOW | CHANGE_RANGE)))
        return;
    charter_set_active(view->charter, is_shown);
    profile_use(view->profile, PROFILE_FOR_TIMELINE,
                is_shown && session->run->head->header->interval_instructions);
    if (!is_shown)
        return;
    g_autofree char *range = text_range(session);
    label_take_text(view->title, g_strconcat("Addresses over ", range, NULL));
    gtk_widget_set_sensitive(view->whole_run, session->until_ns != 0);
    g_autoptr(GString) markup = timeline_legend(session, palette_of(view->drawing));
    legend_set(view->legend, markup);
}

static void on_chart(void *data)
{
    const TimelineView *view = data;
    g_autofree char *words = stripes_describe(charter_chart(view->charter));
    atk_object_set_description(gtk_widget_get_accessible(view->drawing), words);
    gtk_widget_queue_draw(view->drawing);
}

static void on_shown_or_hidden(TimelineView *view)
{
    on_change(view, CHANGE_SLOW);
}

static void show_whole_run(Session *session)
{
    session_set_range(session, 0, 0);
}

View timeline_view_new(Session *session, Profile *profile)
{
    TimelineView *view = g_new0(TimelineView, 1);
    *view = (TimelineView){.session = session, .profile = profile};
    view->charter = charter_new(session, TRUE, on_chart, view);
    GtkWidget *widget = column_new();
    GtkWidget *bar = box_add(widget, bar_new(), FALSE);
    view->title = box_add(bar, label_new(NULL, "heading"), TRUE);
    box_add(bar, label_new("Drag to choose a range", "dim-label"), FALSE);
    view->whole_run = box_add(bar, gtk_button_new_with_label("Whole run"), FALSE);
    g_signal_connect_swapped(view->whole_run, "clicked", G_CALLBACK(show_whole_run), session);

    view->drawing = box_add(widget, drawing_area_new("Timeline chart"), TRUE);
    gtk_widget_set_size_request(view->drawing, TIMELINE_GUTTER + 100, 160);
    gtk_widget_set_has_tooltip(view->drawing, TRUE);
    time_drag_attach(&view->drag, view->drawing);
    g_object_connect(view->drawing, "signal::draw", on_draw, view, "signal::button-press-event",
                     on_button, view, "signal::button-release-event", on_button, view,
                     "signal::scroll-event", on_scroll, view, "signal::key-press-event", on_key,
                     view, "signal::query-tooltip", on_tooltip, view, "swapped-signal-after::map",
                     on_shown_or_hidden, view, "swapped-signal-after::unmap", on_shown_or_hidden,
                     view, NULL);
    view->legend = box_add(box_add(widget, bar_new(), FALSE), legend_new(), TRUE);
    session_watch(session, CHANGE_TIME | CHANGE_SLOW | CHANGE_RANGE | CHANGE_PROFILE, on_change,
                  view);
    return (View){absence_cover(session, widget), NULL};
}
