/*
 * The resident memory of a counted run, from its Size notes. It is the sum over the chosen
 * processes, so a page that they share counts for each of them.
 */
#pragma once

#include "lib/analysis/memory/residency.h"

/* The result of this analysis is a PgResidency, of which only `now`, `peak` and `end` are kept. */
extern const PgAnalysis pg_sizes_analysis;
