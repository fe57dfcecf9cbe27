#include "viewer/tabs/map_area.h"

#include <math.h>

#include "viewer/data/page.h"
#include "viewer/data/playhead.h"
#include "viewer/tabs/map_picture.h"
#include "viewer/widgets/widgets.h"

#define FADE_MS 40
#define SCROLL_PIXELS 60
#define DRAG_THRESHOLD 4

struct MapArea {
    Session *session;
    PlaceKind kind;
    void (*laid_out)(void *);
    void *data;
    GtkWidget *widget;
    GtkWidget *drawing;
    GtkWidget *scrollbar;
    GtkAdjustment *scroll;

    PgFilter *spaces;
    Colouring colouring;
    gboolean fits; /* The zoom follows the content. */
    int zoom;
    GArray *bands; /* This is NULL when the bands must be made again. */
    MapLayout layout;

    gboolean must_reveal;
    guint fade_timer;
    double wheel; /* This is what is left of a smooth scroll towards the next zoom. */
    Point press;
    double press_top;
    gboolean is_pressed;
    gboolean is_dragging;
};

static double top_of(const MapArea *area)
{
    return floor(gtk_adjustment_get_value(area->scroll));
}

static int height_of(const MapArea *area)
{
    return gtk_widget_get_allocated_height(area->drawing);
}

static void invalidate(MapArea *area)
{
    g_clear_pointer(&area->bands, g_array_unref);
    gtk_widget_queue_draw(area->drawing);
}

/* Returns the layout, which it makes again if need be, or NULL if there is nothing to show. */
static const MapLayout *layout_of(MapArea *area)
{
    if (!session_model(area->session))
        return NULL;
    if (!area->bands) {
        int width = gtk_widget_get_allocated_width(area->drawing);
        int height = height_of(area);
        area->bands = bands_new(area->session, area->kind, area->spaces,
                                !area->fits && map_zoom_is_detailed(area->zoom));
        if (area->fits)
            area->zoom = map_fitting_zoom(area->bands, width, height);
        area->layout = map_layout(area->bands, area->zoom, width);
        if (area->fits && area->kind != PLACE_PAGE)
            map_stretch(&area->layout, height);
        double upper = MAX(area->layout.height, height);
        gtk_widget_set_opacity(area->scrollbar, upper > height);
        if (upper != gtk_adjustment_get_upper(area->scroll) ||
            height != gtk_adjustment_get_page_size(area->scroll))
            gtk_adjustment_configure(area->scroll, top_of(area), 0, upper, SCROLL_PIXELS,
                                     0.9 * height, height);
    }
    return area->bands->len ? &area->layout : NULL;
}

/* Returns how far down the map a place lies, or NAN if it is not on the map. */
static double height_at(MapArea *area, Place place)
{
    const MapLayout *layout = layout_of(area);
    const Band *band = layout ? map_band_of(layout, place) : NULL;
    return band ? map_corner(layout, band, place.index).y + layout->row_pixels / 2.0 : NAN;
}

static Place selection_of(const MapArea *area)
{
    const PgModel *model = session_model(area->session);
    return model ? place_in(model, area->session->page, area->kind) : (Place){0};
}

static void reveal_selection(MapArea *area)
{
    double y = height_at(area, selection_of(area));
    if (y < top_of(area) || y > top_of(area) + height_of(area))
        gtk_adjustment_set_value(area->scroll, y - height_of(area) / 2.0);
}

/* Returns the page that a click means. In a cell of many, that is the first one in use. */
static Place place_under(MapArea *area, double x, double y)
{
    const MapLayout *layout = layout_of(area);
    uint64_t count = 0;
    Place place = layout ? map_place_at(layout, (Point){x, y + top_of(area)}, &count) : (Place){0};
    const PgTable *table =
        place.kind ? place_table(session_model(area->session), place.kind, place.owner) : NULL;
    if (table)
        pg_table_peek_next(table, &place.index, place.index + count);
    return place;
}

/* Zooms by some steps, and keeps the page under `point` at the same height in the view. */
static void zoom_at(MapArea *area, int steps, Point point)
{
    SESSION_LOCK(area->session);
    if (!layout_of(area))
        return;
    Place anchor = place_under(area, MAX(point.x, MAP_GUTTER), point.y);
    for (int y = (int)point.y; !anchor.kind && y >= 0; y -= 3)
        anchor = place_under(area, MAP_GUTTER, y);
    /* Past the zoom at which the whole map is in view, there is nothing more to see. */
    area->fits = steps < 0 && !map_zoom_is_detailed(area->zoom) &&
                 area->zoom + steps <
                     map_fitting_zoom(area->bands, gtk_widget_get_allocated_width(area->drawing),
                                      height_of(area));
    area->zoom = CLAMP(area->zoom + steps, MAP_FARTHEST_ZOOM, MAP_CLOSEST_ZOOM);
    invalidate(area);
    double y = height_at(area, anchor);
    if (!isnan(y))
        gtk_adjustment_set_value(area->scroll, y - point.y);
    area->laid_out(area->data);
}

