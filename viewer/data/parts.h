/*
 * A collector's run can outgrow any memory, so a session holds one part of it: from a checkpoint
 * until the run is RUN_FULL. A session that follows the run then goes on from its newest
 * checkpoint, and any other part is fetched again when it is asked for. The held part stays
 * until the collector answers, and the chosen processes and page stay chosen.
 */
#pragma once

#include "viewer/data/session.h"

typedef struct Parts Parts;

/* For the session. */
Parts *parts_new(Session *session);

/* These need the lock, and a model. */
gboolean parts_has_earlier(const Session *session);
gboolean parts_has_later(const Session *session);

/* Why the part that was asked for has not come, or NULL. */
const char *parts_problem(const Session *session);

/* Each does nothing if there is no such part. */
void parts_go_earlier(Session *session);
void parts_go_later(Session *session);

/* To the run's first moment, in whichever part that lies. */
void parts_go_to_start(Session *session);
