/* What the timeline and the strip below every tab share: time along x, and dragging along it. */
#pragma once

#include "viewer/data/chart.h"
#include "viewer/widgets/canvas.h"

typedef struct {
    uint64_t start_ns;
    uint64_t end_ns; /* after the start */
    double left;
    double width;
} TimeAxis;

double time_axis_x(const TimeAxis *axis, uint64_t time_ns);
uint64_t time_axis_time(const TimeAxis *axis, double x);

/* A part of a lane: the events of some kinds, a bit for each, in one colour. */
typedef struct {
    unsigned kinds;
    Tone tone;
    const char *name;
} Series;

/* Stacks the rates of `series`, which ends with one of no kinds. Returns the highest, a second. */
double time_axis_draw_rates(const TimeAxis *axis, const Canvas *canvas, const Chart *chart,
                            const Series *series, double top, double height);

/* Marks and losses, with their words if `named`, then the moment. These need the lock. */
void time_axis_draw_milestones(const TimeAxis *axis, const Canvas *canvas, const Session *session,
                               double top, gboolean named);

/* Describes a mark or a loss near `x` in a new string; NULL if there is none. */
char *time_axis_describe_milestone(const TimeAxis *axis, const Session *session, double x);

void time_axis_draw_range(const TimeAxis *axis, const Canvas *canvas, uint64_t from_ns,
                          uint64_t until_ns);

/* Chooses the range between two times, in either order, and goes to its end. */
void time_axis_choose_range(Session *session, uint64_t one_ns, uint64_t other_ns);

/* The arrows move the moment by a hundredth of the axis. FALSE for any other key. */
gboolean time_axis_handle_key(const TimeAxis *axis, Session *session, const GdkEventKey *event);
