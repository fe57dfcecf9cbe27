/* Applies retention, frees the room of removed runs, and notices when a full disk has healed. */
#pragma once

#include "server/server.h"

typedef struct Janitor Janitor;

Janitor *janitor_new(Server *server);

/* Frees the janitor. Call it only after the writer has stopped. */
void janitor_free(Janitor *janitor);

/* Tells the janitor that it has work to do, such as the room of a removed run to free. */
void janitor_wake(Janitor *janitor);

/* Starts a round of the janitor's work if one is due. Call it a few times a second. */
void janitor_tick(Janitor *janitor);
