/*
 * The parts of which the page's charts are made. The shapes stretch with the page, and the labels
 * lie outside them, so they keep their size on a phone. Places along a chart run from 0 to 100.
 */
#pragma once

#include "lib/report/html/page.h"

#define PG_SVG_MAX_TICKS 6
#define PG_SVG_EDGE_PERCENT 6 /* A label that is centred this near to an edge would be cut off. */

/* Appends an attribute such as x="12.50%", whatever the locale. */
void pg_svg_append_percent(GString *markup, const char *name, double percent);

/* Opens the element that holds a chart's shapes. */
void pg_svg_begin_shapes(GString *markup, guint step_count);

/*
 * Appends the outline of a shape that stands on the axis, and in which `top` has the full height.
 */
void pg_svg_append_outline(GString *markup, const uint64_t *values, guint count, uint64_t top);

/* Appends a mark and its label to an axis. */
void pg_svg_append_tick(GString *markup, double x, PgValue label);

/* Appends a line across a chart, with a label above the chart. */
void pg_svg_append_marker(GString *markup, double x, PgValue label);
