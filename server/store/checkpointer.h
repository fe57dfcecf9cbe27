/* Saves the state of long runs, in the background, for late readers and for retention. */
#pragma once

#include "server/server.h"

typedef struct Checkpointer Checkpointer;

/* Starts with the runs that were left due for a checkpoint. */
Checkpointer *checkpointer_new(Server *server, GError **error);

/* Ends its thread. The writer may still hold a job of its, until checkpointer_free(). */
void checkpointer_stop(Checkpointer *checkpointer);
void checkpointer_free(Checkpointer *checkpointer);

/* Looks at a run that has grown. */
void checkpointer_consider(Checkpointer *checkpointer, const Run *run);
