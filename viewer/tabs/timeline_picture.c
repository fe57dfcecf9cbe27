#include "viewer/tabs/timeline_picture.h"

#include <math.h>

#include "lib/base/quantity.h"
#include "lib/recording/facts.h"
#include "viewer/data/text.h"
#include "viewer/widgets/widgets.h"

#define RULER_HEIGHT 22
#define LANE_GAP 9
#define NEAR_PIXELS 6
#define FEW_DOTS 4000 /* The dots are drawn larger if there are at most this many. */

static const Series touch_series[] = {
    {PG_KIND_BIT(TOUCH), TONE_SWAPPED, "first touch"},
    {PG_KIND_BIT(RETOUCH), TONE_EVICTED, "retouch"},
    {0},
};
static const Series fault_series[] = {
    {PG_KIND_BIT(MAJOR), TONE_MAJOR, "major fault"},
    {PG_KIND_BIT(MINOR), TONE_MINOR, "minor fault"},
    {0},
};
static const Series unsorted_series[] = {
    {PG_KIND_BIT(MAJOR) | PG_KIND_BIT(MINOR), TONE_MINOR, "fault"},
    {0},
};
static const Series swap_series[] = {
    {PG_KIND_BIT(SWAP_IN), TONE_SWAP_IN, "swap-in"},
    {PG_KIND_BIT(SWAP_OUT), TONE_SWAP_OUT, "swap-out"},
    {0},
};

static const Series read_series[] = {
    {PG_KIND_BIT(CACHE_ADD), TONE_CACHE, "read from a file"},
    {0},
};

static const Series *main_series(const Session *session)
{
    if (!session_has_faults(session))
        return touch_series;
    const PgModel *head = session->run->head;
    return pg_run_has_unsorted_faults(head->header) && head->totals[PG_KIND(MINOR)]
               ? unsorted_series
               : fault_series;
}

static gboolean has_swap(const Session *session)
{
    const uint64_t *events = session->run->head->totals;
    return events[PG_KIND(SWAP_IN)] || events[PG_KIND(SWAP_OUT)] || events[PG_KIND(SWAPPED)];
}

static gboolean has_reads(const Session *session)
{
    return session->run->head->totals[PG_KIND(CACHE_ADD)] > 0;
}

static int lane_height(int height)
{
    return CLAMP(height / 11, 24, 70);
}

static int address_height(const Timeline *timeline, int height)
{
    int lanes = 2 + has_swap(timeline->session) + has_reads(timeline->session);
    return MAX(height - RULER_HEIGHT - lanes * (lane_height(height) + LANE_GAP) - 4, 10);
}

static void draw_stripes(const Timeline *timeline, const Canvas *canvas, int height)
{
    const Colour *tones = canvas->palette->tones;
    const GArray *stripes = timeline->chart->stripes;
    for (guint i = 0; i < stripes->len; i++) {
        const Stripe *stripe = &g_array_index(stripes, Stripe, i);
        double top = RULER_HEIGHT + round((double)stripe->top * height);
        double tall = RULER_HEIGHT + round((double)stripe->bottom * height) - top;
        if (i % 2 == 0)
            canvas_box(canvas, colour_mix(tones[TONE_BACKGROUND], tones[TONE_EMPTY], 0.6), 0, top,
                       canvas->width, tall);
        if (tall >= canvas->line_height - 3)
            canvas_text(canvas, tones[TONE_TEXT], 8, top + (tall - canvas->line_height) / 2,
                        TIMELINE_GUTTER - 12, stripe->name);
    }
}

static double x_of_dot(const Timeline *timeline, const Dot *dot)
{
    const Chart *chart = timeline->chart;
    return time_axis_x(&timeline->axis, chart->start_ns + dot->bucket * chart->bucket_ns);
}

