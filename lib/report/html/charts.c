/* Draws a timeline or a curve as SVG, which needs no script. */
#include "lib/base/quantity.h"
#include "lib/report/html/svg.h"

#define MAX_CURVE_STEPS 512
#define LANE_PIXELS 24
#define MIN_SPAN_PERCENT 0.4

typedef struct {
    const PgTimelinePicture *picture;
    const PgTimeline *timeline;
    GString *markup;
} Charts;

void pg_html_curve(PgDocument *document, const GArray *counts, const PgValue *first,
                   const PgValue *last)
{
    uint64_t values[MAX_CURVE_STEPS] = {0};
    guint step_count = MIN(counts->len, MAX_CURVE_STEPS);
    uint64_t top = 1;
    for (guint i = 0; i < counts->len; i++) {
        uint64_t *value = &values[(uint64_t)i * step_count / counts->len];
        *value = MAX(*value, g_array_index(counts, uint64_t, i));
        top = MAX(top, *value);
    }
    g_autoptr(GString) markup = g_string_new("<figure>");
    pg_html_append(markup, "<p class=\"scale\">", pg_count(top), "</p><svg class=\"chart\">");
    pg_svg_begin_shapes(markup, step_count);
    pg_svg_append_outline(g_string_append(markup, "<path class=\"series-0\""), values, step_count,
                          top);
    pg_html_append(markup, "/></svg></svg><p class=\"ends\"><span>", *first, "</span>");
    pg_html_append(markup, "<span>", *last, "</span></p></figure>");
    pg_html_write((PgHtml *)document, PG_HTML_ALONE, markup);
}

/* Returns how far along the timeline a moment lies, from 0 to 100. */
static double percent_of(const PgTimeline *timeline, uint64_t time_ns)
{
    double steps = (double)(time_ns - MIN(time_ns, timeline->start_ns)) / (double)timeline->step_ns;
    return MIN(100 * steps / timeline->step_count, 100);
}

/* Appends a rectangle over a finding's span, which stays visible even if it is only a moment. */
static void append_span(const Charts *charts, const PgFinding *finding)
{
    double from = percent_of(charts->timeline, finding->from_ns);
    double width = MAX(percent_of(charts->timeline, finding->until_ns) - from, MIN_SPAN_PERCENT);
    pg_svg_append_percent(g_string_append(charts->markup, "<rect class=\"span\""), "x",
                          MIN(from, 100 - width));
    pg_svg_append_percent(charts->markup, "width", width);
    g_string_append(charts->markup, "/>");
}

/* Gives each finding a lane above the charts, with a link to its card. */
static void append_lanes(const Charts *charts)
{
    GString *markup = charts->markup;
    const PgTimelinePicture *picture = charts->picture;
    g_string_append_printf(markup, "<svg class=\"lanes\" height=\"%u\">",
                           picture->finding_count * LANE_PIXELS);
    for (guint i = 0; i < picture->finding_count; i++) {
        const PgFinding *finding = picture->findings[i];
        g_string_append_printf(markup, "<a href=\"#finding-%u\"><svg y=\"%u\" height=\"%d\">",
                               i + 1, i * LANE_PIXELS, LANE_PIXELS);
        append_span(charts, finding);
        double from = percent_of(charts->timeline, finding->from_ns);
        gboolean is_late = from > 50;
        pg_svg_append_percent(g_string_append(markup, "<text y=\"14\""), "x",
                              is_late ? percent_of(charts->timeline, finding->until_ns) : from);
        g_string_append_printf(markup, " text-anchor=\"%s\">%u. %s</text></svg></a>",
                               is_late ? "end" : "start", i + 1,
                               pg_finding_kind_title(finding->kind));
    }
    g_string_append(markup, "</svg>");
}

