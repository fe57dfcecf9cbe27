/* Starts pagein-sender, where the program can neither see it nor take it along when it dies. */
#pragma once

#include "agent/tool/private.h"

/*
 * Starts the sender with its end of the socket and with the ring. Returns the pid of the keeper,
 * which is the sender's parent, or minus the error.
 */
Word pg_spawn_sender(Int socket, Int ring_fd);

/* Waits for the keeper, which exits with the sender. */
void pg_spawn_reap(Int keeper);
