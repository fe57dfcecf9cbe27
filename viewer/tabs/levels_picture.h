/*
 * Draws the chart of the Overview and of the Memory tab: the findings' spans, above a lane for each
 * level that a timeline knows.
 */
#pragma once

#include "viewer/data/overview.h"
#include "viewer/widgets/time_axis.h"

/* The caller of any function here must hold the session's lock. */
typedef struct {
    const Session *session;
    const PgFindings *findings; /* It may be NULL. */
    const PgTimeline *timeline;
    TimeAxis axis;
    int height;
    uint64_t peak_bytes;  /* The lane of memory reaches this high, even if no step does. */
    gboolean hides_range; /* The axis is the chosen range, so that is not shaded. */
} LevelsPicture;

/* Returns the picture that fills a widget. It borrows the findings and the timeline. */
LevelsPicture levels_picture_of(const Session *session, const PgFindings *findings,
                                const PgTimeline *timeline, GtkWidget *widget);

void levels_picture_draw(const LevelsPicture *picture, const Canvas *canvas);

/* Returns the index of the finding whose bar lies at a point, or -1 if none does. */
int levels_picture_finding_at(const LevelsPicture *picture, double x, double y);

/* Returns the series that is drawn at a point, or NULL if none is. */
const PgSeries *levels_picture_series_at(const LevelsPicture *picture, double x, double y);

/* Returns a new string with the figures at a point, or NULL if it lies in no lane. */
char *levels_picture_describe_point(const LevelsPicture *picture, double x, double y);

/*
 * Fills in a picture's legend, tells a screen reader of its lanes, and has it drawn again.
 * `picture` is NULL if there is nothing to show.
 */
void levels_picture_explain(const LevelsPicture *picture, GtkWidget *drawing, GtkWidget *legend);
