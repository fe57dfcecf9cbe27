/* Prints what `pagein coldstart` measured. */
#pragma once

#include "cli/coldstart/files.h"
#include "cli/coldstart/run.h"

typedef struct CliSubject {
    GStrv command;
    GPtrArray *files;    /* CliColdFile */
    const char *gap;     /* This says why `files` may be incomplete, or is NULL. */
    GArray *cold;        /* CliUsage, one for each cold run */
    GArray *warm;        /* CliUsage, one for the warm run straight after each cold run */
    GHashTable *plans;   /* This is the set of the paths of the prefetch plans that it follows. */
    GPtrArray *warnings; /* These strings are what the readers of those plans have warned of. */
    /* This is the subject that is the same command without a plan, or NULL if there is none. */
    const struct CliSubject *unplanned;
} CliSubject;

/*
 * Prints the measurements, with the first subject as the baseline. It warns of each subject whose
 * start may not have been really cold.
 */
void cli_cold_report(const GPtrArray *subjects, gboolean json);
