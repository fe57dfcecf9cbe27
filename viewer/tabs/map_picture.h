/* Draws the part of a map that is in view. */
#pragma once

#include "viewer/data/map_layout.h"
#include "viewer/tabs/map_colours.h"
#include "viewer/widgets/canvas.h"

/*
 * Draws the map on the canvas, whose upper edge lies `top` pixels down the map. The caller must
 * hold the session's lock.
 */
void map_draw(const Canvas *canvas, Colourist *colourist, const MapLayout *layout, double top);
