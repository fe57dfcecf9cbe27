#include "viewer/tabs/memory/limit_chart.h"

#include <math.h>

#include "lib/base/quantity.h"
#include "viewer/tabs/absence.h"
#include "viewer/widgets/canvas.h"
#include "viewer/widgets/widgets.h"

#define MARGIN 10
#define TITLE_HEIGHT 52
#define KEY_TOP 19
#define KEY_PITCH 15
#define RULER_HEIGHT 20
#define TICK_SPACING 64
#define ROOM_ABOVE_PEAK 1.08

static const struct {
    const char *words;
    Tone tone;
} ways[PG_SWAPPING_COUNT] = {
    [PG_WITH_SWAP] = {"with swap", TONE_ANON}, [PG_WITHOUT_SWAP] = {"without swap", TONE_WRITE}};

struct LimitChart {
    const PgCurve *curve; /* It is NULL unless the curve predicts. */
    GtkWidget *widget;
    GtkWidget *drawing;
    GtkWidget *notice;
};

/* Where the curves lie in the drawing. Limits run along x, from 0 to `end_bytes`. */
typedef struct {
    const PgCurve *curve;
    double width;
    double bottom;
    double end_bytes;
    uint64_t most_refaults;
} Scale;

static Scale scale_of(const LimitChart *chart)
{
    const PgCurve *curve = chart->curve;
    return (Scale){curve, MAX(gtk_widget_get_allocated_width(chart->drawing) - 2 * MARGIN, 1),
                   gtk_widget_get_allocated_height(chart->drawing) - RULER_HEIGHT,
                   (double)curve->peak_bytes * ROOM_ABOVE_PEAK,
                   MAX(pg_curve_refaults(curve, PG_WITH_SWAP, 0),
                       pg_curve_refaults(curve, PG_WITHOUT_SWAP, curve->anonymous_peak_bytes))};
}

static double x_of(const Scale *scale, uint64_t limit_bytes)
{
    return round(MARGIN + (double)limit_bytes / scale->end_bytes * scale->width);
}

static uint64_t limit_at(const Scale *scale, double x)
{
    return (uint64_t)(CLAMP((x - MARGIN) / scale->width, 0, 1) * scale->end_bytes);
}

static void draw_ruler(const Scale *scale, const Canvas *canvas)
{
    const Colour *tones = canvas->palette->tones;
    double step_bytes = exp2(ceil(log2(MAX(scale->end_bytes * TICK_SPACING / scale->width, 1))));
    for (int tick = 0; tick * step_bytes <= scale->end_bytes; tick++) {
        uint64_t limit_bytes = (uint64_t)(tick * step_bytes);
        double x = x_of(scale, limit_bytes);
        canvas_set_colour(canvas, tones[TONE_DIM], 0.2);
        cairo_rectangle(canvas->cr, x, TITLE_HEIGHT, 1, canvas->height);
        cairo_fill(canvas->cr);
        g_autofree char *text = tick ? pg_format_size(limit_bytes) : g_strdup("0");
        if (x + TICK_SPACING - 6 < canvas->width)
            canvas_text(canvas, tones[TONE_DIM], x + 4, scale->bottom + 3, TICK_SPACING, text);
    }
    canvas_box(canvas, tones[TONE_RULE], 0, scale->bottom, canvas->width, 1);
}

/* Without swap, a limit below the anonymous memory means a kill, so that curve begins there. */
static void draw_curve(const Scale *scale, const Canvas *canvas, PgSwapping way)
{
    cairo_t *cr = canvas->cr;
    uint64_t first_bytes = way == PG_WITH_SWAP ? 0 : scale->curve->anonymous_peak_bytes;
    int left = (int)x_of(scale, first_bytes);
    double height = MAX(scale->bottom - TITLE_HEIGHT - 4, 1);
    for (int x = left; x <= MARGIN + scale->width; x++) {
        uint64_t count = pg_curve_refaults(scale->curve, way, MAX(limit_at(scale, x), first_bytes));
        cairo_line_to(cr, x,
                      scale->bottom - 1 -
                          round(height * (double)count / (double)MAX(scale->most_refaults, 1)));
    }
    Colour colour = canvas->palette->tones[ways[way].tone];
    canvas_set_colour(canvas, colour, 1);
    cairo_set_line_width(cr, 2);
    cairo_stroke_preserve(cr);
    cairo_line_to(cr, MARGIN + scale->width, scale->bottom);
    cairo_line_to(cr, left, scale->bottom);
    canvas_set_colour(canvas, colour, 0.18);
    cairo_fill(cr);
}

static char *describe_floor(const PgCurve *curve, PgSwapping way)
{
    return pg_value_text(PG_PHRASE("Floor {}: {}", pg_text(ways[way].words),
                                   pg_size(pg_curve_floor_bytes(curve, way))));
}