static void append_clock_axis(const Charts *charts, uint64_t origin_ns, uint64_t length_ns)
{
    const PgTimeline *timeline = charts->timeline;
    uint64_t wall_ns = charts->picture->origin_wall_ns + (timeline->start_ns - origin_ns);
    uint64_t gap_ns = pg_clock_step_ns(length_ns / PG_SVG_MAX_TICKS + 1);
    uint64_t first_ns = pg_clock_wait_ns(wall_ns, gap_ns);
    g_string_append(charts->markup, "<svg class=\"axis\">");
    for (int tick = 0; tick < PG_SVG_MAX_TICKS; tick++) {
        uint64_t since_ns = first_ns + tick * gap_ns;
        double x = percent_of(timeline, timeline->start_ns + since_ns);
        if (x > 100 - PG_SVG_EDGE_PERCENT)
            break;
        g_autofree char *label =
            pg_format_date(wall_ns + since_ns, pg_clock_format(gap_ns, length_ns));
        pg_svg_append_tick(charts->markup, x, pg_text(label));
    }
    g_string_append(charts->markup, "</svg>");
}

/* Marks round times, which are counted from the start of the run. */
static void append_axis(const Charts *charts)
{
    const PgTimeline *timeline = charts->timeline;
    uint64_t origin_ns = MIN(charts->picture->origin_ns, timeline->start_ns);
    uint64_t length_ns = timeline->step_ns * timeline->step_count;
    if (charts->picture->origin_wall_ns && length_ns >= PG_CLOCK_AXIS_NS) {
        append_clock_axis(charts, origin_ns, length_ns);
        return;
    }
    uint64_t gap_ns = 1;
    for (int turn = 0; length_ns / gap_ns >= PG_SVG_MAX_TICKS; turn++)
        gap_ns = turn % 3 == 1 ? gap_ns / 2 * 5 : gap_ns * 2;
    g_string_append(charts->markup, "<svg class=\"axis\">");
    uint64_t first_ns = (timeline->start_ns - origin_ns + gap_ns - 1) / gap_ns * gap_ns;
    for (int tick = 0; tick < PG_SVG_MAX_TICKS; tick++) {
        uint64_t time_ns = first_ns + tick * gap_ns;
        double x = percent_of(timeline, origin_ns + time_ns);
        if (x > 100 - PG_SVG_EDGE_PERCENT)
            break;
        /* In a short span of a long run, the times since the start would all round alike. */
        gboolean is_relative = tick && first_ns / gap_ns > 50;
        PgValue label = is_relative ? PG_PHRASE("+{}", pg_time(time_ns - first_ns))
                        : time_ns   ? pg_time(time_ns)
                                    : pg_count(0);
        pg_svg_append_tick(charts->markup, x, label);
    }
    g_string_append(charts->markup, "</svg>");
}

static PgValue amount_of(PgLevel level, uint64_t amount)
{
    return level == PG_LEVEL_WAITED_NS  ? pg_time(amount)
           : level == PG_LEVEL_PAGE_INS ? pg_count(amount)
                                        : pg_size(amount);
}

/* Returns a series' peak if the level is memory, and its sum otherwise. */
static uint64_t figure_of(const PgSeries *series, PgLevel level)
{
    uint64_t figure = 0;
    for (guint step = 0; step < PG_TIMELINE_STEPS; step++) {
        uint64_t value = series->values[level][step];
        figure = level == PG_LEVEL_HELD_BYTES ? MAX(figure, value) : figure + value;
    }
    return figure;
}

static void append_colour(GString *markup, const char *tag, const PgSeries *series, guint index)
{
    if (series->name)
        g_string_append_printf(markup, "<%s class=\"series-%u\"", tag, index);
    else
        g_string_append_printf(markup, "<%s class=\"series-rest\"", tag);
}

static PgValue name_of(const PgSeries *series)
{
    return pg_or(pg_text(series->name), "all others");
}

