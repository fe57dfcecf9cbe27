/* Gives a bundle a prefetch plan (lib/base/plan.h), and lays its files out in the plan's order. */
#pragma once

#include "lib/base/plan.h"
#include "lib/bundle/bundle.h"

#define PG_BUNDLE_PLAN "/.pagein/plan"
#define PG_BUNDLE_PREFETCHER "/.pagein/pagein-prefetch"

/*
 * Adds the part of the plan that concerns the bundle, and the static program `prefetcher`, at the
 * two paths above. The user is told of files that have changed since the plan was made. Nothing may
 * be added to the bundle afterwards. It fails if the plan reads none of the bundle's files.
 */
gboolean pg_bundle_add_plan(PgBundle *bundle, const PgFetchPlan *plan, GBytes *prefetcher,
                            GError **error);
