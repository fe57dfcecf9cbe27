/* Chooses the frame of a stack that a user can do something about. */
#pragma once

#include "lib/analysis/names.h"

/* Returns the index of that frame among `depth` sites, of which there must be at least one. */
uint32_t pg_blame_choose(const PgSite *sites, uint32_t depth);

/* Tells whether a frame lies in an allocator or a runtime, which only does what its caller asks. */
gboolean pg_blame_is_plumbing(const PgStackFrame *frame);

/*
 * Returns the innermost frame of the source that is no plumbing, among those inlined at one place.
 */
const PgStackFrame *pg_blame_choose_inlined(const PgStackFrame *innermost);
