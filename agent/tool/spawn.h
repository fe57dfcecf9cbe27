/* Starts pagein-sender, where the program can neither see it nor take it along when it dies. */
#pragma once

#include "agent/tool/private.h"

/* Gives it its end of the socket and the ring. Returns the keeper's pid, or minus the error. */
Word pg_spawn_sender(Int socket, Int ring_fd);

/* Waits for the keeper, which exits with the sender. */
void pg_spawn_reap(Int keeper);
