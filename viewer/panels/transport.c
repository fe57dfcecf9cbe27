/* The controls of time below every tab, with a strip of the whole run to scrub in. */
#include "lib/base/quantity.h"
#include "lib/recording/long_run.h"
#include "viewer/data/parts.h"
#include "viewer/data/playhead.h"
#include "viewer/data/text.h"
#include "viewer/panels/panels.h"
#include "viewer/widgets/time_axis.h"
#include "viewer/widgets/widgets.h"

#define STRIP_HEIGHT 38
#define STRIP_MARGIN 6

typedef struct {
    Session *session;
    Charter *charter;
    GtkWidget *widget;
    GtkWidget *strip;
    GtkWidget *play;
    GtkWidget *follow;
    GtkWidget *time;
    int is_moving;        /* This is what the play button shows. It is -1 at first. */
    gboolean is_choosing; /* The user is dragging out a range from `anchor_ns` to `pointer_ns`. */
    uint64_t anchor_ns;
    uint64_t pointer_ns;
} Transport;

static TimeAxis axis_of(const Transport *transport)
{
    return (TimeAxis){transport->session->run->start_ns, playhead_end_ns(transport->session),
                      STRIP_MARGIN,
                      MAX(gtk_widget_get_allocated_width(transport->strip) - 2 * STRIP_MARGIN, 1)};
}

static gboolean on_draw(GtkWidget *widget, cairo_t *cr, Transport *transport)
{
    static const Series series[] = {
        {PG_KIND_BIT(TOUCH) | PG_KIND_BIT(RETOUCH) | PG_KIND_BIT(MINOR), TONE_MINOR, NULL},
        {PG_KIND_BIT(MAJOR), TONE_MAJOR, NULL},
        {PG_KIND_BIT(SWAP_OUT), TONE_SWAP_OUT, NULL},
        {0},
    };
    const Session *session = transport->session;
    SESSION_LOCK(transport->session);
    g_auto(Canvas) canvas = canvas_begin(widget, cr);
    const Chart *chart = charter_chart(transport->charter);
    if (!session_model(session) || !chart)
        return TRUE;
    TimeAxis axis = axis_of(transport);
    time_axis_draw_rates(&axis, &canvas, chart, series, 4, canvas.height - 4);
    if (transport->is_choosing)
        time_axis_draw_range(&axis, &canvas, transport->anchor_ns, transport->pointer_ns);
    else if (session->until_ns)
        time_axis_draw_range(&axis, &canvas, session->from_ns, session->until_ns);
    time_axis_draw_milestones(&axis, &canvas, session, 0, FALSE);
    canvas_focus(&canvas, widget);
    return TRUE;
}

static gboolean on_pointer(GtkWidget *widget, GdkEvent *event, Transport *transport)
{
    SESSION_LOCK(transport->session);
    GdkModifierType state;
    double x;
    gboolean is_press =
        event->type == GDK_BUTTON_PRESS && event->button.button == GDK_BUTTON_PRIMARY;
    if (!session_model(transport->session) || !gdk_event_get_state(event, &state) ||
        !gdk_event_get_coords(event, &x, NULL) || !(is_press || state & GDK_BUTTON1_MASK))
        return FALSE;
    TimeAxis axis = axis_of(transport);
    transport->pointer_ns = time_axis_time(&axis, x);
    if (is_press) {
        gtk_widget_grab_focus(widget);
        transport->is_choosing = (state & GDK_SHIFT_MASK) != 0;
        transport->anchor_ns = transport->pointer_ns;
    }
    if (!transport->is_choosing) {
        playhead_go_to_time(transport->session, transport->pointer_ns);
    } else if (event->type == GDK_BUTTON_RELEASE) {
        transport->is_choosing = FALSE;
        time_axis_choose_range(transport->session, transport->anchor_ns, transport->pointer_ns);
    }
    gtk_widget_queue_draw(widget);
    return TRUE;
}

static gboolean on_key(GtkWidget *widget G_GNUC_UNUSED, GdkEventKey *event, Transport *transport)
{
    SESSION_LOCK(transport->session);
    if (!session_model(transport->session))
        return FALSE;
    TimeAxis axis = axis_of(transport);
    return time_axis_handle_key(&axis, transport->session, event);
}

static gboolean on_tooltip(GtkWidget *widget G_GNUC_UNUSED, int x, int y G_GNUC_UNUSED,
                           gboolean by_keyboard G_GNUC_UNUSED, GtkTooltip *tooltip,
                           Transport *transport)
{
    SESSION_LOCK(transport->session);
    if (!session_model(transport->session))
        return FALSE;
    TimeAxis axis = axis_of(transport);
    g_autofree char *text = time_axis_describe_milestone(&axis, transport->session, x);
    gtk_tooltip_set_text(tooltip,
                         text ? text : "Drag to scrub. With Shift, drag to choose a range.");
    return TRUE;
}