/* Zooms around the selection if that is in view, and otherwise around the middle. */
static void zoom_by(MapArea *area, int steps)
{
    SESSION_LOCK(area->session);
    Place selection = selection_of(area);
    double y = height_at(area, selection) - top_of(area);
    gboolean is_in_view = y >= 0 && y <= height_of(area);
    zoom_at(area, steps, (Point){MAP_GUTTER, height_of(area) / 2.0});
    if (is_in_view && !isnan(height_at(area, selection)))
        gtk_adjustment_set_value(area->scroll, height_at(area, selection) - y);
}

void map_area_zoom_in(MapArea *area)
{
    zoom_by(area, 1);
}

void map_area_zoom_out(MapArea *area)
{
    zoom_by(area, -1);
}

void map_area_fit(MapArea *area)
{
    SESSION_LOCK(area->session);
    area->fits = TRUE;
    invalidate(area);
    gtk_adjustment_set_value(area->scroll, 0);
    area->laid_out(area->data);
}

static gboolean fade_on(void *data)
{
    MapArea *area = data;
    area->fade_timer = 0;
    gtk_widget_queue_draw(area->drawing);
    return G_SOURCE_REMOVE;
}

static gboolean on_draw(GtkWidget *widget, cairo_t *cr, MapArea *area)
{
    SESSION_LOCK(area->session);
    g_auto(Canvas) canvas = canvas_begin(widget, cr);
    const MapLayout *layout = layout_of(area);
    if (!layout)
        return TRUE;
    if (area->must_reveal)
        reveal_selection(area);
    area->must_reveal = FALSE;
    Colourist colourist = {area->session, session_model(area->session), canvas.palette,
                           area->colouring, NULL};
    map_draw(&canvas, &colourist, layout, top_of(area));
    canvas_focus(&canvas, widget);
    g_clear_handle_id(&area->fade_timer, g_source_remove);
    if (playhead_fade(area->session).goes_on)
        area->fade_timer = g_timeout_add(FADE_MS, fade_on, area);
    return TRUE;
}

static gboolean on_button(GtkWidget *widget, GdkEventButton *event, MapArea *area)
{
    SESSION_LOCK(area->session);
    if (event->button != GDK_BUTTON_PRIMARY)
        return FALSE;
    if (event->type == GDK_BUTTON_RELEASE && area->is_pressed && !area->is_dragging)
        session_select(area->session, place_under(area, event->x, event->y));
    if (event->type == GDK_2BUTTON_PRESS)
        zoom_at(area, 3, (Point){event->x, event->y});
    gtk_widget_grab_focus(widget);
    area->is_pressed = event->type == GDK_BUTTON_PRESS;
    area->is_dragging = FALSE;
    area->press = (Point){event->x, event->y};
    area->press_top = top_of(area);
    return TRUE;
}

static gboolean on_motion(GtkWidget *widget G_GNUC_UNUSED, GdkEventMotion *event, MapArea *area)
{
    area->is_dragging |= area->is_pressed && fabs(event->y - area->press.y) > DRAG_THRESHOLD;
    if (area->is_dragging)
        gtk_adjustment_set_value(area->scroll, area->press_top + area->press.y - event->y);
    return FALSE;
}

static gboolean on_scroll(GtkWidget *widget G_GNUC_UNUSED, GdkEventScroll *event, MapArea *area)
{
    double delta = scroll_steps(event);
    if (!(event->state & GDK_CONTROL_MASK)) {
        gtk_adjustment_set_value(area->scroll, top_of(area) + delta * SCROLL_PIXELS);
        return TRUE;
    }
    area->wheel -= delta;
    int steps = (int)area->wheel;
    area->wheel -= steps;
    if (steps)
        zoom_at(area, steps, (Point){event->x, event->y});
    return TRUE;
}

