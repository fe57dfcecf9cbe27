/* The first tab: what happened in the whole run, as findings above a chart of waits and memory. */
#include "lib/report/value.h"
#include "viewer/data/playhead.h"
#include "viewer/data/text.h"
#include "viewer/tabs/absence.h"
#include "viewer/tabs/finding_cards.h"
#include "viewer/tabs/levels_picture.h"
#include "viewer/tabs/view.h"
#include "viewer/widgets/fitted_split.h"
#include "viewer/widgets/widgets.h"

#define MOST_CARDS_SHARE                                                                           \
    0.58 /* The cards take at most this share of the height, unless asked to. */

typedef struct {
    Session *session;
    Surveyor *surveyor;
    const Overview *overview;
    FindingCards *cards;
    GtkWidget *title;
    GtkWidget *hint;
    FittedSplit split;
    GtkWidget *groupings;
    GtkWidget *by_cgroup;
    GtkWidget *drawing;
    GtkWidget *legend;
    TimeDrag drag;
} OverviewView;

/* Fills in `picture`, or returns FALSE if there is no overview yet. */
static gboolean picture_of(const OverviewView *view, LevelsPicture *picture)
{
    if (!view->overview || !session_model(view->session))
        return FALSE;
    gboolean by_cgroup = gtk_widget_get_visible(view->groupings) &&
                         gtk_toggle_button_get_active(GTK_TOGGLE_BUTTON(view->by_cgroup));
    *picture = levels_picture_of(
        view->session, view->overview->findings,
        view->overview->timelines[by_cgroup ? PG_GROUP_BY_CGROUP : PG_GROUP_BY_PROGRAM],
        view->drawing);
    return TRUE;
}

static gboolean on_draw(GtkWidget *widget, cairo_t *cr, OverviewView *view)
{
    SESSION_LOCK(view->session);
    g_auto(Canvas) canvas = canvas_begin(widget, cr);
    LevelsPicture picture;
    if (!picture_of(view, &picture))
        return TRUE;
    levels_picture_draw(&picture, &canvas);
    time_drag_draw(&view->drag, &picture.axis, &canvas);
    canvas_focus(&canvas, widget);
    return TRUE;
}

static void click(const OverviewView *view, const LevelsPicture *picture, double x, double y)
{
    int finding = levels_picture_finding_at(picture, x, y);
    const PgSeries *series = levels_picture_series_at(picture, x, y);
    if (finding >= 0) {
        finding_cards_choose(view->cards, finding);
        return;
    }
    if (series)
        session_set_filter(
            view->session,
            pg_filter_of_spaces((const uint32_t *)series->spaces->data, series->spaces->len));
    playhead_go_to_time(view->session, time_axis_time(&picture->axis, x));
}

static gboolean on_button(GtkWidget *widget, GdkEventButton *event, OverviewView *view)
{
    SESSION_LOCK(view->session);
    LevelsPicture picture;
    if (event->button != GDK_BUTTON_PRIMARY || !picture_of(view, &picture))
        return FALSE;
    if (time_drag_take_button(&view->drag, &picture.axis, view->session, widget, event))
        click(view, &picture, event->x, event->y);
    return TRUE;
}

static gboolean on_key(GtkWidget *widget G_GNUC_UNUSED, GdkEventKey *event, OverviewView *view)
{
    SESSION_LOCK(view->session);
    LevelsPicture picture;
    int places = (event->keyval == GDK_KEY_Down) - (event->keyval == GDK_KEY_Up);
    if (!picture_of(view, &picture))
        return FALSE;
    if (places)
        finding_cards_step(view->cards, places);
    return places || time_axis_handle_key(&picture.axis, view->session, event);
}

static gboolean on_tooltip(GtkWidget *widget G_GNUC_UNUSED, int x, int y, gboolean by_keyboard,
                           GtkTooltip *tooltip, OverviewView *view)
{
    SESSION_LOCK(view->session);
    LevelsPicture picture;
    if (by_keyboard || view->drag.is_pressed || !picture_of(view, &picture))
        return FALSE;
    int index = levels_picture_finding_at(&picture, x, y);
    const PgFinding *finding = index >= 0 ? picture.findings->list->pdata[index] : NULL;
    g_autofree char *text = finding ? pg_value_text(pg_text(finding->text))
                                    : time_axis_describe_milestone(&picture.axis, view->session, x)
                                          ?: levels_picture_describe_point(&picture, x, y);
    gtk_tooltip_set_text(tooltip, text);
    return text != NULL;
}

static int height_of_cards(void *data)
{
    return finding_cards_height(((OverviewView *)data)->cards);
}

static void fit_cards(OverviewView *view)
{
    fitted_split_ask(&view->split, FALSE);
}

