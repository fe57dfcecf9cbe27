/* What each process did over the chosen range or the whole run, and which are worth a row. */
#pragma once

#include "viewer/data/session.h"

typedef enum {
    FIGURE_NAME,
    FIGURE_PID,
    FIGURE_WAITED_NS,
    FIGURE_PAGE_INS,
    FIGURE_READ_PAGES,
    FIGURE_PAGE_IN_RATE, /* This and the next are counts a second, over the rates' period. */
    FIGURE_SWAP_RATE,
    FIGURE_COUNT
} Figure;

typedef struct {
    const PgProcess *process; /* It belongs to the run's newest model. */
    gboolean is_alive;        /* It has started at the moment that is shown, and has not ended. */
    double figures[FIGURE_COUNT];
} ProcessRow;

typedef struct {
    GArray *rows;       /* ProcessRow, in the order that was asked for */
    guint absent_count; /* This many processes are not alive at the moment, listed or not. */
    guint living_count;
    guint folded_count; /* This many have no row. */
    uint64_t rates_from_ns;
    uint64_t rates_until_ns;
    char *rates_period; /* This describes the period, as in "the last 1.0 s". */
} ProcessRows;

typedef enum {
    FOLD_IF_MANY, /* Fold only if there are many to fold, and some process is alive. */
    FOLD_ALWAYS,
    FOLD_NEVER,
} Folding;

/*
 * Returns the rows, sorted by a figure. Numbers come largest first, and names and pids smallest
 * first, unless `is_reversed`. Folding leaves out each process that is not alive, is not chosen,
 * and has little of every total. The caller must hold the session's lock, and the
 * session must have a model.
 */
ProcessRows process_rows_list(const Session *session, Figure order, gboolean is_reversed,
                              Folding folding);

/* Tells whether rows were made with folding, given how it was asked for. */
gboolean process_rows_are_folded(const ProcessRows *list, Folding folding);

/* Returns how often a second a process added to a tally, over the period of the rates. */
double process_rows_rate(const ProcessRows *list, const Session *session, uint32_t space,
                         Tally tally);

/* Tells whether the run holds what a figure is made from. */
gboolean process_rows_know(const Session *session, Figure figure);

void process_rows_clear(ProcessRows *list);
