/*
 * Speeds up returns, and other jumps to a computed address. Valgrind looks each of those up in its
 * table of translations, which can take a fifth of a program's time. A jump that is known to go
 * often to some target compares with that target first, and then goes there directly.
 *
 * The targets are learnt at no cost from the jump, if any, at which each time slice ends. They are
 * only guesses, so a wrong or stale one loses time and changes nothing else.
 */
#pragma once

#include "agent/tool/private.h"

void pg_jumps_init(void);

/* Returns whether a block ends in a jump whose targets are worth learning. */
Bool pg_jump_is_computed(const IRSB *block);

/* Adds an exit to the end of a block for each known target of its last jump, at `address`. */
void pg_jumps_add_guesses(IRSB *block, Addr address);

/*
 * Takes note that the jump at `address` has gone to `target`. Now and then it discards the
 * translations of the jumps that have new targets, so call it only between two time slices.
 */
void pg_jumps_learn(Addr address, Addr target);
