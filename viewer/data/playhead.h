/* The moment that a session shows: it follows the run, or is moved, stepped and played. */
#pragma once

#include "viewer/data/session.h"

typedef struct Playhead Playhead;

/* Returns a session's playhead. Only session_new() calls this. */
Playhead *playhead_new(Session *session);
gboolean playhead_shows_head(const Playhead *playhead);

/* Makes the moment the run's newest, and has it move with the run. */
void playhead_follow(Session *session);

/* Takes back the user's choice of a moment, and stops a replay. The moment stays where it is. */
void playhead_forget_choice(Session *session);

/* These two, playhead_step() and playhead_toggle() do nothing while the session has no model. */
void playhead_go_to_time(Session *session, uint64_t time_ns);
void playhead_go_to_event(Session *session, const Event *event);

/*
 * Moves to the next event that passes the filter, and selects its page. If `direction` is -1, it
 * moves to the previous event instead.
 */
void playhead_step(Session *session, int direction);

/*
 * Pauses the moment if it is moving. Otherwise it replays the chosen range, or the run if there is
 * no range. The replay starts at the moment if that lies within, and else at the beginning.
 */
void playhead_toggle(Session *session);

/* All the functions below need the session's lock to be held, and the session to have a model. */

/* Goes to a moment that the user has not chosen, such as the peak. */
void playhead_suggest(Session *session, uint64_t time_ns);

uint64_t playhead_time_ns(const Session *session);
/* Returns the run's newest moment, which is always later than its first. */
uint64_t playhead_end_ns(const Session *session);
gboolean playhead_is_moving(const Session *session);

/*
 * What is needed to work out how far an event's flash has faded. The event's age divided by
 * `length_ns` is 0 at first, and 1 or more once the flash is gone.
 */
typedef struct {
    double now_ns; /* This is counted from the run's origin. */
    double length_ns;
    gboolean goes_on; /* Flashes go on fading by the wall clock, though nothing else changes. */
} Fade;

/* Returns the fade at the session's moment. A length of 0 means that nothing flashes. */
Fade playhead_fade(const Session *session);