/* The legend begins with the series that is largest in this chart. */
static void append_legend(const Charts *charts, PgLevel level)
{
    const GPtrArray *all = charts->timeline->series;
    uint64_t figures[PG_PICTURE_SERIES + 1] = {0};
    for (guint i = 0; i < all->len; i++)
        figures[i] = figure_of(all->pdata[i], level);
    g_string_append(charts->markup, "<ul class=\"legend\">");
    for (;;) {
        guint next = 0;
        for (guint i = 1; i < all->len; i++)
            next = figures[i] > figures[next] ? i : next;
        if (!figures[next])
            break;
        append_colour(charts->markup, "li", all->pdata[next], next);
        pg_html_append(charts->markup, ">", name_of(all->pdata[next]), " ");
        pg_html_append(charts->markup, "<span>", amount_of(level, figures[next]), "</span></li>");
        figures[next] = 0;
    }
    g_string_append(charts->markup, "</ul>");
}

/* The series are stacked by drawing the tallest sum first, and each lower one in front of it. */
static void append_chart(const Charts *charts, PgLevel level)
{
    const PgTimeline *timeline = charts->timeline;
    GString *markup = charts->markup;
    uint64_t sums[PG_TIMELINE_STEPS] = {0};
    uint64_t top = 0;
    for (guint step = 0; step < timeline->step_count; step++) {
        for (guint i = 0; i < timeline->series->len; i++)
            sums[step] += ((const PgSeries *)timeline->series->pdata[i])->values[level][step];
        top = MAX(top, sums[step]);
    }
    pg_html_append(markup, "<figure><figcaption>", pg_text(charts->picture->titles[level]),
                   top ? "</figcaption>" : ": none</figcaption></figure>");
    if (!top)
        return;
    pg_html_append(markup, "<p class=\"scale\">", amount_of(level, top),
                   level == PG_LEVEL_HELD_BYTES ? "" : " in a step");
    const char *moment = charts->picture->moment;
    g_string_append_printf(markup, "</p><svg class=\"chart%s\">", moment ? " marked" : "");
    for (guint i = 0; i < charts->picture->finding_count; i++)
        append_span(charts, charts->picture->findings[i]);
    pg_svg_begin_shapes(markup, timeline->step_count);
    for (guint i = timeline->series->len; i-- > 0;) {
        const PgSeries *series = timeline->series->pdata[i];
        if (!figure_of(series, level))
            continue;
        append_colour(markup, "path", series, i);
        pg_svg_append_outline(markup, sums, timeline->step_count, top);
        pg_html_append(markup, "><title>", name_of(series), "</title></path>");
        for (guint step = 0; step < timeline->step_count; step++)
            sums[step] -= series->values[level][step];
    }
    g_string_append(markup, "</svg>");
    if (moment)
        pg_svg_append_marker(markup, percent_of(timeline, charts->picture->moment_ns),
                             pg_text(moment));
    g_string_append(markup, "</svg>");
    append_axis(charts);
    append_legend(charts, level);
    g_string_append(markup, "</figure>");
}

static void append_charts(const Charts *charts, const char *grouping)
{
    g_string_append_printf(charts->markup, "<div class=\"%s\">", grouping);
    for (PgLevel level = 0; level < PG_LEVEL_COUNT; level++)
        if (charts->timeline->knows[level])
            append_chart(charts, level);
    g_string_append(charts->markup, "</div>");
}

void pg_html_timeline(PgDocument *document, const PgTimelinePicture *picture)
{
    g_autoptr(GString) markup = g_string_new("<section class=\"timeline\">");
    Charts charts = {picture, picture->by_program, markup};
    pg_html_append(markup, "<h2>", pg_text(picture->heading), "</h2>");
    pg_html_append(markup, "<p class=\"note\">", picture->note, "</p>");
    if (picture->by_cgroup)
        g_string_append(markup, "<input type=\"radio\" name=\"grouping\" id=\"by-program\" checked>"
                                "<label for=\"by-program\">By program</label>"
                                "<input type=\"radio\" name=\"grouping\" id=\"by-cgroup\">"
                                "<label for=\"by-cgroup\">By cgroup</label>");
    if (picture->finding_count)
        append_lanes(&charts);
    append_charts(&charts, "by-program");
    if (picture->by_cgroup)
        append_charts(&(Charts){picture, picture->by_cgroup, markup}, "by-cgroup");
    pg_html_write((PgHtml *)document, PG_HTML_ALONE, g_string_append(markup, "</section>"));
}
