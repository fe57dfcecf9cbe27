/*
 * Follows how much anonymous memory the processes outside the run have, by reading /proc. It looks
 * only when the machine's total has moved, and tells the run only when asked to.
 */
#pragma once

#include "probe/track/memory_states.h"

typedef struct ProbeNeighbours ProbeNeighbours;

/* The result borrows `processes`. */
ProbeNeighbours *probe_neighbours_new(ProbeProcesses *processes);
void probe_neighbours_free(ProbeNeighbours *neighbours);

/* Reads every neighbour's size again, if the machine's memory suggests that some have changed. */
void probe_neighbours_look(ProbeNeighbours *neighbours, ProbeMachineMemory memory);

/* Sends a Neighbour note for each process whose size has changed since the run was last told. */
void probe_neighbours_send(ProbeNeighbours *neighbours);
