/*
 * A collector's run or a long file can outgrow any memory, so a session holds one part of it: from
 * a checkpoint until the run is RUN_FULL. A session that follows the run then goes on from its
 * newest checkpoint, and any other part is fetched again when it is asked for. The held part stays
 * until the source answers, and the chosen processes and page stay chosen.
 */
#pragma once

#include "viewer/data/session.h"

typedef struct Parts Parts;

/* Returns the state of a session's parts. Only session_new() calls this. */
Parts *parts_new(Session *session);

/*
 * These return whether the run has a part before, or after, the one that is held. The caller must
 * hold the session's lock, and the session must have a model.
 */
gboolean parts_has_earlier(const Session *session);
gboolean parts_has_later(const Session *session);

/* Returns why the part that was asked for has not come, or NULL. The session owns the string. */
const char *parts_problem(const Session *session);

/* These ask for the part before, or after, the held one. They do nothing if there is none. */
void parts_go_earlier(Session *session);
void parts_go_later(Session *session);

/* Goes to the run's first moment, and fetches the part that holds it if need be. */
void parts_go_to_start(Session *session);

/*
 * Goes to a WHEN, and fetches the part that holds it if need be. If the run has no such moment,
 * parts_problem() says so.
 */
void parts_go_to(Session *session, const char *when);
