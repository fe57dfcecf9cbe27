#include "viewer/widgets/time_axis.h"

#include <math.h>

#include "lib/base/printable.h"
#include "lib/base/quantity.h"
#include "lib/recording/long_run.h"
#include "viewer/data/playhead.h"

#define BAR_PIXELS 3
#define MAX_SERIES 4
#define NEAR_PIXELS 5
#define DRAG_THRESHOLD 4
#define TICK_SPACING 90

double time_axis_x(const TimeAxis *axis, uint64_t time_ns)
{
    double since_ns = time_ns >= axis->start_ns ? (double)(time_ns - axis->start_ns)
                                                : -(double)(axis->start_ns - time_ns);
    return axis->left + since_ns / (double)(axis->end_ns - axis->start_ns) * axis->width;
}

uint64_t time_axis_time(const TimeAxis *axis, double x)
{
    double share = (x - axis->left) / axis->width;
    return share >= 1 ? axis->end_ns
                      : axis->start_ns +
                            (uint64_t)(MAX(share, 0) * (double)(axis->end_ns - axis->start_ns));
}

static void draw_tick(const Canvas *canvas, double x, const char *text)
{
    canvas_set_colour(canvas, canvas->palette->tones[TONE_DIM], 0.2);
    cairo_rectangle(canvas->cr, x, 6, 1, canvas->height);
    cairo_fill(canvas->cr);
    if (x + 50 < canvas->width)
        canvas_text(canvas, canvas->palette->tones[TONE_DIM], x + 4, 4, TICK_SPACING, text);
}

static void draw_clock_ruler(const TimeAxis *axis, const Canvas *canvas, uint64_t start_wall_ns)
{
    uint64_t span_ns = axis->end_ns - axis->start_ns;
    uint64_t step_ns = pg_clock_step_ns((uint64_t)((double)span_ns * TICK_SPACING / axis->width));
    uint64_t first_ns = pg_clock_wait_ns(start_wall_ns, step_ns);
    for (int tick = 0; tick <= axis->width / TICK_SPACING; tick++) {
        uint64_t since_ns = first_ns + tick * step_ns;
        if (since_ns > span_ns)
            break;
        g_autofree char *text =
            pg_format_date(start_wall_ns + since_ns, pg_clock_format(step_ns, span_ns));
        draw_tick(canvas, round(time_axis_x(axis, axis->start_ns + since_ns)), text);
    }
}

void time_axis_draw_ruler(const TimeAxis *axis, const Canvas *canvas, const Session *session)
{
    const PgModel *head = session->run->head;
    uint64_t origin_ns = session->run->origin_ns;
    if (pg_model_shows_dates(head)) {
        uint64_t wall_ns = pg_run_wall_ns(head->header, axis->start_ns);
        if (axis->end_ns - axis->start_ns >= PG_CLOCK_AXIS_NS) {
            draw_clock_ruler(axis, canvas, wall_ns);
            return;
        }
        /* Close up, the ruler has the seconds of the time of day. */
        origin_ns = axis->start_ns - wall_ns % PG_MINUTE_NS;
    }
    double least_ns = MAX((double)(axis->end_ns - axis->start_ns) * TICK_SPACING / axis->width, 1);
    double step_ns = pow(10, floor(log10(least_ns)));
    step_ns *= step_ns >= least_ns       ? 1
               : 2 * step_ns >= least_ns ? 2
               : 5 * step_ns >= least_ns ? 5
                                         : 10;
    double start_ns = (double)(axis->start_ns - origin_ns);
    double span_ns = (double)(axis->end_ns - axis->start_ns);
    gboolean in_seconds = start_ns + span_ns >= 1e9;
    double unit_ns = in_seconds ? 1e9 : 1e6;
    int decimals = (int)MAX(ceil(log10(unit_ns / step_ns) - 1e-9), 0);
    for (int tick = 0; tick <= axis->width / TICK_SPACING; tick++) {
        double time_ns = (ceil(start_ns / step_ns) + tick) * step_ns;
        double x = round(axis->left + (time_ns - start_ns) / span_ns * axis->width);
        if (x > axis->left + axis->width)
            break;
        g_autofree char *text =
            g_strdup_printf("%.*f %s", decimals, time_ns / unit_ns, in_seconds ? "s" : "ms");
        draw_tick(canvas, x, text);
    }
}

