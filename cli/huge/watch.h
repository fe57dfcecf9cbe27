/* Runs a command, and measures each process of its tree when its heap is largest. */
#pragma once

#include "cli/huge/maps.h"
#include "lib/base/child.h"

/* A process has a peak for each program in which it made a large heap. */
typedef struct {
    pid_t pid;
    char *program; /* NULL if it was never measured */
    GBytes *image; /* its auxiliary vector, which changes at an exec, and not with a new title */
    CliCoverage heap;
    CliCoverage shared;
    CliCoverage code;
    gboolean refuses_huge_pages; /* it has switched them off for itself */
} CliPeak;

/* Returns CliPeak pointers, the largest heap first, and the status in `*wait_status`; or NULL. */
GPtrArray *cli_huge_watch(PgChildPlan plan, int *wait_status, GError **error);
