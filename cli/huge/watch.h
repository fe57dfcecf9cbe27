/* Runs a command, and measures each process of its tree when its heap is largest. */
#pragma once

#include "cli/huge/maps.h"
#include "lib/base/child.h"

/* A process has a peak for each program in which it made a large heap. */
typedef struct {
    pid_t pid;
    char *program; /* This is NULL if the process was never measured. */
    /* This is the auxiliary vector, which an exec changes but a new process title does not. */
    GBytes *image;
    CliCoverage heap;
    CliCoverage shared;
    CliCoverage code;
    gboolean refuses_huge_pages; /* The process has switched huge pages off for itself. */
} CliPeak;

/*
 * Runs the command to its end, and sets `*wait_status`. Returns a new array of CliPeak, with the
 * largest heap first. Returns NULL if the command cannot be started or watched.
 */
GPtrArray *cli_huge_watch(PgChildPlan plan, int *wait_status, GError **error);
