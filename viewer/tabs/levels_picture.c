#include "viewer/tabs/levels_picture.h"

#include <math.h>

#include "lib/report/value.h"
#include "viewer/data/playhead.h"
#include "viewer/data/text.h"
#include "viewer/widgets/widgets.h"

#define GUTTER 128
#define MARGIN 10
#define RULER_HEIGHT 22
#define LANE_GAP 9
#define SPAN_HEIGHT 18
#define MAX_SPAN_ROWS 4
#define MAX_SPANS 40
#define LEAST_SPAN_PIXELS 16
#define HEAD_CHARACTERS 18
#define TAIL_CHARACTERS 26

/* The bar of a finding. It is wide enough for its number, even if the finding is of one moment. */
typedef struct {
    double left;
    double right;
    double top;
} Span;

typedef struct {
    PgLevel level;
    double top;
    double height;
    uint64_t peak; /* This is the largest sum of all series in one step. */
    uint64_t total;
} Lane;

typedef struct {
    Span spans[MAX_SPANS];
    guint span_count;
    Lane lanes[PG_LEVEL_COUNT];
    guint lane_count;
} Layout;

LevelsPicture levels_picture_of(const Session *session, const PgFindings *findings,
                                const PgTimeline *timeline, GtkWidget *widget)
{
    int width = MAX(gtk_widget_get_allocated_width(widget) - GUTTER - MARGIN, 1);
    return (LevelsPicture){session,
                           findings,
                           timeline,
                           {session->run->start_ns, playhead_end_ns(session), GUTTER, width},
                           gtk_widget_get_allocated_height(widget),
                           0,
                           FALSE};
}

static gboolean is_free(const Layout *layout, const Span *span)
{
    for (const Span *other = layout->spans; other < layout->spans + layout->span_count; other++)
        if (other->top == span->top && other->left < span->right && span->left < other->right)
            return FALSE;
    return TRUE;
}

/* Puts each span into the first row that has room for it, and returns where the rows end. */
static double place_spans(const LevelsPicture *picture, Layout *layout)
{
    const TimeAxis *axis = &picture->axis;
    double bottom = RULER_HEIGHT - LANE_GAP;
    for (guint i = 0; picture->findings && i < MIN(picture->findings->list->len, MAX_SPANS); i++) {
        const PgFinding *finding = picture->findings->list->pdata[i];
        double end = axis->left + axis->width;
        double left =
            round(CLAMP(time_axis_x(axis, finding->from_ns), axis->left, end - LEAST_SPAN_PIXELS));
        Span span = {
            left, round(CLAMP(time_axis_x(axis, finding->until_ns), left + LEAST_SPAN_PIXELS, end)),
            RULER_HEIGHT};
        for (int row = 1; row < MAX_SPAN_ROWS && !is_free(layout, &span); row++)
            span.top += SPAN_HEIGHT;
        layout->spans[layout->span_count++] = span;
        bottom = MAX(bottom, span.top + SPAN_HEIGHT - 3);
    }
    return bottom;
}

static uint64_t sum_at(const PgTimeline *timeline, PgLevel level, guint step)
{
    uint64_t sum = 0;
    for (guint i = 0; i < timeline->series->len; i++)
        sum += ((const PgSeries *)timeline->series->pdata[i])->values[level][step];
    return sum;
}

/* Time waited says more than the count of faults, which takes its place in a run that lacks it. */
static Layout lay_out(const LevelsPicture *picture)
{
    const PgTimeline *timeline = picture->timeline;
    const PgLevel levels[] = {timeline->knows[PG_LEVEL_WAITED_NS] ? PG_LEVEL_WAITED_NS
                                                                  : PG_LEVEL_PAGE_INS,
                              PG_LEVEL_HELD_BYTES, PG_LEVEL_READ_BYTES};
    Layout layout = {0};
    double top = place_spans(picture, &layout);
    for (size_t i = 0; i < G_N_ELEMENTS(levels); i++) {
        Lane lane = {.level = levels[i],
                     .peak = levels[i] == PG_LEVEL_HELD_BYTES ? picture->peak_bytes : 0};
        for (guint step = 0; step < timeline->step_count; step++) {
            uint64_t sum = sum_at(timeline, lane.level, step);
            lane.peak = MAX(lane.peak, sum);
            lane.total += sum;
        }
        if (timeline->knows[lane.level] && (lane.total || lane.level != PG_LEVEL_READ_BYTES))
            layout.lanes[layout.lane_count++] = lane;
    }
    double pitch = floor((picture->height - top - 3) / MAX(layout.lane_count, 1));
    for (guint i = 0; i < layout.lane_count; i++) {
        layout.lanes[i].top = top + i * pitch + LANE_GAP;
        layout.lanes[i].height = MAX(pitch - LANE_GAP, 1);
    }
    return layout;
}

static const char *title_of(const LevelsPicture *picture, PgLevel level)
{
    static const char *const titles[PG_LEVEL_COUNT][2] = {
        [PG_LEVEL_WAITED_NS] = {"Time waited", "Time waited"},
        [PG_LEVEL_HELD_BYTES] = {"Memory touched", "Resident memory"},
        [PG_LEVEL_READ_BYTES] = {"Read from files", "Read from files"},
        [PG_LEVEL_PAGE_INS] = {"First touches", "Faults"},
    };
    return titles[level][session_has_faults(picture->session)];
}

