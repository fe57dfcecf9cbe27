/* Runs a command with no input and its output thrown away: to time it, or to learn its files. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "cli/coldstart/trace.h"

/* What one run cost. The figures cover the command and the children that it waited for. */
typedef struct {
    uint64_t time_ns;
    uint64_t major_faults;
    uint64_t minor_faults;
    uint64_t read_bytes;       /* These were read from storage, read-ahead included. */
    uint64_t resident_bytes;   /* This is the peak of the largest process. */
    uint64_t prefetched_bytes; /* A plan's reader read this much, which `read_bytes` includes. */
} CliUsage;

/*
 * Runs the command once, and fills in `usage`. It fails unless the command exits with 0, and the
 * error then quotes the end of the command's standard error. It returns only once any reader of a
 * plan has ended, and adds that reader's warnings to the array `warnings`.
 */
gboolean cli_run_timed(GStrv command, CliUsage *usage, GPtrArray *warnings, GError **error);

/*
 * Runs the command once, and adds to `traced` the paths that the command and its children use. If
 * some paths may be missing, it sets `gap` to a static phrase that says why. It fails if the
 * command cannot be started or traced.
 */
gboolean cli_run_traced(GStrv command, CliTraced *traced, const char **gap, GError **error);
