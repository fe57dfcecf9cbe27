/*
 * Keeps the server's `lag` up to date, and warns when retention comes near to dropping events that
 * have not been forwarded.
 */
#pragma once

#include "server/server.h"

typedef struct LagWatch LagWatch;

/* Returns a new watch. Free it with g_free(), after the server's reader has stopped. */
LagWatch *lag_watch_new(Server *server);

/* Measures the lag again if that is due. Call it a few times a second. */
void lag_watch_tick(LagWatch *watch);
