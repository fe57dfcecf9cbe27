/* Where each cell of a map lies at one zoom. Rows fill the width, so a map scrolls only downwards.
 */
#pragma once

#include "viewer/data/bands.h"

#define MAP_GUTTER 190 /* for the names, left of the cells */
#define MAP_MARGIN 8
#define MAP_LINE 17 /* the least height of a band */

/* From 0 up a cell is a page, and ever larger. Below 0, each step doubles the pages in a cell. */
#define MAP_CLOSEST_ZOOM 14
#define MAP_FARTHEST_ZOOM (-40)

typedef struct {
    GArray *bands; /* borrowed */
    int zoom;
    int cell_pixels;
    unsigned cell_shift; /* a cell has 2^this pages */
    uint64_t columns;
    double height;
} MapLayout;

typedef struct {
    double x;
    double y;
} Point;

/* Whether a zoom is close enough for the detailed bands. */
gboolean map_zoom_is_detailed(int zoom);

/* Sets each band's `y` and `height`. */
MapLayout map_layout(GArray *bands, int zoom, int width);

/* The closest zoom, short of the detailed ones, at which the whole map is seen, or most of it. */
int map_fitting_zoom(GArray *bands, int width, int height);

/* The first band that ends below `y`, as an index. */
guint map_band_at(const MapLayout *layout, double y);

/* The band of cells that has a place, or NULL. */
const Band *map_band_of(const MapLayout *layout, Place place);

/* The top left corner of the cell that has this index of this band. */
Point map_corner(const MapLayout *layout, const Band *band, uint64_t index);

/* The first place of the cell at a point, and in `*count` how many it has; or PLACE_NONE. */
Place map_place_at(const MapLayout *layout, Point point, uint64_t *count);

/* The place that lies some cells or rows on from another, across the ends of bands. */
Place map_neighbour(const MapLayout *layout, Place place, int columns, int rows);
