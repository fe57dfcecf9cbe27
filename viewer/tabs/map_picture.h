/* Draws the part of a map that is in view. */
#pragma once

#include "viewer/data/map_layout.h"
#include "viewer/tabs/map_colours.h"
#include "viewer/widgets/canvas.h"

/* `top` is the height in the map of the canvas's upper edge. Needs the lock. */
void map_draw(const Canvas *canvas, Colourist *colourist, const MapLayout *layout, double top);
