/* The moment that a session shows: it follows the run, or is moved, stepped and played. */
#pragma once

#include "viewer/data/session.h"

typedef struct Playhead Playhead;

/* For the session. */
Playhead *playhead_new(Session *session);
gboolean playhead_shows_head(const Playhead *playhead);

/* Each of these does nothing while the session has no model. */
void playhead_follow(Session *session);
void playhead_go_to_time(Session *session, uint64_t time_ns);
void playhead_go_to_event(Session *session, const Event *event);

/* To the next event that passes the filter, or with -1 to the one before, and selects its page. */
void playhead_step(Session *session, int direction);

/* Pauses what moves. Otherwise replays the range, or the run, from the moment or from its start. */
void playhead_toggle(Session *session);

/* The rest need the lock, and a model. */
uint64_t playhead_time_ns(const Session *session);
uint64_t playhead_end_ns(const Session *session); /* the newest moment, and after the first */
gboolean playhead_is_moving(const Session *session);

/* How far a flash from this time has faded: 0 at first, and 1 or more once it is gone. */
typedef struct {
    double now_ns; /* since the run's origin */
    double length_ns;
    gboolean goes_on; /* fading with the wall clock, though nothing else changes */
} Fade;

/* A length of 0 means that nothing flashes. */
Fade playhead_fade(const Session *session);
