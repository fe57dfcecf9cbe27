#include "viewer/widgets/canvas.h"

#include <math.h>

#define TEXT_SCALE 0.92

Canvas canvas_begin(GtkWidget *widget, cairo_t *cr)
{
    Canvas canvas = {.cr = cr,
                     .palette = palette_of(widget),
                     .text = gtk_widget_create_pango_layout(widget, "Xg"),
                     .width = gtk_widget_get_allocated_width(widget),
                     .height = gtk_widget_get_allocated_height(widget)};
    PangoAttrList *attributes = pango_attr_list_new();
    pango_attr_list_insert(attributes, pango_attr_scale_new(TEXT_SCALE));
    pango_layout_set_attributes(canvas.text, attributes);
    pango_attr_list_unref(attributes);
    pango_layout_set_ellipsize(canvas.text, PANGO_ELLIPSIZE_END);
    pango_layout_set_auto_dir(canvas.text, FALSE);
    pango_layout_get_pixel_size(canvas.text, NULL, &canvas.line_height);
    canvas_box(&canvas, canvas.palette->tones[TONE_BACKGROUND], 0, 0, canvas.width, canvas.height);
    return canvas;
}

void canvas_end(Canvas *canvas)
{
    g_object_unref(canvas->text);
}

void canvas_set_colour(const Canvas *canvas, Colour colour, double alpha)
{
    cairo_set_source_rgba(canvas->cr, (colour >> 16 & 0xff) / 255.0, (colour >> 8 & 0xff) / 255.0,
                          (colour & 0xff) / 255.0, alpha);
}

void canvas_box(const Canvas *canvas, Colour colour, double x, double y, double width,
                double height)
{
    canvas_set_colour(canvas, colour, 1);
    cairo_rectangle(canvas->cr, x, y, width, height);
    cairo_fill(canvas->cr);
}

int canvas_text(const Canvas *canvas, Colour colour, double x, double y, double room,
                const char *text)
{
    if (!text || fabs(room) < 14 || y < -canvas->line_height || y > canvas->height)
        return 0;
    pango_layout_set_width(canvas->text, (int)fabs(room) * PANGO_SCALE);
    pango_layout_set_text(canvas->text, text, -1);
    int width;
    pango_layout_get_pixel_size(canvas->text, &width, NULL);
    canvas_set_colour(canvas, colour, 1);
    cairo_move_to(canvas->cr, round(room < 0 ? x - width : x), round(y));
    pango_cairo_show_layout(canvas->cr, canvas->text);
    cairo_new_path(canvas->cr);
    return width;
}

void canvas_focus(const Canvas *canvas, GtkWidget *widget)
{
    if (gtk_widget_has_visible_focus(widget))
        gtk_render_focus(gtk_widget_get_style_context(widget), canvas->cr, 0, 0, canvas->width,
                         canvas->height);
}