static void draw_dots(const Timeline *timeline, const Canvas *canvas, int height)
{
    const GArray *dots = timeline->chart->dots;
    double scale;
    cairo_surface_get_device_scale(cairo_get_target(canvas->cr), &scale, NULL);
    int size = (int)((dots->len <= FEW_DOTS ? 3 : 2) * scale);
    int columns = (int)(canvas->width * scale);
    int rows = (int)(height * scale);
    cairo_surface_t *image = cairo_image_surface_create(CAIRO_FORMAT_ARGB32, columns, rows);
    cairo_surface_set_device_scale(image, scale, scale);
    cairo_surface_flush(image);
    uint32_t *pixels = (uint32_t *)cairo_image_surface_get_data(image);
    for (guint i = 0; pixels && i < dots->len; i++) {
        const Dot *dot = &g_array_index(dots, Dot, i);
        Colour colour = canvas->palette->tones[tone_of_event(dot->point.kind, dot->point.access)];
        int left = (int)CLAMP(x_of_dot(timeline, dot) * scale, 0, columns);
        int top = (int)(dot->height * (float)(rows - size));
        for (int y = top; y < top + size; y++)
            for (int x = left; x < MIN(left + size, columns); x++)
                pixels[y * columns + x] = 0xff000000 | colour;
    }
    cairo_surface_mark_dirty(image);
    cairo_set_source_surface(canvas->cr, image, 0, RULER_HEIGHT);
    cairo_paint(canvas->cr);
    cairo_surface_destroy(image);
}

const Dot *timeline_dot_at(const Timeline *timeline, int height, double x, double y)
{
    const GArray *dots = timeline->chart->dots;
    const Dot *nearest = NULL;
    double least = NEAR_PIXELS;
    int tall = address_height(timeline, height) - 2;
    for (guint i = 0; i < dots->len; i++) {
        const Dot *dot = &g_array_index(dots, Dot, i);
        double down = RULER_HEIGHT + 1 + (double)dot->height * tall - y;
        double distance = fabs(down) < least ? hypot(x_of_dot(timeline, dot) + 1 - x, down) : least;
        if (distance < least) {
            least = distance;
            nearest = dot;
        }
    }
    return nearest;
}

/* Writes a lane's name and its peak in the gutter, and frees `peak`. */
static void name_lane(const Canvas *canvas, double top, const char *name, char *peak)
{
    const Colour *tones = canvas->palette->tones;
    int height = lane_height(canvas->height);
    g_autofree char *words = g_strconcat("up to ", peak, NULL);
    canvas_box(canvas, tones[TONE_RULE], 0, top - LANE_GAP + 3, canvas->width, 1);
    canvas_text(canvas, tones[TONE_TEXT], 8, top, TIMELINE_GUTTER - 12, name);
    if (height >= 2 * canvas->line_height)
        canvas_text(canvas, tones[TONE_DIM], 8, top + canvas->line_height, TIMELINE_GUTTER - 12,
                    words);
    g_free(peak);
}

static void draw_rate_lane(const Timeline *timeline, const Canvas *canvas, double top,
                           const char *name, const Series *series)
{
    g_autofree char *peak = text_rounded(time_axis_draw_rates(
        &timeline->axis, canvas, timeline->chart, series, top, lane_height(canvas->height)));
    name_lane(canvas, top, name, g_strconcat(peak, "/s", NULL));
}

static void draw_read_lane(const Timeline *timeline, const Canvas *canvas, double top)
{
    double pages = time_axis_draw_rates(&timeline->axis, canvas, timeline->chart, read_series, top,
                                        lane_height(canvas->height));
    g_autofree char *peak = pg_format_size(
        (uint64_t)MIN(pages * timeline->session->run->head->header->page_size, 1e18));
    name_lane(canvas, top, "Reading", g_strconcat(peak, "/s", NULL));
}

