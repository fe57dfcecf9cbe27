/* Where each cell of a map lies at one zoom. Rows fill the width, so a map only scrolls down. */
#pragma once

#include "viewer/data/bands.h"

#define MAP_GUTTER 190 /* The names take this many pixels, left of the cells. */
#define MAP_MARGIN 8
#define MAP_LINE 17 /* This is the least height of a band. */

/*
 * From zoom 0 upwards, a cell is one page and is drawn ever larger. Below 0, each step doubles the
 * number of pages in a cell.
 */
#define MAP_CLOSEST_ZOOM 14
#define MAP_FARTHEST_ZOOM (-40)

typedef struct {
    GArray *bands; /* The layout borrows this array of Band. */
    int zoom;
    int cell_pixels;
    int row_pixels; /* This is `cell_pixels`, unless the rows are stretched to fill the view. */
    unsigned cell_shift; /* A cell has 2^cell_shift pages. */
    uint64_t columns;
    double height;
} MapLayout;

typedef struct {
    double x;
    double y;
} Point;

/* Returns whether a zoom is close enough for the detailed bands. */
gboolean map_zoom_is_detailed(int zoom);

/* Returns the layout of `bands` at this zoom and width, and sets each band's `y` and `height`. */
MapLayout map_layout(GArray *bands, int zoom, int width);

/* Makes the rows of a map of small cells taller, as far as the map still fits in `height`. */
void map_stretch(MapLayout *layout, int height);

/*
 * Returns the closest zoom at which the whole map is in view, or most of it if there are too many
 * bands for that. It never returns a detailed zoom.
 */
int map_fitting_zoom(GArray *bands, int width, int height);

/* Returns the index of the first band that ends below `y`, or the count of bands if none does. */
guint map_band_at(const MapLayout *layout, double y);

/* Returns the band of cells that holds a place, or NULL if none does. */
const Band *map_band_of(const MapLayout *layout, Place place);

/* Returns the top left corner of the cell that holds `index` in this band. */
Point map_corner(const MapLayout *layout, const Band *band, uint64_t index);

/*
 * Returns the first place of the cell at a point, and sets `*count` to the number of places in that
 * cell. If no cell is there, the result's kind is PLACE_NONE.
 */
Place map_place_at(const MapLayout *layout, Point point, uint64_t *count);

/* Returns the place that lies some columns or rows away from `place`, even in another band. */
Place map_neighbour(const MapLayout *layout, Place place, int columns, int rows);
