/* Writes the two commands that make a prefetch plan of a cold start, and use it. */
#pragma once

#include "lib/analysis/findings/draft.h"

/*
 * Adds the commands to a finding that has its victims. `leader` is the process that began the
 * start. Returns whether the second command has the program's arguments.
 */
gboolean pg_remedy_draft(PgDraft *draft, PgFinding *finding, const PgActor *leader);
