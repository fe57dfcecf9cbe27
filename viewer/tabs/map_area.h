/* A map's picture, with its scrolling, zooming and selecting by mouse and keyboard. */
#pragma once

#include "viewer/tabs/map_colours.h"

typedef struct MapArea MapArea;

/*
 * Returns a new map area. `laid_out` is called, under the session's lock, when the zoom or the
 * bands may have changed.
 */
MapArea *map_area_new(Session *session, PlaceKind kind, const char *name, void (*laid_out)(void *),
                      void *data);
GtkWidget *map_area_widget(const MapArea *area);

/* Sets the address spaces that a virtual map shows. It takes over the reference to `spaces`. */
void map_area_set_spaces(MapArea *area, PgFilter *spaces);
void map_area_set_colouring(MapArea *area, Colouring colouring);

void map_area_zoom_in(MapArea *area);
void map_area_zoom_out(MapArea *area);
void map_area_fit(MapArea *area);
void map_area_grab_focus(MapArea *area);

/*
 * These return whether the map has nothing to show, and how many pages a cell stands for. The
 * caller must hold the session's lock, and the session must have a model.
 */
gboolean map_area_is_empty(MapArea *area);
uint64_t map_area_cell_pages(MapArea *area);
