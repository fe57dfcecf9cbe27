/* Turns a traced process's records into the run's items. */
#pragma once

#include "agent/sender/process.h"

/*
 * Handles the record that channel_peek() gives. A fork's new process is added to `processes`. Fails
 * only if the run cannot start.
 */
gboolean records_take_next(Process *process, GPtrArray *processes, GError **error);
