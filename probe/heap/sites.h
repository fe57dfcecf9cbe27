/* The stacks of one process's allocation sites. */
#pragma once

#include <glib.h>

#include "lib/recording/bounds.h"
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

typedef struct {
    PgStack stack;
    uint64_t ips[PG_MAX_STACK_DEPTH];
    PgScriptFrame scripts[PG_MAX_STACK_DEPTH];
} ProbeSiteStack;

/* Puts the stack of a site into `room`, and returns it. Returns NULL if it is not known. */
const PgStack *probe_sites_stack(const ProbeSites *sites, uint32_t site, ProbeSiteStack *room);