static void draw_memory_lane(const Timeline *timeline, const Canvas *canvas, double top)
{
    const Chart *chart = timeline->chart;
    int height = lane_height(canvas->height);
    int64_t peak = 1;
    for (int level = 0; level < CHART_LEVELS; level++)
        peak = MAX(peak, chart->resident_pages[level] + chart->swapped_pages[level]);
    double right = time_axis_x(&timeline->axis, chart->end_ns);
    int columns = (int)MIN(right - timeline->axis.left, timeline->axis.width);
    gboolean has_intervals = timeline->intervals && timeline->intervals->len;
    for (int layer = 1; layer >= 0; layer--) {
        canvas_set_colour(canvas,
                          canvas->palette->tones[layer           ? TONE_SWAPPED
                                                 : has_intervals ? TONE_OTHER
                                                                 : TONE_FILE],
                          1);
        for (int column = 0; column < columns; column++) {
            int level = column * CHART_LEVELS / columns;
            int64_t pages =
                chart->resident_pages[level] + (layer ? chart->swapped_pages[level] : 0);
            double tall = round((double)pages / (double)peak * height);
            cairo_rectangle(canvas->cr, timeline->axis.left + column, top + height - tall, 1, tall);
        }
        cairo_fill(canvas->cr);
    }
    for (guint i = 0; has_intervals && i < timeline->intervals->len; i++) {
        const PgInterval *interval = &g_array_index(timeline->intervals, PgInterval, i);
        double left =
            round(MAX(time_axis_x(&timeline->axis, interval->start_time_ns), timeline->axis.left));
        double end = round(MIN(time_axis_x(&timeline->axis, interval->end_time_ns), right));
        double tall = ceil(MIN((double)interval->pages / (double)peak, 1) * height);
        if (end > left)
            canvas_box(canvas, canvas->palette->tones[TONE_FILE], left, top + height - tall,
                       end - left, tall);
    }
    name_lane(canvas, top,
              has_intervals                                             ? "Working set"
              : pg_run_is_counted(timeline->session->run->head->header) ? "Resident"
              : session_has_faults(timeline->session)                   ? "Mapped memory"
                                                                        : "Touched memory",
              pg_format_size((uint64_t)peak << timeline->session->run->head->page_shift));
}

void timeline_draw(const Timeline *timeline, const Canvas *canvas)
{
    int height = address_height(timeline, canvas->height);
    draw_stripes(timeline, canvas, height);
    time_axis_draw_ruler(&timeline->axis, canvas, timeline->session);
    draw_dots(timeline, canvas, height);

    gboolean faults = session_has_faults(timeline->session);
    double top = RULER_HEIGHT + height + LANE_GAP;
    draw_rate_lane(timeline, canvas, top, faults ? "Faults" : "Touches",
                   main_series(timeline->session));
    top += lane_height(canvas->height) + LANE_GAP;
    if (has_swap(timeline->session)) {
        draw_rate_lane(timeline, canvas, top, "Swapping", swap_series);
        top += lane_height(canvas->height) + LANE_GAP;
    }
    if (has_reads(timeline->session)) {
        draw_read_lane(timeline, canvas, top);
        top += lane_height(canvas->height) + LANE_GAP;
    }
    draw_memory_lane(timeline, canvas, top);
    time_axis_draw_milestones(&timeline->axis, canvas, timeline->session, RULER_HEIGHT, TRUE);
}

static void append_series(GString *markup, const Palette *palette, const Session *session,
                          const Series *series)
{
    for (; series->kinds; series++)
        if (session->run->head->totals[__builtin_ctzll(series->kinds)])
            legend_append(markup, palette->tones[series->tone], series->name);
}

GString *timeline_legend(const Session *session, const Palette *palette)
{
    static const char *const accesses[] = {"exec", "read", "write", "by the kernel"};
    const PgModel *head = session->run->head;
    gboolean faults = session_has_faults(session);
    GString *markup = g_string_new(NULL);
    for (size_t i = 0; !faults && i < G_N_ELEMENTS(accesses); i++)
        legend_append(markup, palette->tones[TONE_EXEC + i], accesses[i]);
    append_series(markup, palette, session, main_series(session));
    append_series(markup, palette, session, swap_series);
    append_series(markup, palette, session, read_series);
    if (head->totals[PG_KIND(UNMAP)])
        legend_append(markup, palette->tones[TONE_EVICTED], "page-out");
    if (head->header->interval_instructions)
        legend_append(markup, palette->tones[TONE_OTHER], "touched so far");
    legend_append(markup, palette->tones[TONE_FILE],
                  faults                                ? "resident"
                  : head->header->interval_instructions ? "working set"
                                                        : "touched so far");
    if (pg_run_is_counted(head->header))
        g_string_append(markup, "Counted events have no dots.");
    else if (has_swap(session))
        legend_append(markup, palette->tones[TONE_SWAPPED], "in swap");
    return markup;
}
