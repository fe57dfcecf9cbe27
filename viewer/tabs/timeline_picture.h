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

/* Each needs the lock. */
void timeline_draw(const Timeline *timeline, const Canvas *canvas);

/* The dot nearest to a point of a picture of this height, if one is near. */
const Dot *timeline_dot_at(const Timeline *timeline, int height, double x, double y);

/* New markup. */
GString *timeline_legend(const Session *session, const Palette *palette);
