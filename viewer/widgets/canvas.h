/* Boxes and lines of text, for the widgets that draw themselves. */
#pragma once

#include "viewer/widgets/palette.h"

typedef struct {
    cairo_t *cr;
    const Palette *palette;
    PangoLayout *text;
    int width;
    int height;
    int line_height;
} Canvas;

/* Paints the widget's background, and returns a canvas for canvas_end() to release. */
Canvas canvas_begin(GtkWidget *widget, cairo_t *cr);
void canvas_end(Canvas *canvas);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Canvas, canvas_end)

void canvas_set_colour(const Canvas *canvas, Colour colour, double alpha);
void canvas_box(const Canvas *canvas, Colour colour, double x, double y, double width,
                double height);

/*
 * Draws plain text, shortened to `room` pixels, and returns the width that it took. If `room` is
 * negative, the text ends at `x` instead of starting there.
 */
int canvas_text(const Canvas *canvas, Colour colour, double x, double y, double room,
                const char *text);

/* Draws the focus ring, if the widget has the keyboard's focus. */
void canvas_focus(const Canvas *canvas, GtkWidget *widget);
