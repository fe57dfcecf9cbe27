/* Keeps a session's `recent` events up with its moment and its filter. */
#pragma once

#include "viewer/data/session.h"

#define RECENT_EVENTS 20000

void recent_events_keep(Session *session);
