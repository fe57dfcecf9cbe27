/* Draws the refaults under each limit of memory as SVG, in one chart with swap and one without. */
#include "lib/report/html/svg.h"

#define STEP_COUNT 512
#define LEAST_LABELLED_PERCENT 15 /* A narrower span has no room for a word. */
#define MARGIN_FRACTION 10        /* The axis goes on past the peak by this part of it. */

typedef struct {
    const PgCurve *curve;
    GString *markup;
    uint64_t step_bytes;
    uint64_t refaults[PG_SWAPPING_COUNT][STEP_COUNT];
    uint64_t top; /* Both charts have this scale, so that they can be compared. */
} Limits;

static double percent_of(const Limits *limits, uint64_t size_bytes)
{
    return MIN(100 * (double)size_bytes / (double)limits->step_bytes / STEP_COUNT, 100);
}

static uint64_t least_limit_bytes(const Limits *limits, PgSwapping swapping)
{
    return swapping == PG_WITHOUT_SWAP ? limits->curve->anonymous_peak_bytes : 0;
}

static void append_axis(const Limits *limits)
{
    uint64_t gap_bytes = 1;
    while (limits->step_bytes * STEP_COUNT / gap_bytes >= PG_SVG_MAX_TICKS)
        gap_bytes *= 2;
    g_string_append(limits->markup, "<svg class=\"axis\">");
    for (uint64_t size_bytes = 0; percent_of(limits, size_bytes) <= 100 - PG_SVG_EDGE_PERCENT;
         size_bytes += gap_bytes)
        pg_svg_append_tick(limits->markup, percent_of(limits, size_bytes),
                           size_bytes ? pg_size(size_bytes) : pg_count(0));
    g_string_append(limits->markup, "</svg>");
}

static void append_chart(const Limits *limits, PgSwapping swapping, const char *title)
{
    GString *markup = limits->markup;
    uint64_t least_bytes = least_limit_bytes(limits, swapping);
    uint64_t floor_bytes = pg_curve_floor_bytes(limits->curve, swapping);
    pg_html_append(markup, "<figure><figcaption>", pg_text(title), "</figcaption>");
    pg_html_append(markup, "<p class=\"scale\">", pg_count_of(limits->top, "refault"),
                   "</p><svg class=\"chart marked\">");
    pg_svg_append_percent(g_string_append(markup, "<rect class=\"span\""), "width",
                          percent_of(limits, least_bytes));
    g_string_append(markup, "/>");
    if (percent_of(limits, least_bytes) > LEAST_LABELLED_PERCENT) {
        pg_svg_append_percent(g_string_append(markup, "<text class=\"killed\" y=\"55%\""), "x",
                              percent_of(limits, least_bytes) / 2);
        g_string_append(markup, ">killed</text>");
    }
    pg_svg_begin_shapes(markup, STEP_COUNT);
    pg_svg_append_outline(g_string_append(markup, "<path class=\"series-0\""),
                          limits->refaults[swapping], STEP_COUNT, MAX(limits->top, 1));
    pg_svg_append_marker(g_string_append(markup, "/></svg>"), percent_of(limits, floor_bytes),
                         PG_PHRASE("floor, {}", pg_size(floor_bytes)));
    g_string_append(markup, "</svg>");
    append_axis(limits);
    if (least_bytes)
        pg_html_append(markup, "<ul class=\"legend\"><li class=\"killed\">",
                       PG_PHRASE("A limit under {} means a kill, since that much was anonymous",
                                 pg_size(least_bytes)),
                       "</li></ul>");
    g_string_append(markup, "</figure>");
}

void pg_html_limit_curve(PgDocument *document, const PgCurve *curve)
{
    g_autoptr(GString) markup = g_string_new("<section class=\"limits\"><h2>Curve of limits</h2>");
    uint64_t length_bytes = curve->peak_bytes + curve->peak_bytes / MARGIN_FRACTION;
    Limits limits = {.curve = curve, .markup = markup, .step_bytes = length_bytes / STEP_COUNT + 1};
    for (PgSwapping swapping = 0; swapping < PG_SWAPPING_COUNT; swapping++) {
        for (guint step = 0; step < STEP_COUNT; step++) {
            uint64_t limit_bytes = step * limits.step_bytes;
            if (limit_bytes >= least_limit_bytes(&limits, swapping))
                limits.refaults[swapping][step] = pg_curve_refaults(curve, swapping, limit_bytes);
            limits.top = MAX(limits.top, limits.refaults[swapping][step]);
        }
    }
    pg_html_append(markup, "<p class=\"note\">",
                   PG_PHRASE("The height is how many pages would have been read back in {} under "
                             "each limit. A page counts at most once between two samples, so below "
                             "the floor the true number may be far higher.",
                             pg_time(curve->duration_ns)),
                   "</p>");
    append_chart(&limits, PG_WITH_SWAP, "With swap");
    append_chart(&limits, PG_WITHOUT_SWAP, "Without swap");
    pg_html_write((PgHtml *)document, PG_HTML_ALONE, g_string_append(markup, "</section>"));
}
