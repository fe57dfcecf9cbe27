/* Runs a command, and measures each process of its tree when its heap is largest. */
#pragma once

#include "huge_maps.h"

typedef struct {
    pid_t pid;
    char *program;
    CliCoverage heap;
    CliCoverage code;
} CliPeak;

/*
 * `start` is called in a new process, and returns an exit status if it cannot exec. Returns
 * CliPeak pointers, the largest heap first, and the status in `*wait_status`; or NULL.
 */
GPtrArray *cli_huge_watch(int (*start)(void *), void *data, int *wait_status, GError **error);