static gboolean on_key(GtkWidget *widget G_GNUC_UNUSED, GdkEventKey *event, MapArea *area)
{
    SESSION_LOCK(area->session);
    guint key = event->keyval;
    int columns = (key == GDK_KEY_Right) - (key == GDK_KEY_Left);
    int rows = (key == GDK_KEY_Down) - (key == GDK_KEY_Up);
    int pages = (key == GDK_KEY_Page_Down) - (key == GDK_KEY_Page_Up);
    const MapLayout *layout = layout_of(area);
    if (layout && (columns || rows))
        session_select(area->session, map_neighbour(layout, selection_of(area), columns, rows));
    else if (pages)
        gtk_adjustment_set_value(area->scroll, top_of(area) + 0.9 * pages * height_of(area));
    else if (zoom_of_key(event))
        zoom_by(area, zoom_of_key(event));
    else if (key == GDK_KEY_0)
        map_area_fit(area);
    else
        return FALSE;
    return TRUE;
}

static gboolean on_tooltip(GtkWidget *widget G_GNUC_UNUSED, int x, int y, gboolean by_keyboard,
                           GtkTooltip *tooltip, MapArea *area)
{
    SESSION_LOCK(area->session);
    Place place = by_keyboard || area->is_pressed ? (Place){0} : place_under(area, x, y);
    if (!place.kind)
        return FALSE;
    g_auto(Facts) facts = place_facts(area->session, place);
    g_autofree char *text = facts_describe(&facts);
    gtk_tooltip_set_text(tooltip, text);
    return TRUE;
}

static void on_change(void *data, Change changes)
{
    MapArea *area = data;
    area->fits |= (changes & CHANGE_RUN) != 0;
    area->must_reveal |= (changes & CHANGE_PAGE) != 0;
    if (changes & (CHANGE_MODEL | CHANGE_PAGE))
        invalidate(area);
    gtk_widget_queue_draw(area->drawing);
}

static void on_allocation(MapArea *area)
{
    g_clear_pointer(&area->bands, g_array_unref);
    gboolean fitted = area->fits;
    int zoom = area->zoom;
    SESSION_LOCK(area->session);
    if (layout_of(area) && fitted && zoom != area->zoom)
        session_announce(area->session, CHANGE_RECENT);
}

MapArea *map_area_new(Session *session, PlaceKind kind, const char *name, void (*laid_out)(void *),
                      void *data)
{
    MapArea *area = g_new0(MapArea, 1);
    *area = (MapArea){.session = session, .kind = kind, .laid_out = laid_out, .data = data};
    area->fits = TRUE;
    area->scroll = gtk_adjustment_new(0, 0, 1, 1, 1, 1);
    area->widget = gtk_box_new(GTK_ORIENTATION_HORIZONTAL, 0);
    area->drawing = box_add(area->widget, drawing_area_new(name), TRUE);
    area->scrollbar =
        box_add(area->widget, gtk_scrollbar_new(GTK_ORIENTATION_VERTICAL, area->scroll), FALSE);
    gtk_widget_set_size_request(area->drawing, MAP_GUTTER + 100, 80);
    gtk_widget_set_has_tooltip(area->drawing, TRUE);
    g_object_connect(area->drawing, "signal::draw", on_draw, area, "signal::button-press-event",
                     on_button, area, "signal::button-release-event", on_button, area,
                     "signal::motion-notify-event", on_motion, area, "signal::scroll-event",
                     on_scroll, area, "signal::key-press-event", on_key, area,
                     "signal::query-tooltip", on_tooltip, area, "swapped-signal::size-allocate",
                     on_allocation, area, NULL);
    g_signal_connect_swapped(area->scroll, "value-changed", G_CALLBACK(gtk_widget_queue_draw),
                             area->drawing);
    session_watch(session, CHANGE_MODEL | CHANGE_RECENT | CHANGE_PAGE | CHANGE_FILTER, on_change,
                  area);
    return area;
}

GtkWidget *map_area_widget(const MapArea *area)
{
    return area->widget;
}

void map_area_set_spaces(MapArea *area, PgFilter *spaces)
{
    if (!pg_filter_has_same_spaces(area->spaces, spaces))
        invalidate(area);
    pg_filter_unref(area->spaces);
    area->spaces = spaces;
}

void map_area_set_colouring(MapArea *area, Colouring colouring)
{
    area->colouring = colouring;
    gtk_widget_queue_draw(area->drawing);
}

void map_area_grab_focus(MapArea *area)
{
    gtk_widget_grab_focus(area->drawing);
}

gboolean map_area_is_empty(MapArea *area)
{
    return !layout_of(area);
}

uint64_t map_area_cell_pages(MapArea *area)
{
    const MapLayout *layout = layout_of(area);
    return layout ? UINT64_C(1) << layout->cell_shift : 1;
}
