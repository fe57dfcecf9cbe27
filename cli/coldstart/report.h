/* Prints what `pagein coldstart` measured. */
#pragma once

#include "cli/coldstart/files.h"
#include "cli/coldstart/run.h"

typedef struct {
    GStrv command;
    GPtrArray *files; /* CliColdFile */
    const char *gap;  /* This says why `files` may be incomplete, or is NULL. */
    GArray *cold;     /* CliUsage, one for each cold run */
    GArray *warm;     /* CliUsage, one for the warm run straight after each cold run */
} CliSubject;

/*
 * Prints the measurements, with the first subject as the baseline. It warns of each subject whose
 * start may not have been really cold.
 */
void cli_cold_report(const GPtrArray *subjects, gboolean json);
