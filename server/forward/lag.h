/* Keeps the server's `lag` up to date, and warns when retention is getting near what waits. */
#pragma once

#include "server/server.h"

typedef struct LagWatch LagWatch;

/* Free it with g_free(), after the reader has stopped. */
LagWatch *lag_watch_new(Server *server);

/* Call it a few times a second. */
void lag_watch_tick(LagWatch *watch);
