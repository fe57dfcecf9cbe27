/* What colour each cell of a map has, and what the legend says of it. */
#pragma once

#include "viewer/data/bands.h"
#include "viewer/widgets/palette.h"

typedef enum {
    COLOUR_BY_STATE,
    COLOUR_BY_ACCESS,
    COLOUR_BY_PROCESS,
    COLOUR_BY_ORDER,
    COLOUR_BY_COUNT,
    COLOUR_BY_DENSITY, /* This shows how full each 2 MiB region is, on the virtual map only. */
} Colouring;

/* A colourist serves for one picture, and is used under the session's lock. */
typedef struct {
    const Session *session;
    const PgModel *model;
    const Palette *palette;
    Colouring colouring;
    const PgProcess *process; /* This caches the process that was last looked up. */
} Colourist;

/* Fills `pixels` with `count` cells of a band from `first_cell` on, each of 2^cell_shift pages. */
void map_colour_cells(Colourist *colourist, const Band *band, unsigned cell_shift,
                      uint64_t first_cell, size_t count, uint32_t *pixels);

/* Returns the map's legend as new Pango markup. */
GString *map_legend(const Colourist *colourist, PlaceKind kind);