/* Draws a floor as a dashed line, and its entry in the key. */
static void draw_floor(const Scale *scale, const Canvas *canvas, PgSwapping way)
{
    Colour colour = canvas->palette->tones[ways[way].tone];
    double x = x_of(scale, pg_curve_floor_bytes(scale->curve, way));
    canvas_set_colour(canvas, colour, 1);
    cairo_set_line_width(canvas->cr, 1);
    cairo_set_dash(canvas->cr, (double[]){3, 3}, 2, 3.0 * way);
    cairo_move_to(canvas->cr, x + 0.5, TITLE_HEIGHT);
    cairo_line_to(canvas->cr, x + 0.5, scale->bottom);
    cairo_stroke(canvas->cr);
    cairo_set_dash(canvas->cr, NULL, 0, 0);

    double y = KEY_TOP + way * KEY_PITCH;
    canvas_box(canvas, colour, MARGIN, y + floor(canvas->line_height / 2.0), 12, 2);
    g_autofree char *text = describe_floor(scale->curve, way);
    canvas_text(canvas, canvas->palette->tones[TONE_DIM], MARGIN + 16, y, scale->width - 16, text);
}

static gboolean on_draw(GtkWidget *widget, cairo_t *cr, LimitChart *chart)
{
    g_auto(Canvas) canvas = canvas_begin(widget, cr);
    if (!chart->curve)
        return TRUE;
    const Colour *tones = canvas.palette->tones;
    Scale scale = scale_of(chart);
    int used =
        canvas_text(&canvas, tones[TONE_TEXT], MARGIN, 4, scale.width, "Refaults under each limit");
    g_autofree char *most = pg_value_text(PG_PHRASE("up to {}", pg_count(scale.most_refaults)));
    canvas_text(&canvas, tones[TONE_DIM], MARGIN + used + 8, 4, MAX(scale.width - used - 8, 0),
                most);
    draw_ruler(&scale, &canvas);
    for (PgSwapping way = 0; way < PG_SWAPPING_COUNT; way++)
        draw_curve(&scale, &canvas, way);
    for (PgSwapping way = 0; way < PG_SWAPPING_COUNT; way++)
        draw_floor(&scale, &canvas, way);
    return TRUE;
}

static gboolean on_tooltip(GtkWidget *widget G_GNUC_UNUSED, int x, int y G_GNUC_UNUSED,
                           gboolean by_keyboard, GtkTooltip *tooltip, LimitChart *chart)
{
    if (!chart->curve || by_keyboard)
        return FALSE;
    Scale scale = scale_of(chart);
    uint64_t limit_bytes = limit_at(&scale, x);
    uint64_t bare_count = pg_curve_refaults(chart->curve, PG_WITHOUT_SWAP, limit_bytes);
    g_autofree char *text = pg_value_text(PG_PHRASE(
        "Under a limit of {}\nWith swap: {}\nWithout swap: {}\n"
        "A page counts at most once between two samples.",
        pg_size(limit_bytes),
        pg_count_of(pg_curve_refaults(chart->curve, PG_WITH_SWAP, limit_bytes), "refault"),
        limit_bytes < chart->curve->anonymous_peak_bytes ? pg_text("killed")
                                                         : pg_count_of(bare_count, "refault")));
    gtk_tooltip_set_text(tooltip, text);
    return TRUE;
}

static void describe(const LimitChart *chart)
{
    g_autoptr(GString) words = g_string_new(NULL);
    for (PgSwapping way = 0; chart->curve && way < PG_SWAPPING_COUNT; way++) {
        g_autofree char *line = describe_floor(chart->curve, way);
        g_string_append_printf(words, "%s%s", way ? "\n" : "", line);
    }
    atk_object_set_description(gtk_widget_get_accessible(chart->drawing), words->str);
}

static char *explain_absence(const MemoryReport *report)
{
    if (!report || pg_curve_predicts(report->curve))
        return NULL;
    if (!report->curve)
        return g_strdup("The curve of limits needs samples.\nRecord with --interval 1s.");
    if (!report->curve->peak_bytes)
        return g_strdup("Nothing was resident, so there is no curve of limits.");
    return pg_value_text(PG_PHRASE("The curve of limits needs {} of samples, and there are {}.",
                                   pg_count_of(PG_MIN_CURVE_ROUNDS, "round"),
                                   pg_count(report->curve->round_count)));
}

void limit_chart_set(LimitChart *chart, const MemoryReport *report)
{
    chart->curve = report && pg_curve_predicts(report->curve) ? report->curve : NULL;
    label_show_text(chart->notice, explain_absence(report));
    describe(chart);
    gtk_widget_queue_draw(chart->drawing);
}

LimitChart *limit_chart_new(void)
{
    LimitChart *chart = g_new(LimitChart, 1);
    *chart =
        (LimitChart){.widget = gtk_overlay_new(), .drawing = drawing_area_new("Curve of limits")};
    gtk_widget_set_margin_start(chart->widget, 1);
    gtk_container_add(GTK_CONTAINER(chart->widget), chart->drawing);
    chart->notice = widget_with_class(absence_notice_new(chart->widget), "aside");
    g_object_set(chart->drawing, "width-request", 200, "has-tooltip", TRUE, "can-focus", FALSE,
                 NULL);
    g_object_connect(chart->drawing, "signal::draw", on_draw, chart, "signal::query-tooltip",
                     on_tooltip, chart, NULL);
    return chart;
}

GtkWidget *limit_chart_widget(const LimitChart *chart)
{
    return chart->widget;
}
