/*
 * Guesses which other functions an unseen input will run. The kernel reads far around each cold
 * page, so a few such functions, scattered, bring in most of a file.
 */
#pragma once

#include "lib/analysis/order/elf/direct_calls.h"

/* Takes the indices of the functions that ran, and gives a new array of others, likeliest first. */
GArray *pg_likely_functions(const PgPieces *pieces, const GArray *ran, const GArray *calls);
