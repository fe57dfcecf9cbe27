/* How a command gets a prefetch plan: from recordings, or from a plan's file. */
#pragma once

#include "cli/filters.h"
#include "lib/analysis/prefetch/needs.h"

typedef struct {
    PgFetchPlan plan;
    char *programs;      /* This names the recorded programs, or is NULL for a plan's file. */
    gboolean is_damaged; /* A recording is damaged, so the plan may lack some of what it needed. */
} CliPlanning;

void cli_planning_clear(CliPlanning *planning);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CliPlanning, cli_planning_clear)

/*
 * Makes the plan of some runs, and says what they cannot tell. It fails if a source cannot be read,
 * or if the runs needed no file.
 */
gboolean cli_planning_make(CliPlanning *planning, char *const *sources, const CliInput *input,
                           PgFetchStyle style, GError **error);

/* Reads a plan's file into an empty plan. */
gboolean cli_plan_read(PgFetchPlan *plan, const char *path, GError **error);