static PgValue value_of(PgLevel level, uint64_t number)
{
    return level == PG_LEVEL_WAITED_NS  ? pg_time(number)
           : level == PG_LEVEL_PAGE_INS ? pg_count(number)
                                        : pg_size(number);
}

static char *describe_peak(const LevelsPicture *picture, const Lane *lane)
{
    if (lane->level == PG_LEVEL_HELD_BYTES)
        return pg_value_text(PG_PHRASE("up to {}", pg_size(lane->peak)));
    double rate = MIN((double)lane->peak * 1e9 / (double)picture->timeline->step_ns, 1e19);
    return pg_value_text(PG_PHRASE("up to {}/s", value_of(lane->level, (uint64_t)rate)));
}

static char *describe_total(const Lane *lane)
{
    return pg_value_text(pg_if(lane->level != PG_LEVEL_HELD_BYTES,
                               PG_PHRASE("{} in all", value_of(lane->level, lane->total))));
}

static Colour colour_of(const Palette *palette, const PgTimeline *timeline, guint index)
{
    const PgSeries *series = timeline->series->pdata[index];
    return series->name ? palette_category(palette, index) : palette->tones[TONE_EVICTED];
}

static double x_of_step(const LevelsPicture *picture, guint step)
{
    const TimeAxis *axis = &picture->axis;
    double x = time_axis_x(axis, picture->timeline->start_ns + step * picture->timeline->step_ns);
    return round(CLAMP(x, axis->left, axis->left + axis->width));
}

static void draw_lane(const LevelsPicture *picture, const Canvas *canvas, const Lane *lane)
{
    const PgTimeline *timeline = picture->timeline;
    const Colour *tones = canvas->palette->tones;
    double bottom = lane->top + lane->height;
    uint64_t sums[PG_TIMELINE_STEPS] = {0};
    double scale = lane->height / (double)MAX(lane->peak, 1);
    for (guint i = 0; i < timeline->series->len; i++) {
        const uint64_t *values =
            ((const PgSeries *)timeline->series->pdata[i])->values[lane->level];
        canvas_set_colour(canvas, colour_of(canvas->palette, timeline, i), 1);
        for (guint step = 0; step < timeline->step_count; step++) {
            double low = round((double)sums[step] * scale);
            sums[step] += values[step];
            double high = round((double)sums[step] * scale);
            double left = x_of_step(picture, step);
            if (high > low)
                cairo_rectangle(canvas->cr, left, bottom - high,
                                MAX(x_of_step(picture, step + 1) - left, 1), high - low);
        }
        cairo_fill(canvas->cr);
    }
    canvas_box(canvas, tones[TONE_RULE], 0, bottom, canvas->width, 1);
    g_autofree char *peak = describe_peak(picture, lane);
    g_autofree char *total = describe_total(lane);
    const char *lines[] = {title_of(picture, lane->level), peak, total};
    for (int i = 0; i < 3 && (i == 0 || (i + 1) * canvas->line_height <= lane->height + 3); i++)
        canvas_text(canvas, tones[i ? TONE_DIM : TONE_TEXT], 8,
                    lane->top - 3 + i * canvas->line_height, GUTTER - 12, lines[i]);
}

static void draw_span(const LevelsPicture *picture, const Canvas *canvas, const Span *span,
                      guint index)
{
    const Colour *tones = canvas->palette->tones;
    const PgFinding *finding = picture->findings->list->pdata[index];
    Colour colour = tones[overview_is_chosen(picture->session, finding) ? TONE_ACCENT : TONE_DIM];
    double width = span->right - span->left - 1;
    canvas_box(canvas, colour, span->left, span->top, width, SPAN_HEIGHT - 2);
    const char *title = pg_finding_kind_title(finding->kind);
    g_autofree char *text = g_strdup_printf("%u  %s", index + 1, width > 70 ? title : "");
    canvas_text(canvas, tones[TONE_BACKGROUND], span->left + 4,
                span->top + (SPAN_HEIGHT - 2 - canvas->line_height) / 2.0, MAX(width - 6, 24),
                g_strchomp(text));
}

void levels_picture_draw(const LevelsPicture *picture, const Canvas *canvas)
{
    const Session *session = picture->session;
    Layout layout = lay_out(picture);
    time_axis_draw_ruler(&picture->axis, canvas, session);
    if (session->until_ns && !picture->hides_range)
        time_axis_draw_range(&picture->axis, canvas, session->from_ns, session->until_ns);
    for (guint i = 0; i < layout.lane_count; i++)
        draw_lane(picture, canvas, &layout.lanes[i]);
    if (layout.span_count)
        canvas_text(canvas, canvas->palette->tones[TONE_TEXT], 8, RULER_HEIGHT, GUTTER - 12,
                    "Findings");
    /* Where rows run out, the graver finding is drawn over the lesser one. */
    for (guint i = layout.span_count; i-- > 0;)
        draw_span(picture, canvas, &layout.spans[i], i);
    if (layout.lane_count)
        time_axis_draw_milestones(&picture->axis, canvas, session, layout.lanes[0].top - 3, TRUE);
}

