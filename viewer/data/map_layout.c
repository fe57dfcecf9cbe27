#include "viewer/data/map_layout.h"

#include <math.h>

#include "lib/base/compare.h"

#define BAND_GAP 3
#define HEADING_HEIGHT 26
#define FIRST_DETAILED_ZOOM 8
#define LARGEST_STRETCHED_PIXELS 8

static const int cell_sizes[MAP_CLOSEST_ZOOM + 1] = {3,  4,  5,  6,  8,  10,  12, 15,
                                                     18, 24, 32, 48, 80, 128, 240};

gboolean map_zoom_is_detailed(int zoom)
{
    return zoom >= FIRST_DETAILED_ZOOM;
}

static Band *band_at(const MapLayout *layout, guint index)
{
    return &g_array_index(layout->bands, Band, index);
}

static void stack_bands(MapLayout *layout)
{
    layout->height = MAP_MARGIN;
    for (guint i = 0; i < layout->bands->len; i++) {
        Band *band = band_at(layout, i);
        uint64_t rows = ((band->count - 1) >> layout->cell_shift) / layout->columns + 1;
        double cells = band->kind == BAND_CELLS ? (double)rows * layout->row_pixels : 0;
        band->y = layout->height;
        band->height =
            band->kind == BAND_HEADING ? HEADING_HEIGHT : MAX(cells + BAND_GAP, MAP_LINE);
        layout->height += band->height;
    }
    layout->height += MAP_MARGIN;
}

MapLayout map_layout(GArray *bands, int zoom, int width)
{
    MapLayout layout = {.bands = bands, .zoom = zoom, .cell_pixels = cell_sizes[MAX(zoom, 0)]};
    layout.cell_shift = MAX(-zoom, 0);
    layout.columns = MAX((width - MAP_GUTTER - MAP_MARGIN) / layout.cell_pixels, 1);
    /* The number of columns is a round one, so that what is aligned in memory lines up. */
    uint64_t grain = layout.columns >= 128  ? 16
                     : layout.columns >= 48 ? 8
                     : layout.columns >= 16 ? 2
                                            : 1;
    layout.columns -= layout.columns % grain;

    layout.row_pixels = layout.cell_pixels;
    stack_bands(&layout);
    return layout;
}

/* One step of zoom can double a map's height, so square cells may leave half of the view empty. */
void map_stretch(MapLayout *layout, int height)
{
    if (layout->cell_pixels > LARGEST_STRETCHED_PIXELS)
        return;
    layout->row_pixels = 2 * layout->cell_pixels;
    do {
        layout->row_pixels--;
        stack_bands(layout);
    } while (layout->row_pixels > layout->cell_pixels && layout->height > height);
}

int map_fitting_zoom(GArray *bands, int width, int height)
{
    /* With more bands than lines, some scrolling cannot be helped. */
    double least = map_layout(bands, MAP_FARTHEST_ZOOM, width).height;
    double allowed = least > 0.8 * height ? MAX(height, 1.3 * least) : height;
    int zoom = FIRST_DETAILED_ZOOM - 1;
    while (zoom > MAP_FARTHEST_ZOOM && map_layout(bands, zoom, width).height > allowed)
        zoom--;
    return zoom;
}

guint map_band_at(const MapLayout *layout, double y)
{
    return PG_FIRST_WHERE(i, layout->bands->len,
                          band_at(layout, i)->y + band_at(layout, i)->height > y);
}

const Band *map_band_of(const MapLayout *layout, Place place)
{
    size_t low =
        PG_FIRST_WHERE(i, layout->bands->len,
                       (PG_COMPARE(band_at(layout, i)->first.owner, place.owner)
                            ?: PG_COMPARE(band_at(layout, i)->first.index, place.index)) > 0);
    const Band *band = low ? band_at(layout, low - 1) : NULL;
    return band && band->kind == BAND_CELLS && band->first.kind == place.kind &&
                   band->first.owner == place.owner && place.index - band->first.index < band->count
               ? band
               : NULL;
}

Point map_corner(const MapLayout *layout, const Band *band, uint64_t index)
{
    uint64_t cell = (index - band->first.index) >> layout->cell_shift;
    uint64_t row = cell / layout->columns;
    return (Point){MAP_GUTTER + (double)(cell % layout->columns) * layout->cell_pixels,
                   band->y + (double)row * layout->row_pixels};
}

Place map_place_at(const MapLayout *layout, Point point, uint64_t *count)
{
    guint index = map_band_at(layout, point.y);
    const Band *band = index < layout->bands->len ? band_at(layout, index) : NULL;
    if (!band || band->kind != BAND_CELLS || point.y < band->y || point.x < MAP_GUTTER)
        return (Place){0};
    uint64_t column = (uint64_t)((point.x - MAP_GUTTER) / layout->cell_pixels);
    uint64_t row = (uint64_t)((point.y - band->y) / layout->row_pixels);
    uint64_t offset = (row * layout->columns + column) << layout->cell_shift;
    if (column >= layout->columns || offset >= band->count)
        return (Place){0};
    *count = MIN(UINT64_C(1) << layout->cell_shift, band->count - offset);
    return (Place){band->first.kind, band->first.owner, band->first.index + offset};
}

Place map_neighbour(const MapLayout *layout, Place place, int columns, int rows)
{
    const Band *band = map_band_of(layout, place);
    int64_t step = (columns + rows * (int64_t)layout->columns) * (INT64_C(1) << layout->cell_shift);
    if (band && place.index + step - band->first.index < band->count) {
        place.index += step;
        return place;
    }
    int direction = band && step < 0 ? -1 : 1;
    for (guint i = band ? band - band_at(layout, 0) + direction : 0; i < layout->bands->len;
         i += direction) {
        const Band *next = band_at(layout, i);
        if (next->kind == BAND_CELLS)
            return (Place){next->first.kind, next->first.owner,
                           next->first.index + (direction < 0 ? next->count - 1 : 0)};
    }
    return place;
}
