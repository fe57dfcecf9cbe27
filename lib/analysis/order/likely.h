/*
 * Guesses which other functions an unseen input will run. The kernel reads far around each cold
 * page, so a few such functions, scattered, bring in most of a file.
 */
#pragma once

#include "lib/analysis/order/elf/direct_calls.h"

/*
 * Returns a new array of the indices of functions that did not run, the likeliest first. `ran` has
 * the indices of those that did, and `calls` is an array of PgDirectCall.
 */
GArray *pg_likely_functions(const PgPieces *pieces, const GArray *ran, const GArray *calls);
