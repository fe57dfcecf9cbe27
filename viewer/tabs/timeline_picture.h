/* Draws the timeline's lanes: addresses, rates and memory. */
#pragma once

#include "viewer/data/profile.h"
#include "viewer/widgets/time_axis.h"

#define TIMELINE_GUTTER 128
#define TIMELINE_MARGIN 10

typedef struct {
    const Session *session;
    const Chart *chart;
    const GArray *intervals; /* PgInterval, or NULL */
    TimeAxis axis;
} Timeline;

/* Draws the timeline. The caller of any function here must hold the session's lock. */
void timeline_draw(const Timeline *timeline, const Canvas *canvas);

/* Returns the dot nearest to a point in a picture of this height, or NULL if none is near. */
const Dot *timeline_dot_at(const Timeline *timeline, int height, double x, double y);

/* Returns the timeline's legend as new Pango markup. */
GString *timeline_legend(const Session *session, const Palette *palette);
