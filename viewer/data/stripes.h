/* The vertical axis of a detailed chart: how high each dot lies, and what lies at each height. */
#pragma once

#include "viewer/data/chart.h"

/*
 * Returns a new table that maps each address space to the first one that has the same name. The
 * caller must hold the session's lock.
 */
GHashTable *stripes_find_namesakes(const PgModel *model);

/*
 * Sorts an array of Dot and sets their groups and heights. A busy process is a group of its own,
 * and the other processes of one name share a group.
 */
void stripes_place_dots(GArray *array, GHashTable *namesakes);

/*
 * Adds the stripes to a chart whose dots have been placed. `positions` has a position in the run
 * for each bucket. The caller must hold the session's lock.
 */
void stripes_name(Chart *chart, const Session *session, const uint64_t *positions);

/* Returns a new string for a screen reader, with a line for each stripe that is not tiny. */
char *stripes_describe(const Chart *chart);