static void describe_chart(OverviewView *view)
{
    SESSION_LOCK(view->session);
    LevelsPicture picture;
    levels_picture_explain(picture_of(view, &picture) ? &picture : NULL, view->drawing,
                           view->legend);
}

static void describe_findings(const OverviewView *view)
{
    const Session *session = view->session;
    guint count = view->overview ? view->overview->findings->list->len : 0;
    gboolean is_whole =
        session->run && (session->run->state == RUN_COMPLETE || session->run->state == RUN_FULL);
    label_take_text(
        view->title,
        pg_value_text(PG_PHRASE(
            "{} {}", count ? pg_count_of(count, "finding") : pg_text("What happened"),
            is_whole ? PG_PHRASE("in {}", pg_text(text_whole(session))) : pg_text("so far"))));
    gtk_widget_set_visible(view->hint, count > 0);
}

static void on_overview(void *data, const Overview *overview)
{
    OverviewView *view = data;
    view->overview = overview;
    finding_cards_set(view->cards, overview ? overview->findings : NULL);
    gtk_widget_set_visible(view->groupings,
                           overview && overview->timelines[PG_GROUP_BY_CGROUP]->series->len > 1);
    describe_findings(view);
    describe_chart(view);
    fitted_split_ask(&view->split, !overview);
}

static void on_change(void *data, Change changes)
{
    OverviewView *view = data;
    if (changes & (CHANGE_FILTER | CHANGE_RANGE))
        finding_cards_mark(view->cards);
    if (!gtk_widget_get_mapped(view->drawing))
        return;
    if (changes & CHANGE_SLOW) {
        describe_findings(view);
        describe_chart(view);
    }
    /* While the session follows the run, nothing in the chart changes until the next overview. */
    if (changes != (CHANGE_DATA | CHANGE_TIME | CHANGE_MODEL))
        gtk_widget_queue_draw(view->drawing);
}

static void on_shown_or_hidden(OverviewView *view)
{
    SESSION_LOCK(view->session);
    surveyor_set_active(view->surveyor, gtk_widget_get_mapped(view->drawing));
    on_change(view, CHANGE_SLOW);
}

static GtkWidget *make_groupings(OverviewView *view)
{
    GtkWidget *box = choices_new();
    choices_add(box, "By process");
    view->by_cgroup = choices_add(box, "By cgroup");
    g_signal_connect_swapped(view->by_cgroup, "toggled", G_CALLBACK(describe_chart), view);
    return widget_hidden(box);
}

static GtkWidget *make_chart(OverviewView *view)
{
    GtkWidget *chart = column_new();
    view->drawing = box_add(chart, drawing_area_new("Overview chart"), TRUE);
    gtk_widget_set_size_request(view->drawing, 240, 140);
    gtk_widget_set_has_tooltip(view->drawing, TRUE);
    time_drag_attach(&view->drag, view->drawing);
    g_object_connect(view->drawing, "signal::draw", on_draw, view, "signal::button-press-event",
                     on_button, view, "signal::button-release-event", on_button, view,
                     "signal::key-press-event", on_key, view, "signal::query-tooltip", on_tooltip,
                     view, "swapped-signal-after::map", on_shown_or_hidden, view,
                     "swapped-signal-after::unmap", on_shown_or_hidden, view, NULL);
    GtkWidget *bar = box_add(chart, bar_new(), FALSE);
    view->legend = box_add(bar, legend_new(), TRUE);
    view->groupings = box_add(bar, make_groupings(view), FALSE);
    return chart;
}

View overview_view_new(Session *session, Profile *profile G_GNUC_UNUSED)
{
    OverviewView *view = g_new(OverviewView, 1);
    *view = (OverviewView){.session = session};
    view->surveyor = surveyor_new(session, on_overview, view);
    view->cards = finding_cards_new(session, G_CALLBACK(fit_cards), view);
    GtkWidget *widget = column_new();
    GtkWidget *bar = box_add(widget, widget_with_class(bar_new(), "tall"), FALSE);
    view->title = box_add(bar, label_new(NULL, "heading"), TRUE);
    view->hint = box_add(bar,
                         widget_hidden(label_new(
                             "Click one to see its time and processes in every tab", "dim-label")),
                         FALSE);
    view->split = (FittedSplit){.share = MOST_CARDS_SHARE, .height = height_of_cards, .data = view};
    box_add(widget,
            fitted_split_make(&view->split, finding_cards_widget(view->cards), make_chart(view)),
            TRUE);
    session_watch(session, CHANGE_TIME | CHANGE_SLOW | CHANGE_RANGE | CHANGE_FILTER, on_change,
                  view);
    return (View){absence_cover(session, widget), NULL};
}
