/*
 * Draws the Overview's chart: the findings' spans, above a lane for each level that the run holds.
 */
#pragma once

#include "viewer/data/overview.h"
#include "viewer/widgets/time_axis.h"

/* The caller of any function here must hold the session's lock. */
typedef struct {
    const Session *session;
    const PgFindings *findings;
    const PgTimeline *timeline;
    TimeAxis axis;
    int height;
} OverviewPicture;

/* Returns the picture that fills a widget. It borrows the findings and the timeline. */
OverviewPicture overview_picture_of(const Session *session, const PgFindings *findings,
                                    const PgTimeline *timeline, GtkWidget *widget);

void overview_picture_draw(const OverviewPicture *picture, const Canvas *canvas);

/* Returns the index of the finding whose bar lies at a point, or -1 if none does. */
int overview_picture_finding_at(const OverviewPicture *picture, double x, double y);

/* Returns the series that is drawn at a point, or NULL if none is. */
const PgSeries *overview_picture_series_at(const OverviewPicture *picture, double x, double y);

/* Returns a new string with the figures at a point, or NULL if it lies in no lane. */
char *overview_picture_describe_point(const OverviewPicture *picture, double x, double y);

/* Returns a new string for a screen reader, with a line for each lane. */
char *overview_picture_describe(const OverviewPicture *picture);

/* Returns the legend as new Pango markup. */
GString *overview_picture_legend(const OverviewPicture *picture, const Palette *palette);
