#include "lib/report/html/svg.h"

#include <math.h>

#define CHART_HEIGHT 1000 /* A shape's height is counted in this many parts. */
#define MARKER_EDGE_PERCENT 15

void pg_svg_append_percent(GString *markup, const char *name, double percent)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append_printf(markup, " %s=\"%s%%\"", name,
                           g_ascii_formatd(digits, sizeof digits, "%.2f", percent));
}

void pg_svg_begin_shapes(GString *markup, guint step_count)
{
    g_string_append_printf(markup, "<svg viewBox=\"0 0 %u %d\" preserveAspectRatio=\"none\">",
                           step_count, CHART_HEIGHT);
}

void pg_svg_append_outline(GString *markup, const uint64_t *values, guint count, uint64_t top)
{
    long y = CHART_HEIGHT;
    g_string_append_printf(markup, " d=\"M0 %ld", y);
    for (guint step = 0; step < count; step++) {
        long next_y = CHART_HEIGHT - lround((double)values[step] / (double)top * CHART_HEIGHT);
        if (next_y != y)
            g_string_append_printf(markup, "H%uV%ld", step, y = next_y);
    }
    g_string_append_printf(markup, "H%uV%dZ\"", count, CHART_HEIGHT);
}

void pg_svg_append_tick(GString *markup, double x, PgValue label)
{
    pg_svg_append_percent(g_string_append(markup, "<rect"), "x", x);
    pg_svg_append_percent(g_string_append(markup, "/><text y=\"17\""), "x", x);
    g_string_append_printf(markup, " text-anchor=\"%s\"",
                           x < PG_SVG_EDGE_PERCENT ? "start" : "middle");
    pg_html_append(markup, ">", label, "</text>");
}

void pg_svg_append_marker(GString *markup, double x, PgValue label)
{
    pg_svg_append_percent(g_string_append(markup, "<g class=\"marker\"><rect"), "x", x);
    pg_svg_append_percent(g_string_append(markup, "/><text y=\"-6\""), "x", x);
    g_string_append_printf(markup, " text-anchor=\"%s\"",
                           x < MARKER_EDGE_PERCENT         ? "start"
                           : x > 100 - MARKER_EDGE_PERCENT ? "end"
                                                           : "middle");
    pg_html_append(markup, ">", label, "</text></g>");
}
