/* The stacks of one process's allocation sites. */
#pragma once

#include <glib.h>

#include "lib/recording/stack.h"

typedef struct ProbeSites ProbeSites;

ProbeSites *probe_sites_new(void);
ProbeSites *probe_sites_copy(const ProbeSites *sites);
void probe_sites_free(ProbeSites *sites);

/*
 * Copies a stack that was captured at a site. The library tells sites apart by their inner frames
 * only. So if the site has another stack already, it keeps just the frames in which the two agree.
 */
void probe_sites_see(ProbeSites *sites, uint32_t site, const PgStack *stack);

/* Returns the stack of a site, or NULL if it is not known. It lasts until the next change. */
const PgStack *probe_sites_stack(const ProbeSites *sites, uint32_t site);
