/*
 * Writes the two commands that make a prefetch plan of a cold start, and use it. A run without
 * single pages cannot give a plan, so a command that records the start again then comes first.
 */
#pragma once

#include "lib/analysis/findings/draft.h"

/*
 * Adds the commands to a finding that has its victims. `leader` is the process that began the
 * start. Returns whether the commands have the program's arguments.
 */
gboolean pg_remedy_draft(PgDraft *draft, PgFinding *finding, const PgActor *leader);