static double count_of(const Chart *chart, guint bucket, PgKinds kinds)
{
    double count = 0;
    for (; kinds; kinds &= kinds - 1)
        count += (double)chart->counts[bucket][__builtin_ctzll(kinds)];
    return count;
}

/* Spreads each bucket's events over the bars that it overlaps. */
static void fill_bars(const TimeAxis *axis, const Chart *chart, PgKinds kinds, double *bars,
                      int count)
{
    double span = (double)chart->bucket_ns / (double)(axis->end_ns - axis->start_ns) * count;
    double origin = (time_axis_x(axis, chart->start_ns) - axis->left) / axis->width * count;
    for (guint bucket = 0; bucket < chart->bucket_count; bucket++) {
        double events = count_of(chart, bucket, kinds);
        double first = origin + bucket * span;
        for (int bar = (int)CLAMP(first, 0, count); events > 0 && bar < count && bar < first + span;
             bar++)
            bars[bar] += events * (MIN(bar + 1, first + span) - MAX(bar, first)) / span;
    }
}

double time_axis_draw_rates(const TimeAxis *axis, const Canvas *canvas, const Chart *chart,
                            const Series *series, double top, double height)
{
    int count = MAX((int)axis->width / BAR_PIXELS, 1);
    g_autofree double *sums = g_new0(double, (size_t)count *MAX_SERIES);
    double *sum = sums;
    int layers = 0;
    for (; series[layers].kinds; layers++) {
        sum = sums + layers * count;
        for (int bar = 0; layers > 0 && bar < count; bar++)
            sum[bar] = sum[bar - count];
        fill_bars(axis, chart, series[layers].kinds, sum, count);
    }
    double peak = 0;
    for (int bar = 0; bar < count; bar++)
        peak = MAX(peak, sum[bar]);

    /*
     * The layers are drawn from the tallest down, each over the one before. A bar with any events
     * gets at least a pixel.
     */
    while (layers-- > 0) {
        canvas_set_colour(canvas, canvas->palette->tones[series[layers].tone], 1);
        for (int bar = 0; bar < count; bar++) {
            double left = round(axis->left + bar * axis->width / count);
            double right = round(axis->left + (bar + 1) * axis->width / count);
            double tall = sums[layers * count + bar] > 0
                              ? ceil(sums[layers * count + bar] / peak * height)
                              : 0;
            if (tall > 0)
                cairo_rectangle(canvas->cr, left, round(top + height) - tall, right - left, tall);
        }
        cairo_fill(canvas->cr);
    }
    return peak * count * 1e9 / (double)(axis->end_ns - axis->start_ns);
}

static char *describe(const PgMilestone *milestone, gboolean is_loss)
{
    g_autofree char *text = pg_printable(milestone->text);
    g_autofree char *count = pg_format_count(milestone->lost_count);
    return is_loss ? g_strdup_printf("%s lost: %s", milestone->lost_count ? count : "events", text)
                   : g_steal_pointer(&text);
}

static void draw_flags(const TimeAxis *axis, const Canvas *canvas, const GArray *milestones,
                       gboolean are_losses, double top, gboolean named)
{
    Colour colour = canvas->palette->tones[are_losses ? TONE_LOSS : TONE_GOOD];
    double next_x = axis->left + axis->width + 2;
    for (guint i = milestones->len; i-- > 0;) {
        const PgMilestone *milestone = &g_array_index(milestones, PgMilestone, i);
        double x = round(time_axis_x(axis, milestone->time_ns));
        if (x < axis->left || x > next_x - 2)
            continue;
        canvas_box(canvas, colour, x, top, 1, canvas->height);
        canvas_box(canvas, colour, x - 2, top, 5, 5);
        if (named) {
            g_autofree char *text = describe(milestone, are_losses);
            double y = top + (are_losses ? canvas->line_height : 0);
            double room = MAX(next_x - x - 8, 0);
            int width = canvas_text(canvas, colour, x + 5, y, room, text);
            canvas_box(canvas, canvas->palette->tones[TONE_BACKGROUND], x + 3, y,
                       width ? width + 4 : 0, canvas->line_height);
            canvas_text(canvas, colour, x + 5, y, room, text);
        }
        next_x = x;
    }
}

