/* Prints what `pagein coldstart` measured. */
#pragma once

#include "cli/coldstart/files.h"
#include "cli/coldstart/run.h"

typedef struct {
    GStrv command;
    GPtrArray *files; /* CliColdFile */
    const char *gap;  /* why `files` may lack some, or NULL */
    GArray *cold;     /* CliUsage of each run */
    GArray *warm;     /* CliUsage of the run that followed each at once */
} CliSubject;

/* The first subject is the baseline. Warns of each one whose start was not really cold. */
void cli_cold_report(const GPtrArray *subjects, gboolean json);
