/* Saves the state of long runs, in the background, for late readers and for retention. */
#pragma once

#include "server/server.h"

typedef struct Checkpointer Checkpointer;

/*
 * Returns a new checkpointer, or NULL if its worker cannot start. It begins with the runs in the
 * store that are already due for a checkpoint.
 */
Checkpointer *checkpointer_new(Server *server, GError **error);

/*
 * Ends the checkpointer's thread. The writer may still hold one of its jobs, so call
 * checkpointer_free() only after the writer has stopped.
 */
void checkpointer_stop(Checkpointer *checkpointer);
void checkpointer_free(Checkpointer *checkpointer);

/* Queues a run for a checkpoint if one is due. Call it whenever the run has grown. */
void checkpointer_consider(Checkpointer *checkpointer, const Run *run);