/* The time is drawn, because a label would lay the window out again for each new time. */
static gboolean on_draw_time(GtkWidget *widget, cairo_t *cr, Transport *transport)
{
    const Session *session = transport->session;
    SESSION_LOCK(transport->session);
    g_auto(Canvas) canvas = canvas_begin(widget, cr);
    if (!session_model(session))
        return TRUE;
    const PgModel *head = session->run->head;
    gboolean shows_dates = pg_model_shows_dates(head);
    uint64_t wall_ns = pg_run_wall_ns(head->header, playhead_time_ns(session));
    g_autofree char *now =
        shows_dates ? pg_format_date(wall_ns, "%T") : text_time(session, playhead_time_ns(session));
    g_autofree char *length = pg_format_time(playhead_end_ns(session) - session->run->origin_ns);
    g_autofree char *whole =
        shows_dates ? pg_format_date(wall_ns, "%F") : g_strdup_printf("of %s", length);
    double middle = canvas.height / 2.0;
    canvas_text(&canvas, canvas.palette->tones[TONE_TEXT], canvas.width - 6,
                middle - canvas.line_height, -canvas.width, now);
    canvas_text(&canvas, canvas.palette->tones[TONE_DIM], canvas.width - 6, middle, -canvas.width,
                whole);
    return TRUE;
}

static void on_change(void *data, Change changes)
{
    Transport *transport = data;
    const Session *session = transport->session;
    gboolean has_model = session_model(session) != NULL;
    gboolean is_moving = has_model && playhead_is_moving(session);
    gtk_widget_set_sensitive(transport->widget, has_model);
    gtk_widget_set_sensitive(transport->follow, !session->following);
    if (is_moving != transport->is_moving) {
        gtk_image_set_from_icon_name(GTK_IMAGE(gtk_button_get_image(GTK_BUTTON(transport->play))),
                                     is_moving ? "media-playback-pause-symbolic"
                                               : "media-playback-start-symbolic",
                                     GTK_ICON_SIZE_MENU);
        widget_set_name(transport->play, is_moving ? "Pause" : "Play");
        gtk_widget_set_tooltip_text(transport->play, is_moving ? "Pause" : "Play");
    }
    transport->is_moving = is_moving;
    if (has_model && changes & CHANGE_SLOW) {
        g_autofree char *time = text_date(session, playhead_time_ns(session));
        atk_object_set_description(gtk_widget_get_accessible(transport->time), time);
    }
    gtk_widget_queue_draw(transport->strip);
    gtk_widget_queue_draw(transport->time);
}

static void on_chart(void *data)
{
    gtk_widget_queue_draw(((Transport *)data)->strip);
}

static void step_back(Session *session)
{
    playhead_step(session, -1);
}

static void step_on(Session *session)
{
    playhead_step(session, 1);
}

static void add_buttons(Transport *transport)
{
    Session *session = transport->session;
    GtkWidget *box = box_add(transport->widget, gtk_box_new(GTK_ORIENTATION_HORIZONTAL, 0), FALSE);
    widget_with_class(box, "linked");
    box_add(box,
            icon_button_new("media-skip-backward-symbolic", "To the start",
                            G_CALLBACK(parts_go_to_start), session),
            FALSE);
    box_add(
        box,
        icon_button_new("go-previous-symbolic", "Previous event", G_CALLBACK(step_back), session),
        FALSE);
    transport->play = box_add(box,
                              icon_button_new("media-playback-start-symbolic", "Play",
                                              G_CALLBACK(playhead_toggle), session),
                              FALSE);
    box_add(box, icon_button_new("go-next-symbolic", "Next event", G_CALLBACK(step_on), session),
            FALSE);
    transport->follow =
        box_add(box,
                icon_button_new("media-skip-forward-symbolic", "To the newest moment",
                                G_CALLBACK(playhead_follow), session),
                FALSE);
}

GtkWidget *transport_new(Session *session)
{
    Transport *transport = g_new0(Transport, 1);
    *transport = (Transport){.session = session, .is_moving = -1};
    transport->widget = widget_with_class(bar_new(), "transport");
    transport->charter = charter_new(session, FALSE, on_chart, transport);
    charter_set_active(transport->charter, TRUE);
    add_buttons(transport);

    GtkWidget *frame = box_add(transport->widget, gtk_frame_new(NULL), TRUE);
    GtkWidget *box = gtk_box_new(GTK_ORIENTATION_HORIZONTAL, 0);
    gtk_container_add(GTK_CONTAINER(frame), box);
    transport->strip = box_add(box, drawing_area_new("Strip of the whole run"), TRUE);
    gtk_widget_set_size_request(transport->strip, 100, STRIP_HEIGHT);
    gtk_widget_set_has_tooltip(transport->strip, TRUE);
    g_object_connect(
        transport->strip, "signal::draw", on_draw, transport, "signal::button-press-event",
        on_pointer, transport, "signal::button-release-event", on_pointer, transport,
        "signal::motion-notify-event", on_pointer, transport, "signal::key-press-event", on_key,
        transport, "signal::query-tooltip", on_tooltip, transport, NULL);
    transport->time = box_add(box, gtk_drawing_area_new(), FALSE);
    gtk_widget_set_size_request(transport->time, 96, -1);
    widget_set_name(transport->time, "Moment");
    g_signal_connect(transport->time, "draw", G_CALLBACK(on_draw_time), transport);
    session_watch(session, CHANGE_TIME | CHANGE_DATA | CHANGE_RANGE | CHANGE_SLOW, on_change,
                  transport);
    return transport->widget;
}