void time_axis_draw_milestones(const TimeAxis *axis, const Canvas *canvas, const Session *session,
                               double top, gboolean named)
{
    draw_flags(axis, canvas, session->run->head->marks, FALSE, top, named);
    draw_flags(axis, canvas, session->run->head->losses, TRUE, top, named);
    double x = round(time_axis_x(axis, playhead_time_ns(session)));
    if (x < axis->left || x > axis->left + axis->width + 1)
        return;
    canvas_box(canvas, canvas->palette->tones[TONE_TEXT], x - 1, top, 2, canvas->height);
    cairo_move_to(canvas->cr, x - 6, top);
    cairo_line_to(canvas->cr, x + 6, top);
    cairo_line_to(canvas->cr, x, top + 7);
    cairo_fill(canvas->cr);
}

char *time_axis_describe_milestone(const TimeAxis *axis, const Session *session, double x)
{
    const GArray *lists[] = {session->run->head->marks, session->run->head->losses};
    for (int is_loss = 1; is_loss >= 0; is_loss--) {
        for (guint i = 0; i < lists[is_loss]->len; i++) {
            const PgMilestone *milestone = &g_array_index(lists[is_loss], PgMilestone, i);
            if (fabs(time_axis_x(axis, milestone->time_ns) - x) <= NEAR_PIXELS)
                return describe(milestone, is_loss);
        }
    }
    return NULL;
}

void time_axis_draw_range(const TimeAxis *axis, const Canvas *canvas, uint64_t from_ns,
                          uint64_t until_ns)
{
    double left = round(time_axis_x(axis, MIN(from_ns, until_ns)));
    double right = round(time_axis_x(axis, MAX(from_ns, until_ns)));
    canvas_set_colour(canvas, canvas->palette->tones[TONE_ACCENT], 0.2);
    cairo_rectangle(canvas->cr, left, 0, right - left, canvas->height);
    cairo_fill(canvas->cr);
    canvas_box(canvas, canvas->palette->tones[TONE_ACCENT], left, 0, 1, canvas->height);
    canvas_box(canvas, canvas->palette->tones[TONE_ACCENT], right, 0, 1, canvas->height);
}

void time_axis_choose_range(Session *session, uint64_t one_ns, uint64_t other_ns)
{
    playhead_go_to_time(session, MAX(one_ns, other_ns));
    session_set_range(session, MIN(one_ns, other_ns), MAX(one_ns, other_ns));
}

gboolean time_axis_handle_key(const TimeAxis *axis, Session *session, const GdkEventKey *event)
{
    int direction = (event->keyval == GDK_KEY_Right) - (event->keyval == GDK_KEY_Left);
    if (!direction)
        return FALSE;
    uint64_t before_ns = playhead_time_ns(session);
    uint64_t after_ns =
        time_axis_time(axis, time_axis_x(axis, before_ns) + direction * axis->width / 100);
    playhead_go_to_time(session, after_ns);
    return TRUE;
}

static gboolean on_motion(GtkWidget *drawing, GdkEventMotion *event, TimeDrag *drag)
{
    drag->pointer_x = event->x;
    if (drag->is_pressed)
        gtk_widget_queue_draw(drawing);
    return FALSE;
}

void time_drag_attach(TimeDrag *drag, GtkWidget *drawing)
{
    g_signal_connect(drawing, "motion-notify-event", G_CALLBACK(on_motion), drag);
}

static gboolean is_dragging(const TimeDrag *drag)
{
    return drag->is_pressed && fabs(drag->pointer_x - drag->press_x) > DRAG_THRESHOLD;
}

gboolean time_drag_take_button(TimeDrag *drag, const TimeAxis *axis, Session *session,
                               GtkWidget *drawing, const GdkEventButton *event)
{
    drag->pointer_x = event->x;
    gboolean is_release = event->type == GDK_BUTTON_RELEASE;
    gboolean ends_drag = is_release && is_dragging(drag);
    if (ends_drag)
        time_axis_choose_range(session, time_axis_time(axis, drag->press_x),
                               time_axis_time(axis, event->x));
    *drag = (TimeDrag){!is_release, event->x, event->x};
    gtk_widget_grab_focus(drawing);
    gtk_widget_queue_draw(drawing);
    return is_release && !ends_drag;
}

void time_drag_draw(const TimeDrag *drag, const TimeAxis *axis, const Canvas *canvas)
{
    if (is_dragging(drag))
        time_axis_draw_range(axis, canvas, time_axis_time(axis, drag->press_x),
                             time_axis_time(axis, drag->pointer_x));
}
