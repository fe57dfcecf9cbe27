/* Puts the figures that the rows of every view have in common. */
#pragma once

#include "lib/report/views.h"

/*
 * The HAS flags are the groups of figures that a view has. The SHOWS flags are those that people
 * see.
 */
typedef enum {
    /* The view measures memory. Any other has each row's share of the events. */
    HAS_PAGES = 1 << 0,
    HAS_CACHE = 1 << 1,
    SHOWS_FAULTS = 1 << 2,
    SHOWS_PAGES = 1 << 3,
    SHOWS_MAPPED = 1 << 4,
    SHOWS_TOUCHES = 1 << 5,
    SHOWS_ACCESSES = 1 << 6,
    SHOWS_WRITTEN = 1 << 7,
    SHOWS_FILE = 1 << 8, /* People see the figures of code and of evictions. */
    SHOWS_BYTES = 1 << 9,
} PgFigures;

void pg_put_figures(const PgViewWriter *writer, const PgRow *row, PgFigures figures);

/*
 * Puts a row's refaults. People see either their sum, under `title`, or those from swap and from
 * the cache apart.
 */
void pg_put_refaults(const PgViewWriter *writer, const PgCounts *counts, const char *title,
                     gboolean shows_parts);

/* Gives a count that is known only if the run holds all of `facts`. */
PgValue pg_held_count(const PgModel *model, PgFacts facts, uint64_t count);

/* Puts the figures of a row of totals, for programs. */
void pg_put_total_figures(PgDocument *document, const PgModel *model, const PgRow *total);

/*
 * Puts `faults`, `minor_faults` and `major_faults`. People see the sum only in place of its parts.
 */
void pg_put_faults(PgDocument *document, const PgModel *model, const PgCounts *counts,
                   gboolean has_titles);

/* Puts `pid` and `space`. */
void pg_put_pid(PgDocument *document, const PgModel *model, uint32_t space, const char *title);

/*
 * Puts the list `frames`, with a stack's frames from `first` to just before `end`. People see them
 * under the present row, in its columns "Function" and "File".
 */
void pg_put_frames(PgDocument *document, const PgStackFrame *const *frames, uint32_t first,
                   uint32_t end);

/* Puts the cell "File", with a frame's file and any line, for people. */
void pg_put_frame_place(PgDocument *document, const PgStackFrame *frame);
