/*
 * Merges the orders in which several runs used things into one, in which what runs use together
 * lies together.
 *
 * Things that exactly the same runs use form a group, ordered within by their mean time of first
 * use. A run pays for a part-used page wherever the order passes between a group that it uses and
 * one that it does not, so each group is followed by the one whose runs differ least from its own.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * Returns a new array that has each number of the sequences once. `sequences` holds a GArray for
 * each run, of distinct uint32_t below `limit`. A single sequence keeps its order.
 */
GArray *pg_merge_sequences(const GPtrArray *sequences, uint32_t limit);