int levels_picture_finding_at(const LevelsPicture *picture, double x, double y)
{
    Layout layout = {0};
    place_spans(picture, &layout);
    for (guint i = 0; i < layout.span_count; i++) {
        const Span *span = &layout.spans[i];
        if (x >= span->left && x < span->right && y >= span->top && y < span->top + SPAN_HEIGHT)
            return (int)i;
    }
    return -1;
}

/* Finds the lane and the step at a point, or returns FALSE if there is none. */
static gboolean locate(const LevelsPicture *picture, double x, double y, Lane *lane, guint *step)
{
    const PgTimeline *timeline = picture->timeline;
    uint64_t time_ns = MAX(time_axis_time(&picture->axis, x), timeline->start_ns);
    *step = MIN((time_ns - timeline->start_ns) / timeline->step_ns, timeline->step_count - 1);
    Layout layout = lay_out(picture);
    for (guint i = 0; timeline->step_count && x >= picture->axis.left && i < layout.lane_count;
         i++) {
        *lane = layout.lanes[i];
        if (y >= lane->top && y <= lane->top + lane->height)
            return TRUE;
    }
    return FALSE;
}

const PgSeries *levels_picture_series_at(const LevelsPicture *picture, double x, double y)
{
    Lane lane;
    guint step;
    if (!locate(picture, x, y, &lane, &step))
        return NULL;
    double rest = (lane.top + lane.height - y) / lane.height * (double)lane.peak;
    for (guint i = 0; i < picture->timeline->series->len; i++) {
        const PgSeries *series = picture->timeline->series->pdata[i];
        rest -= (double)series->values[lane.level][step];
        if (rest < 0)
            return series;
    }
    return NULL;
}

static const char *name_of(const PgSeries *series)
{
    return series->name ?: "all others";
}

char *levels_picture_describe_point(const LevelsPicture *picture, double x, double y)
{
    const PgTimeline *timeline = picture->timeline;
    Lane lane;
    guint step;
    if (!locate(picture, x, y, &lane, &step))
        return NULL;
    g_autofree char *from =
        text_date(picture->session, timeline->start_ns + step * timeline->step_ns);
    GString *text = g_string_new(NULL);
    pg_value_append(text,
                    &PG_PHRASE("{} in the {} from {}", pg_text(title_of(picture, lane.level)),
                               pg_time(timeline->step_ns), pg_text(from)),
                    FALSE);
    for (guint i = 0; i < timeline->series->len; i++) {
        const PgSeries *series = timeline->series->pdata[i];
        uint64_t number = series->values[lane.level][step];
        if (number)
            pg_value_append(
                text,
                &PG_PHRASE("\n{}: {}", pg_text(name_of(series)), value_of(lane.level, number)),
                FALSE);
    }
    return g_string_free(text, FALSE);
}

static char *describe_lanes(const LevelsPicture *picture)
{
    Layout layout = lay_out(picture);
    GString *text = g_string_new(NULL);
    for (const Lane *lane = layout.lanes; lane < layout.lanes + layout.lane_count; lane++) {
        g_autofree char *figure = lane->level == PG_LEVEL_HELD_BYTES ? describe_peak(picture, lane)
                                                                     : describe_total(lane);
        g_string_append_printf(text, "%s%s: %s", text->len ? "\n" : "",
                               title_of(picture, lane->level), figure);
    }
    return g_string_free(text, FALSE);
}

/* Both ends of a name matter, as in "freed, from load (app.py:12)", so its middle is left out. */
static char *shorten(const char *name)
{
    glong length = g_utf8_strlen(name, -1);
    if (length <= HEAD_CHARACTERS + TAIL_CHARACTERS + 1)
        return g_strdup(name);
    g_autofree char *head = g_utf8_substring(name, 0, HEAD_CHARACTERS);
    return g_strconcat(head, "…", g_utf8_offset_to_pointer(name, length - TAIL_CHARACTERS), NULL);
}

static GString *make_legend(const LevelsPicture *picture, const Palette *palette)
{
    GString *markup = g_string_new(NULL);
    for (guint i = 0; i < picture->timeline->series->len; i++) {
        const char *name = name_of(picture->timeline->series->pdata[i]);
        g_autofree char *shown = shorten(name);
        legend_append(markup, colour_of(palette, picture->timeline, i), shown);
    }
    return markup;
}

void levels_picture_explain(const LevelsPicture *picture, GtkWidget *drawing, GtkWidget *legend)
{
    g_autoptr(GString) markup =
        picture ? make_legend(picture, palette_of(drawing)) : g_string_new(NULL);
    legend_set(legend, markup);
    g_autofree char *words = picture ? describe_lanes(picture) : g_strdup("");
    atk_object_set_description(gtk_widget_get_accessible(drawing), words);
    gtk_widget_queue_draw(drawing);
}
