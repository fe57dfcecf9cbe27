/* What the timeline and the strip below every tab share: time along x, and dragging along it. */
#pragma once

#include "viewer/data/chart.h"
#include "viewer/widgets/canvas.h"

typedef struct {
    uint64_t start_ns;
    uint64_t end_ns; /* This must be later than `start_ns`. */
    double left;
    double width;
} TimeAxis;

double time_axis_x(const TimeAxis *axis, uint64_t time_ns);
uint64_t time_axis_time(const TimeAxis *axis, double x);

/* Writes times along the top, and draws a faint line down from each. */
void time_axis_draw_ruler(const TimeAxis *axis, const Canvas *canvas, const Session *session);

/* A part of a lane: the events of some kinds, a bit for each, in one colour. */
typedef struct {
    PgKinds kinds;
    Tone tone;
    const char *name;
} Series;

/*
 * Draws the rates of `series` stacked on each other, and returns the highest total in events a
 * second. `series` ends with an entry that has no kinds.
 */
double time_axis_draw_rates(const TimeAxis *axis, const Canvas *canvas, const Chart *chart,
                            const Series *series, double top, double height);

/*
 * Draws the run's marks and losses, and then the session's moment. If `named` is set, marks and
 * losses get their words too. The caller must hold the session's lock.
 */
void time_axis_draw_milestones(const TimeAxis *axis, const Canvas *canvas, const Session *session,
                               double top, gboolean named);

/*
 * Returns a new string that describes a mark or a loss near `x`, or NULL if there is none. The
 * caller must hold the session's lock.
 */
char *time_axis_describe_milestone(const TimeAxis *axis, const Session *session, double x);

void time_axis_draw_range(const TimeAxis *axis, const Canvas *canvas, uint64_t from_ns,
                          uint64_t until_ns);

/* Chooses the range between two times, in either order, and goes to its end. */
void time_axis_choose_range(Session *session, uint64_t one_ns, uint64_t other_ns);

/*
 * Moves the moment by a hundredth of the axis for the left or the right arrow, and returns TRUE.
 * Returns FALSE for any other key.
 */
gboolean time_axis_handle_key(const TimeAxis *axis, Session *session, const GdkEventKey *event);

/* The pointer on a chart in which a drag chooses a range. */
typedef struct {
    gboolean is_pressed;
    double press_x;
    double pointer_x;
} TimeDrag;

/* Has `drag` follow the pointer's motion over a drawing area, which it must outlive. */
void time_drag_attach(TimeDrag *drag, GtkWidget *drawing);

/*
 * Takes a press or a release of the button, and chooses the range at the end of a drag. Returns
 * whether the event ends a click, which is for the caller to act on.
 */
gboolean time_drag_take_button(TimeDrag *drag, const TimeAxis *axis, Session *session,
                               GtkWidget *drawing, const GdkEventButton *event);

/* Draws the range that is being dragged over, if there is one. */
void time_drag_draw(const TimeDrag *drag, const TimeAxis *axis, const Canvas *canvas);
