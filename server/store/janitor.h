/* Applies retention, frees the room of removed runs, and notices when a full disk has healed. */
#pragma once

#include "server/server.h"

typedef struct Janitor Janitor;

Janitor *janitor_new(Server *server);

/* Only after the writer has stopped. */
void janitor_free(Janitor *janitor);

/* Says that there is work to do. */
void janitor_wake(Janitor *janitor);

/* Call it a few times a second. */
void janitor_tick(Janitor *janitor);
